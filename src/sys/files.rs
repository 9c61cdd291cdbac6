//! Reading and writing files with the care that every caller needs.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use etcetera::BaseStrategy;
use globset::GlobBuilder;

use crate::model::text::{LARGEST_ANSWER, with_line_feeds};
use crate::redact::Masked;

/// Starts the name of a file that is about to replace another.
pub const TEMPORARY_PREFIX: &str = ".loop-tmp-";
pub const LARGEST_TEXT: u64 = LARGEST_ANSWER as u64;

/// Reads text as editors save it: UTF-8, or UTF-16 with a byte-order mark, with any line ends. `-` is standard input.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    read_with_line_ends(path, limit).map(|text| with_line_feeds(&text))
}

/// Like `read_text`, but keeps the file's line ends, for a file that is written back.
pub fn read_with_line_ends(path: &Path, limit: u64) -> Result<String> {
    let piped = path == Path::new("-");
    let name = if piped { "standard input".to_owned() } else { path.display().to_string() };
    let read = || -> io::Result<Vec<u8>> {
        let source: Box<dyn Read> = if piped { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(limit + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    let bytes = read().with_context(|| format!("cannot read {name}"))?;
    let size = if limit < 1 << 20 { format!("{} KiB", limit >> 10) } else { format!("{} MiB", limit >> 20) };
    ensure!(bytes.len() as u64 <= limit, "{name} is over the limit of {size}; give a shorter text");
    utf8(&bytes, &name)
}

/// Like `read_text`, but masks credentials, for text that is stored, shown or passed on.
pub fn read_masked(path: &Path, limit: u64) -> Result<Masked> {
    read_text(path, limit).map(Masked::from)
}

/// The text of the file that is called `name`, with line feeds.
pub fn decode(bytes: &[u8], name: &str) -> Result<String> {
    utf8(bytes, name).map(|text| with_line_feeds(&text))
}

fn utf8(bytes: &[u8], name: &str) -> Result<String> {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!damaged && !text.contains('\0'), "{name} is not UTF-8 text; save it as UTF-8");
    Ok(text.into_owned())
}

/// The folder for what `loop` keeps outside every repository.
pub fn state_folder() -> Result<PathBuf> {
    let state = etcetera::choose_base_strategy().ok().and_then(|folders| folders.state_dir());
    Ok(state.context("there is no home folder; set HOME")?.join("loop"))
}

/// Replaces the file in one step, so that a reader, a crash or a full disk sees the old content or the new.
/// A symbolic link at the path is replaced, not followed.
pub fn replace(path: &Path, content: &str) -> Result<()> {
    replace_with_mode(path, content, 0o666)
}

/// Like `replace`, and only the user can read the file.
pub fn replace_privately(path: &Path, content: &str) -> Result<()> {
    replace_with_mode(path, content, 0o600)
}

fn replace_with_mode(path: &Path, content: &str, mode: u32) -> Result<()> {
    let write = || -> io::Result<()> {
        let mut builder = tempfile::Builder::new();
        // The umask narrows this, as it would for any new file.
        builder.prefix(TEMPORARY_PREFIX).permissions(fs::Permissions::from_mode(mode));
        let mut file = builder.tempfile_in(folder_of(path))?;
        file.write_all(content.as_bytes())?;
        file.as_file().sync_data()?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Like `replace`, and the new content also outlasts a power cut.
pub fn replace_durably(path: &Path, content: &str) -> Result<()> {
    replace(path, content)?;
    File::open(folder_of(path))
        .and_then(|folder| folder.sync_all())
        .with_context(|| format!("cannot save {}", path.display()))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// What a folder holds, or nothing if it cannot be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The files that match a glob below a folder whose own name is no pattern.
pub fn below(folder: &Path, pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let mut paths = vec![folder.to_owned()];
    // One name at a time, so that only folders on the way to a match are read.
    for name in pattern.split('/').filter(|name| !name.is_empty()) {
        if name == "**" {
            paths = with_subfolders(paths);
        } else if !name.contains(['*', '?', '[']) {
            paths = paths.iter().map(|path| path.join(name)).filter(|path| path.symlink_metadata().is_ok()).collect();
        } else if let Ok(glob) = GlobBuilder::new(name).backslash_escape(false).build() {
            let matcher = glob.compile_matcher();
            let is_match = |path: &PathBuf| path.file_name().is_some_and(|name| matcher.is_match(name));
            paths = paths.iter().flat_map(|path| entries(path)).filter(is_match).collect();
        } else {
            paths.clear();
        }
    }
    paths.sort();
    paths.into_iter()
}

/// The files that match a glob of their whole path.
pub fn matching(pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    below(Path::new(if pattern.starts_with('/') { "/" } else { "." }), pattern)
}

/// These folders and all inside them. Links are not followed, since they may lead in a circle.
fn with_subfolders(mut unread: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    while let Some(folder) = unread.pop() {
        let inside = fs::read_dir(&folder).into_iter().flatten().flatten();
        unread.extend(inside.filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir())).map(|entry| entry.path()));
        folders.push(folder);
    }
    folders
}

/// Whether the error comes from a disk, a quota or a limit on file size that leaves no room.
pub fn is_disk_full(error: &anyhow::Error) -> bool {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| matches!(cause.kind(), StorageFull | QuotaExceeded | FileTooLarge))
}

/// Whether the folder's disk has no block left for this user.
pub fn is_on_full_disk(folder: &Path) -> bool {
    let is_root = rustix::process::geteuid().is_root();
    let left = |disk: &rustix::fs::StatVfs| if is_root { disk.f_bfree } else { disk.f_bavail };
    rustix::fs::statvfs(folder).is_ok_and(|disk| disk.f_blocks > 0 && left(&disk) == 0)
}

pub fn make_parent(path: &Path) -> Result<()> {
    fs::create_dir_all(folder_of(path)).with_context(|| format!("cannot create the folder for {}", path.display()))
}

/// Opens or creates a file of ours, to read and append. It refuses a symbolic link.
pub fn open_own(path: &Path) -> Result<File> {
    let no_follow = rustix::fs::OFlags::NOFOLLOW.bits() as i32;
    let opened = OpenOptions::new().read(true).append(true).create(true).mode(0o600).custom_flags(no_follow).open(path);
    let is_read_only = opened.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::ReadOnlyFilesystem);
    // Codex's sandbox makes the git folder read-only.
    let hint = if is_read_only { " (from a sandbox, ask for escalated permissions)" } else { "" };
    opened.with_context(|| format!("cannot open {}{hint}", path.display()))
}

/// Opens a file of ours to read. A checkout may have put a link to something endless in its place.
pub fn open_plain(path: &Path) -> io::Result<File> {
    if path.symlink_metadata()?.is_file() { File::open(path) } else { Err(io::Error::other("it is no plain file")) }
}

pub fn read_plain(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_plain(path)?.read_to_end(&mut bytes).map(|_| bytes)
}

/// At most so many bytes from the start of a plain file.
pub fn read_start(path: &Path, most: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_plain(path)?.take(most as u64).read_to_end(&mut bytes).map(|_| bytes)
}

/// Appends whole lines. A last line that a crash left torn is closed first, so that it spoils no other.
pub fn append_lines(path: &Path, lines: &str) -> Result<()> {
    use std::os::unix::fs::FileExt;
    let mut file = open_own(path)?;
    let mut last = [b'\n'];
    if let Some(end) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, end)?;
    }
    let lines = if last == [b'\n'] { lines.to_owned() } else { format!("\n{lines}") };
    file.write_all(lines.as_bytes()).with_context(|| format!("cannot write {}", path.display()))
}

