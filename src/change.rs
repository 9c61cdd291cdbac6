//! The change under review as a diff, for reviewers that have no shell.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::io::AsyncReadExt;

use crate::model::text::{fenced, list};

const DEADLINE: Duration = Duration::from_mins(1);
/// What goes into a request. A reviewer can still read the files that are left out.
const REQUEST_CAP: usize = 384 << 10;
const LARGEST_NEW_FILE: u64 = 1 << 20;
/// Untracked files are read smallest first, until far more is at hand than any request takes.
const NEW_FILES_READ: u64 = 16 << 20;
const LARGEST_DIFF: u64 = 256 << 20;
const DEFAULT_BRANCHES: [&str; 6] = ["origin/HEAD", "main", "master", "origin/main", "origin/master", "trunk"];

/// One file's part of a diff.
#[derive(Debug, Clone)]
struct Patch {
    path: String,
    text: String,
}

#[derive(Debug, Clone, Default)]
pub struct Change {
    patches: Vec<Patch>,
    unread: Vec<String>,
}

/// The change since `base`, as text that fits a request. It is empty if nothing has changed.
pub async fn diff(root: &Path, base: Option<&str>) -> Result<String> {
    Ok(Change::since(root, base).await?.for_request())
}

/// The change as a section to add to the request of a reviewer that has no shell.
pub async fn appendix(root: &Path, base: Option<&str>) -> Result<String> {
    let diff = diff(root, base).await?;
    let shown = if diff.is_empty() { "It is empty.".to_owned() } else { fenced(&diff) };
    Ok(format!(
        "\n## The change\n\nYou have no shell, so here is the diff. You can read any file for more.\n\n{shown}\n"
    ))
}

async fn git(root: &Path, arguments: &[&str]) -> Result<String> {
    let mut command = tokio::process::Command::new("git");
    // A repository's own settings could otherwise name programs for git to run.
    command.args(["-c", "core.fsmonitor=false", "-c", "core.quotePath=false", "--literal-pathspecs"]).args(arguments);
    command.current_dir(root).env("GIT_OPTIONAL_LOCKS", "0").stdin(Stdio::null()).kill_on_drop(true);
    let mut child =
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().context("cannot run git; install it")?;
    let (mut stdout, mut printed) = (child.stdout.take().context("git has no output")?.take(LARGEST_DIFF), Vec::new());
    let reading = async {
        let length = stdout.read_to_end(&mut printed).await? as u64;
        ensure!(length < LARGEST_DIFF, "the diff is over the limit of {} MiB; name a later --base", LARGEST_DIFF >> 20);
        Ok(())
    };
    let both = async { tokio::try_join!(reading, async { Ok(child.wait_with_output().await?) }) };
    let ((), output) = tokio::time::timeout(DEADLINE, both).await.context("git did not answer within a minute")??;
    ensure!(output.status.success(), "git says: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&printed).into_owned())
}

/// The commit that a name stands for.
pub async fn commit(root: &Path, name: &str) -> Result<String> {
    let found =
        git(root, &["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")]).await;
    Ok(found
        .ok()
        .with_context(|| format!("`{name}` is no commit, branch or tag here; check its spelling"))?
        .trim()
        .to_owned())
}

/// Where `tip` left `base`, or else the default branch.
async fn fork_point(root: &Path, base: Option<&str>, tip: &str) -> Result<String> {
    if let Some(base) = base {
        let base = commit(root, base).await?;
        return Ok(git(root, &["merge-base", &base, tip]).await.map_or(base, |fork| fork.trim().to_owned()));
    }
    for branch in DEFAULT_BRANCHES.into_iter().chain([tip]) {
        if let Ok(fork) = git(root, &["merge-base", branch, tip]).await {
            return Ok(fork.trim().to_owned());
        }
    }
    // Before the first commit, everything is new.
    Ok(git(root, &["hash-object", "-t", "tree", "/dev/null"]).await?.trim().to_owned())
}

impl Change {
    /// Committed, uncommitted and untracked work alike.
    pub async fn since(root: &Path, base: Option<&str>) -> Result<Self> {
        let mut change = Self::between(root, &[&fork_point(root, base, "HEAD").await?]).await?;
        let untracked = git(root, &["ls-files", "--others", "--exclude-standard", "-z"]).await?;
        let size = |path| root.join(path).symlink_metadata().map_or(0, |file| file.len().min(LARGEST_NEW_FILE));
        let mut by_size: Vec<_> = untracked.split_terminator('\0').map(|path| (size(path), path)).collect();
        by_size.sort();
        let mut total = 0;
        for (size, path) in by_size {
            total += size;
            if total <= NEW_FILES_READ {
                change.patches.push(whole_file(root, path));
            } else {
                change.unread.push(path.to_owned());
            }
        }
        Ok(change)
    }

