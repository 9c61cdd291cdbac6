//! Reads single files from a commit or a snapshot.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{Git, Globs, LARGEST_FILE, Repo, Trees, fields};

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
        objects(self.git(LOOK_UP), commit, paths, "blob")
    }

    /// The paths of the commit's files below these folders, and below the folders that links in them lead to.
    pub fn files_below(&self, commit: &str, folders: &[String]) -> Result<Vec<String>> {
        let list = |words: Vec<&str>| -> Result<Vec<String>> {
            let listed = self.git([vec!["ls-tree", "-r", "-z", "--name-only"], words].concat()).run()?;
            Ok(fields(&listed).map(|path| String::from_utf8_lossy(path).into_owned()).collect())
        };
        let mut paths = list([commit, "--"].into_iter().chain(folders.iter().map(String::as_str)).collect())?;
        if paths.is_empty() {
            return Ok(paths);
        }
        for (found, link) in objects(self.git(LOOK_UP), commit, &paths, "tree")?.into_iter().zip(paths.clone()) {
            if let Some(folder) = found {
                paths.extend(list(vec![&folder.id])?.into_iter().map(|name| format!("{link}/{name}")));
            }
        }
        Ok(paths)
    }

    pub fn read(&self, blob: &Blob) -> Result<Vec<u8>> {
        self.git(["cat-file", "blob", &blob.id]).run()
    }
}

impl Trees {
    pub(super) fn blobs(&self, tree: &str, paths: &[String]) -> Result<Vec<Option<Blob>>> {
        objects(self.git(LOOK_UP), tree, paths, "blob")
    }

    /// Reads the files among `paths` that the tree has and that are small enough to be kept.
    pub fn read_all(&self, tree: &str, paths: &[String]) -> Result<BTreeMap<String, Vec<u8>>> {
        if paths.is_empty() {
            return Ok(BTreeMap::new());
        }
        let blobs = self.blobs(tree, paths)?.into_iter().zip(paths);
        let blobs: Vec<_> =
            blobs.filter_map(|(blob, path)| Some((path, blob.filter(|it| it.size <= LARGEST_FILE)?.id))).collect();
        let contents = self.contents(blobs.iter().map(|(_, id)| id))?;
        Ok(blobs.into_iter().filter_map(|(path, id)| Some((path.clone(), contents.get(&id)?.clone()))).collect())
    }

    /// For each path that a reviewer wrote, the file of the tree that it means, if only one file fits. A file that
    /// differs from `base` is preferred.
    pub fn locate(&mut self, base: Option<&str>, tree: &str, paths: &[String]) -> Result<Vec<Option<String>>> {
        let exact = self.blobs(tree, paths)?;
        let mut groups = [Vec::new(), Vec::new()];
        if exact.iter().any(Option::is_none) {
            let all = self.git(["ls-tree", "-r", "-z", "--name-only", tree]).run()?;
            groups[0] = base.map(|base| self.changed(base, tree, &Globs::default())).transpose()?.unwrap_or_default();
            groups[1] = fields(&all).map(|name| String::from_utf8_lossy(name).into_owned()).collect();
        }
        let only = |files: &[String], is_meant: &dyn Fn(&String) -> bool| {
            let mut meant = files.iter().filter(|file| is_meant(file));
            meant.next().filter(|_| meant.next().is_none()).cloned()
        };
        let find = |path: &String| {
            let bare = path.strip_prefix("a/").or(path.strip_prefix("b/")).unwrap_or(path);
            let whole =
                [path, bare].into_iter().find_map(|it| groups.iter().find_map(|files| only(files, &|file| file == it)));
            let ending = format!("/{bare}");
            whole.or_else(|| groups.iter().find_map(|files| only(files, &|file| file.ends_with(&ending))))
        };
        Ok(paths.iter().zip(exact).map(|(path, blob)| blob.map(|_| path.clone()).or_else(|| find(path))).collect())
    }

    /// The file that a reviewer means by this path, and its content.
    pub fn find(&mut self, tree: &str, path: &str) -> Result<Option<(String, Vec<u8>)>> {
        let found = Vec::from_iter(self.locate(None, tree, &[path.to_owned()])?.pop().flatten());
        Ok(self.read_all(tree, &found)?.pop_first())
    }
}

/// The object at each path, if it is of that kind.
fn objects(command: Git, tree: &str, paths: &[String], kind: &str) -> Result<Vec<Option<Blob>>> {
    let name = |path: &String| format!("{tree}:{}\n", path.replace(char::is_control, "?"));
    let answer = command.input(paths.iter().map(name).collect::<String>()).line()?;
    let (mut lines, mut blobs) = (answer.lines(), Vec::new());
    while let Some(line) = lines.next() {
        blobs.push(match line.split(' ').collect::<Vec<_>>()[..] {
            [id, found, size] if found == kind => size.parse().ok().map(|size| Blob { id: id.to_owned(), size }),
            // The next line names the link that leads nowhere.
            ["symlink" | "dangling" | "loop" | "notdir", _] => lines.next().and(None),
            _ => None,
        });
    }
    Ok(blobs)
}