/// Makes a folder that only its user can enter, unless it is there. It refuses a symbolic link.
pub fn private_folder(path: &Path) -> Result<()> {
    match DirBuilder::new().mode(0o700).create(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
            Err(error).with_context(|| format!("cannot create {}", path.display()))
        }
        _ if !path.symlink_metadata()?.is_dir() => {
            bail!("{} is a link or a file, and loop writes only into a real folder there; remove it", path.display())
        }
        _ => Ok(()),
    }
}

/// The path of an existing file from the worktree's root.
pub fn relative_to(root: &Path, path: &Path) -> Result<String> {
    let real = path.canonicalize().with_context(|| format!("cannot find {}", path.display()))?;
    let inside = real.strip_prefix(root).ok().and_then(Path::to_str);
    let inside = inside
        .with_context(|| format!("{} is outside the worktree {}; move it there", path.display(), root.display()))?;
    Ok(if inside.is_empty() { "." } else { inside }.to_owned())
}

/// The path from the worktree's root of a file that the user has named, and that may have been deleted.
pub fn named_in(root: &Path, path: &Path) -> Result<String> {
    let mut whole = PathBuf::new();
    for part in std::path::absolute(path)?.components() {
        match part {
            std::path::Component::ParentDir => _ = whole.pop(),
            part => whole.push(part),
        }
    }
    let inside = whole.strip_prefix(root).ok().and_then(Path::to_str).map(str::to_owned);
    inside.map_or_else(|| relative_to(root, path), Ok)
}

/// The root of the git worktree that holds the path. A linked worktree has a `.git` file in place of the folder.
pub fn worktree_of(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok()?.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_matches_name_by_name_below_a_folder_that_looks_like_one() {
        let folder = tempfile::Builder::new().prefix("{a,b}[*]").tempdir().unwrap();
        for file in ["log/.a.json", "log/1/2/b.json", "log/c.txt"] {
            fs::create_dir_all(folder.path().join(file).parent().unwrap()).unwrap();
            fs::write(folder.path().join(file), "").unwrap();
        }
        std::os::unix::fs::symlink(".", folder.path().join("log/circle")).unwrap();
        let patterns = ["*/*.json", "l?g/**/*.json", "log/c.txt", "log/d.txt", "log/["];
        assert_eq!(patterns.map(|pattern| below(folder.path(), pattern).count()), [1, 2, 1, 0, 0]);
        let whole = format!("{}/log/*.txt", globset::escape(folder.path().to_str().unwrap()));
        assert_eq!(Vec::from_iter(matching(&whole)), [folder.path().join("log/c.txt")]);
    }

    #[test]
    fn text_reads_the_same_however_it_was_saved() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for bytes in [&b"\xef\xbb\xbfPASS"[..], b"\xff\xfeP\0A\0S\0S\0", b"\xfe\xff\0P\0A\0S\0S"] {
            fs::write(&file, bytes).unwrap();
            assert_eq!(read_text(file.path(), 100).unwrap(), "PASS");
        }
        fs::write(&file, "a\r\nb\rc").unwrap();
        assert_eq!(read_text(file.path(), 100).unwrap(), "a\nb\nc");
        assert!(read_text(file.path(), 4).unwrap_err().to_string().contains("limit"));
        fs::write(&file, b"caf\xe9").unwrap();
        assert!(read_text(file.path(), 100).unwrap_err().to_string().contains("UTF-8"));
    }

    #[test]
    fn no_write_follows_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let (victim, link) = (folder.path().join("victim"), folder.path().join("link"));
        fs::write(&victim, "safe").unwrap();
        std::os::unix::fs::symlink(&victim, &link).unwrap();
        assert!(append_lines(&link, "x\n").is_err() && private_folder(&link).is_err());
        replace(&link, "x").unwrap();
        assert_eq!(fs::read_to_string(victim).unwrap(), "safe");
    }
}