    /// `A..B` or `A...B`.
    pub async fn of_range(root: &Path, range: &str) -> Result<Self> {
        let Some((from, to)) = range.split_once("..") else {
            bail!("`{range}` is no range; give one such as main..HEAD")
        };
        let side = |name: &str| {
            Some(name.trim_start_matches('.')).filter(|name| !name.is_empty()).unwrap_or("HEAD").to_owned()
        };
        let (from, to) = (commit(root, &side(from)).await?, commit(root, &side(to)).await?);
        Self::between(root, &[&format!("{from}{}{to}", if range.contains("...") { "..." } else { ".." })]).await
    }

    pub async fn of_branch(root: &Path, branch: &str, base: Option<&str>) -> Result<Self> {
        let tip = commit(root, branch).await?;
        Self::between(root, &[&fork_point(root, base, &tip).await?, &tip]).await
    }

    async fn between(root: &Path, revisions: &[&str]) -> Result<Self> {
        let plain = ["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--src-prefix=a/", "--dst-prefix=b/"];
        let text = git(root, &[&plain, revisions, &["--"]].concat()).await?;
        let mut patches: Vec<Patch> = Vec::new();
        for line in text.split_inclusive('\n') {
            if let Some(names) = line.strip_prefix("diff --git ") {
                let path = names.trim_end().rsplit_once(" b/").map_or(names, |(_, path)| path).trim_end().to_owned();
                patches.push(Patch { path, text: String::new() });
            }
            patches.last_mut().into_iter().for_each(|patch| patch.text.push_str(line));
        }
        Ok(Self { patches, unread: Vec::new() })
    }

    pub fn is_empty(&self) -> bool {
        self.patches.is_empty()
    }

    pub fn for_request(&self) -> String {
        let (text, dropped) = self.fit(REQUEST_CAP);
        if dropped.is_empty() {
            text
        } else {
            format!("{text}\nLeft out for their size; read them yourself: {}\n", list(&dropped))
        }
    }

    /// As many whole files as fit in `cap` bytes, and the names of the rest. Generated files go first, then the largest.
    pub fn fit(&self, cap: usize) -> (String, Vec<&str>) {
        let is_generated = |path: &str| {
            ["lock", "lock.json", "lock.yaml", ".sum", ".min.js", ".snap", ".svg", ".map"]
                .iter()
                .any(|end| path.ends_with(end))
        };
        let mut by_worth: Vec<_> = self.patches.iter().enumerate().collect();
        by_worth.sort_by_key(|(_, patch)| (is_generated(&patch.path), patch.text.len()));
        let mut room = cap;
        let (mut kept, dropped): (Vec<_>, Vec<_>) = by_worth
            .into_iter()
            .partition(|(_, patch)| room.checked_sub(patch.text.len()).inspect(|&left| room = left).is_some());
        kept.sort_by_key(|(index, _)| *index);
        (
            kept.iter().map(|(_, patch)| patch.text.as_str()).collect(),
            dropped.iter().map(|(_, patch)| &patch.path).chain(&self.unread).map(String::as_str).collect(),
        )
    }
}

/// An untracked file, as git would show it once added. A link is never followed.
fn whole_file(root: &Path, path: &str) -> Patch {
    let read = || {
        let plain =
            root.join(path).symlink_metadata().ok().filter(|file| file.is_file() && file.len() <= LARGEST_NEW_FILE);
        plain.and_then(|_| std::fs::read_to_string(root.join(path)).ok()).filter(|text| !text.contains('\0'))
    };
    let body = read().map_or("(a link, a folder, or a binary or very large file)\n".to_owned(), |text| {
        let lines: String = text.lines().map(|line| format!("+{line}\n")).collect();
        format!("--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{} @@\n{lines}", text.lines().count())
    });
    Patch { path: path.to_owned(), text: format!("diff --git a/{path} b/{path}\nnew file\n{body}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_does_not_fit_is_named_and_no_file_is_cut() {
        let patch = |path: &str, size| Patch { path: path.into(), text: path[..1].repeat(size) };
        let patches = vec![patch("big.rs", 9), patch("Cargo.lock", 3), patch("mid.rs", 4), patch("small.rs", 2)];
        let change = Change { patches, unread: vec!["data.csv".into()] };
        assert_eq!(change.fit(8), ("mmmmss".to_owned(), vec!["big.rs", "Cargo.lock", "data.csv"]));
    }
}
