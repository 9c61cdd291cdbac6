//! Fetches commits without giving them a name. Git keeps such objects for two weeks.

use anyhow::{Context, Result};

use super::Repo;

/// Asked after the user's own helpers, so that a login to `gh` is enough for a private repository.
const GH_LOGIN: &str = "credential.helper=!gh auth git-credential";

impl Repo {
    /// The remote that points to the repository at `url`, since a remote has the user's protocol and login. Without
    /// such a remote, `url` itself.
    pub fn remote_for(&self, url: &str) -> String {
        let name_in = |url: &str| {
            let url = url.trim_end_matches('/').trim_end_matches(".git").to_lowercase();
            url.rsplit(['/', ':']).take(2).map(str::to_owned).collect::<Vec<_>>()
        };
        let is_it = |remote: &String| {
            self.git(["config", &format!("remote.{remote}.url")]).line().is_ok_and(|it| name_in(&it) == name_in(url))
        };
        self.remotes().into_iter().find(is_it).unwrap_or_else(|| url.to_owned())
    }

    /// The commit that the remote's ref names now, with its history. No ref changes, not even `FETCH_HEAD`.
    pub fn fetch(&self, remote: &str, full_name: &str) -> Result<String> {
        let listed = self.git(["-c", GH_LOGIN, "ls-remote", "--", remote, full_name]).line()?;
        let id = listed.lines().find_map(|line| line.strip_suffix(full_name)?.strip_suffix('\t'));
        let id = id.with_context(|| format!("{remote} has no {full_name}"))?;
        let only_objects = ["--no-write-fetch-head", "--refmap=", "--no-tags", "--no-prune", "--no-recurse-submodules"];
        let fetch = ["-c", GH_LOGIN, "-c", "fetch.writeCommitGraph=false", "fetch", "--quiet", "--no-auto-gc"];
        self.git(fetch.into_iter().chain(only_objects).chain(["--", remote, full_name])).run()?;
        self.commit(id).with_context(|| format!("{full_name} was rewritten during the fetch; try again"))
    }
}
