//! Reads single files from a commit or a snapshot.

use anyhow::Result;

use super::{Git, LARGEST_FILE, Repo, Trees, fields};

const LOOK_UP: [&str; 3] = ["cat-file", "--batch-check", "--follow-symlinks"];

/// The content of a file, as git names it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Blob {
    pub id: String,
    pub size: u64,
}

impl Repo {
    /// What each path holds in the commit. A link is followed as long as it stays within the commit.
    pub fn blobs(&self, commit: &str, paths: &[String]) -> Result<Vec<Option<Blob>>> {
        look_up(self.git(LOOK_UP), commit, paths)
    }

    /// The paths of the commit's files below these folders.
    pub fn files_below(&self, commit: &str, folders: &[String]) -> Result<Vec<String>> {
        let list = ["ls-tree", "-r", "-z", "--name-only", commit, "--"].into_iter();
        let listed = self.git(list.chain(folders.iter().map(String::as_str))).run()?;
        Ok(fields(&listed).map(|path| String::from_utf8_lossy(path).into_owned()).collect())
    }

    pub fn read(&self, blob: &Blob) -> Result<Vec<u8>> {
        self.git(["cat-file", "blob", &blob.id]).run()
    }
}

impl Trees {
    pub(super) fn blobs(&self, tree: &str, paths: &[String]) -> Result<Vec<Option<Blob>>> {
        look_up(self.git(LOOK_UP), tree, paths)
    }

    /// A file of the tree. `None` if there is none, or if it is too large to be kept.
    pub fn read(&self, tree: &str, path: &str) -> Result<Option<Vec<u8>>> {
        let blob = look_up(self.git(LOOK_UP), tree, &[path.to_owned()])?.pop().flatten();
        let blob = blob.filter(|blob| blob.size <= LARGEST_FILE);
        blob.map(|blob| self.git(["cat-file", "blob", &blob.id]).run()).transpose()
    }

    /// The file that a reviewer means by this path, and its content. Reviewers often leave out the first folders.
    pub fn find(&self, tree: &str, path: &str) -> Result<Option<(String, Vec<u8>)>> {
        if let Some(content) = self.read(tree, path)? {
            return Ok(Some((path.to_owned(), content)));
        }
        let (all, ending) = (self.git(["ls-tree", "-r", "-z", "--name-only", tree]).run()?, format!("/{path}"));
        let matches: Vec<_> = fields(&all).filter(|name| name.ends_with(ending.as_bytes())).collect();
        let [only] = matches[..] else { return Ok(None) };
        let path = String::from_utf8_lossy(only).into_owned();
        Ok(self.read(tree, &path)?.map(|content| (path, content)))
    }
}

fn look_up(command: Git, tree: &str, paths: &[String]) -> Result<Vec<Option<Blob>>> {
    let name = |path: &String| format!("{tree}:{}\n", path.replace(char::is_control, "?"));
    let answer = command.input(paths.iter().map(name).collect::<String>()).line()?;
    let (mut lines, mut blobs) = (answer.lines(), Vec::new());
    while let Some(line) = lines.next() {
        blobs.push(match line.split(' ').collect::<Vec<_>>()[..] {
            [id, "blob", size] => size.parse().ok().map(|size| Blob { id: id.to_owned(), size }),
            // The next line names the link that leads nowhere.
            ["symlink" | "dangling" | "loop" | "notdir", _] => lines.next().and(None),
            _ => None,
        });
    }
    Ok(blobs)
}
