//! Carries a change from one base to another, and measures it.

use std::collections::BTreeSet;
use std::fs;

use anyhow::Result;

use super::trees::Object;
use super::{Git, LARGEST_FILE, Trees, shown, version};
use crate::rules::diff::secret;
use crate::rules::standing::outline::{Mark, Outline};

/// The first git whose `merge-tree` writes a tree.
const MERGE_TREE: (u32, u32) = (2, 38);
/// How much content one outline reads. Further files count as one line each.
const MOST_OUTLINED: u64 = 64 << 20;
/// The attributes of the trees that are merged could name a driver that drops a side.
const NO_ATTRIBUTES: &str = "* !merge !diff -filter -text -ident !eol !working-tree-encoding\n";

impl Trees {
    /// The tree that the change from `base` to `tree` gives on top of `onto`. `None` if that has a conflict.
    pub fn replay(&self, base: &str, tree: &str, onto: &str) -> Result<Option<String>> {
        let listed = self
            .git(["rev-parse"].map(str::to_owned).into_iter().chain([base, onto].map(|it| format!("{it}^{{tree}}"))));
        let listed = listed.line()?;
        let Some((base, onto)) = listed.split_once('\n').filter(|(base, onto)| base != onto) else {
            return Ok(Some(tree.to_owned()));
        };
        self.prepare_merges(tree.len())?;
        let commit = |tree: &str, parent: Option<&str>| {
            let parent = parent.map(|parent| format!("parent {parent}\n")).unwrap_or_default();
            let text = format!("tree {tree}\n{parent}author loop <> 0 +0000\ncommitter loop <> 0 +0000\n\n");
            self.merging(&["hash-object", "-t", "commit", "-w", "--stdin"]).input(text).line()
        };
        let root = commit(base, None)?;
        let (ours, theirs) = (commit(onto, Some(&root))?, commit(tree, Some(&root))?);
        if version() >= MERGE_TREE {
            return Ok(self.merging(&["merge-tree", "--write-tree", "--no-messages", &ours, &theirs]).line().ok());
        }
        let folder = tempfile::tempdir_in(self.scratch(""))?;
        let files = folder.path().join("files");
        fs::create_dir(&files)?;
        let git = |arguments: &[&str]| {
            let mut git = self.merging(arguments).env("GIT_INDEX_FILE", folder.path().join("index"));
            git.command.current_dir(&files);
            git.env("GIT_WORK_TREE", &files)
        };
        git(&["read-tree", &ours]).run()?;
        let merged = git(&["merge-recursive", &root, "--", &ours, &theirs]).run();
        merged.ok().map(|_| git(&["write-tree", "--missing-ok"]).line()).transpose()
    }

    /// Merges run in a repository of their own, since the user's settings could name a command that merges.
    fn prepare_merges(&self, id_length: usize) -> Result<()> {
        let format = if id_length == 64 { "sha256" } else { "sha1" };
        let config = format!("[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {format}\n");
        fs::create_dir_all(self.scratch("merges/refs"))?;
        fs::create_dir_all(self.scratch("merges/info"))?;
        for (name, content) in
            [("HEAD", "ref: refs/heads/none\n"), ("config", &config), ("info/attributes", NO_ATTRIBUTES)]
        {
            fs::write(self.scratch("merges").join(name), content)?;
        }
        Ok(())
    }

    fn merging(&self, arguments: &[&str]) -> Git {
        let mut git = self.git(arguments).env("GIT_DIR", self.scratch("merges"));
        git.command.env_remove("GIT_CONFIG_PARAMETERS").env_remove("GIT_CONFIG_COUNT");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1")
    }

    /// A file of secrets, and one whose text is not at hand, counts as one line.
    pub fn outline(&mut self, from: &str, to: &str) -> Result<Outline> {
        let differences = self.differences(from, to)?;
        let open = differences.iter().filter(|it| secret::by_name(&it.path).is_none());
        let sizes = self.sizes(open.flat_map(|it| it.old.iter().chain(&it.new)).map(|side| &side.id))?;
        let mut sizes: Vec<_> = sizes.iter().filter(|(_, size)| **size <= LARGEST_FILE).collect();
        sizes.sort_by_key(|(_, size)| **size);
        let mut total = 0;
        let fitting = sizes.into_iter().take_while(|(_, size)| {
            total += **size;
            total <= MOST_OUTLINED
        });
        let blobs = self.contents(fitting.map(|(id, _)| id))?;
        let text = |side: &Option<Object>| match side {
            Some(side) => blobs.get(&side.id).map(Vec::as_slice).filter(|bytes| !bytes.contains(&0)),
            None => Some(&[][..]),
        };
        let mut outline = Outline::default();
        for it in differences {
            let marks = match (text(&it.old), text(&it.new), it.new.as_ref().or(it.old.as_ref())) {
                (Some(old), Some(new), _) => Mark::between(old, new),
                (.., side) => Vec::from_iter(side.map(|side| Mark::of(side.id.as_bytes(), it.new.is_none()))),
            };
            outline.add(shown(&it.path), marks);
        }
        Ok(outline)
    }

    /// All that the commits from `old` to `new` have added to and removed from these files, in an outline's terms.
    pub fn marks_in_history(&self, old: &str, new: &str, paths: &[String]) -> Result<BTreeSet<Mark>> {
        let log = ["log", "--format=", "--patch", "--unified=0", "--full-index", "--full-history", "--no-renames"];
        let plain = ["--no-color", "--no-ext-diff", "--no-textconv", "--no-show-signature", "--no-follow"];
        let range = format!("{old}..{new}");
        let arguments = log.into_iter().chain(plain).chain([&range, "--"]).chain(paths.iter().map(String::as_str));
        let mut marks = BTreeSet::new();
        for line in self.repo.git(arguments).run()?.split(|&byte| byte == b'\n') {
            if let [sign @ (b'+' | b'-'), rest @ ..] = line {
                marks.insert(Mark::of(rest, *sign == b'-'));
            } else if let Some(ids) = line.strip_prefix(b"index ") {
                let ids = ids.split(|byte| b". ".contains(byte)).filter(|id| !id.is_empty());
                marks.extend(ids.zip([true, false]).map(|(id, is_old)| Mark::of(id, is_old)));
            }
        }
        if !marks.is_empty() {
            // These stand for a change of no line, such as a new mode.
            marks.extend(paths.iter().map(|path| Mark::of(path.as_bytes(), false)));
        }
        Ok(marks)
    }
}
