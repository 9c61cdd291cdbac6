//! A commit's files in a repository of their own, which borrows the objects of the user's.
//!
//! `git worktree add` would change the user's list of worktrees, and let a reviewer reach their refs and stash.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::Repo;
use crate::rules::machine::setup::FOLDER;

/// The commit's own attributes would choose filters to run, and files to hide from `git diff`.
const ATTRIBUTES: &str = "* -filter -text -ident !eol !working-tree-encoding !diff\n";
/// A symbolic link becomes a file that holds its target, so that none leads a reviewer to the user's own files.
const SETTINGS: &str = "[core]\n\tsymlinks = false\n\tsparseCheckout = false\n\tfsmonitor = false\n";

impl Repo {
    /// Makes the folder, which must be empty, a checkout of the commit. Its `git diff` reaches back to `base`.
    pub fn check_out(&self, base: &str, commit: &str, folder: &Path) -> Result<Repo> {
        self.fetch_missing_files(base, commit)?;
        let format = format!("--object-format={}", self.git(["rev-parse", "--show-object-format"]).line()?);
        let init = ["init", "--quiet", "--template=", &format].map(OsStr::new);
        self.git(init.into_iter().chain([folder.as_os_str()])).run()?;
        let checkout = Repo::open(folder)?;
        let write = |name: &str, content: &[u8]| {
            let path = checkout.git_dir.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(path, content)
        };
        write("objects/info/alternates", self.common_dir.join("objects").as_os_str().as_bytes())?;
        write("info/attributes", ATTRIBUTES.as_bytes())?;
        write("config", &[fs::read(checkout.git_dir.join("config"))?, SETTINGS.into()].concat())?;
        if let Ok(boundary) = fs::read(self.common_dir.join("shallow")) {
            write("shallow", &boundary)?;
        }
        checkout.reset_checkout(commit).map(|()| checkout)
    }

    /// Puts back the commit's files, whatever a reviewer did to them. Only for a repository from [`Repo::check_out`].
    pub fn reset_checkout(&self, commit: &str) -> Result<()> {
        self.git(["update-ref", "--no-deref", "HEAD", commit]).run()?;
        self.git(["read-tree", "--reset", "-u", "--no-recurse-submodules", commit]).run()?;
        self.git(["clean", "-ffdxq"]).run()?;
        // Requests are put in that folder, so what the commit has there shows only in the diff.
        let in_the_way = self.git(["ls-files", "-z", "--", FOLDER]).run()?;
        if !in_the_way.is_empty() {
            self.git(["update-index", "--assume-unchanged", "-z", "--stdin"]).input(in_the_way).run()?;
            let path = self.root.join(FOLDER);
            if path.exists() {
                fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path)).context("cannot clear the checkout")?;
            }
        }
        Ok(())
    }

    /// A partial clone fetches the files that a diff reads. The checkout has no remote to ask.
    fn fetch_missing_files(&self, base: &str, commit: &str) -> Result<()> {
        if self.git(["config", "--get-regexp", r"^remote\..*\.promisor$"]).run().is_ok() {
            for from in [&self.empty_tree()?, base] {
                self.git(["diff-tree", "-r", "--shortstat", from, commit]).run()?;
            }
        }
        Ok(())
    }
}
