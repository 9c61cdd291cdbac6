//! Finding loops: those of a worktree, and through links in the user's state folder, those of every other.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use chrono::TimeDelta;

use super::{STATE, Store, location, migration};
use crate::model::Time;
use crate::rules::machine::setup::FOLDER;
use crate::sys::files::{self, entries};
use crate::sys::git::Repo;

/// Makes the worktree's folders, and holds off other starts there for as long as the result lives.
pub fn reserve(root: &Path) -> Result<File> {
    location::worktree_folder(root)?;
    hold_starts(&Repo::open(root)?)
}

pub fn hold_starts(repo: &Repo) -> Result<File> {
    lock(repo, "start.lock")
}

pub(super) fn lock(repo: &Repo, name: &str) -> Result<File> {
    let home = location::home(repo);
    fs::create_dir_all(&home).with_context(|| format!("cannot create {}", home.display()))?;
    let lock = files::open_own(&home.join(name))?;
    lock.lock().context("cannot lock the worktree's loops")?;
    Ok(lock)
}

/// An id that sorts after every other in the worktree. Its last four letters are enough to name it.
pub fn new_id(root: &Path, now: Time) -> String {
    let latest = in_worktree(root).first().map(|store| store.id().to_owned()).unwrap_or_default();
    let stamp = |seconds| (now + TimeDelta::seconds(seconds)).format("%y%m%d-%H%M%S").to_string();
    let stamp = (0..600).map(stamp).find(|stamp| *stamp > latest).unwrap_or_else(|| stamp(0));
    format!("{stamp}-{}", std::iter::repeat_with(fastrand::lowercase).take(4).collect::<String>())
}

/// The folder with a link to every loop.
pub fn links() -> Option<PathBuf> {
    Some(files::state_folder().ok()?.join("loops"))
}

/// Without its link a loop is still found from its own worktree, so a failure here stops nothing.
pub(super) fn register(store: &Store) {
    if let Some(links) = links().filter(|links| fs::create_dir_all(links).is_ok()) {
        let _ = location::point(&links.join(store.id()), store.folder());
    }
}

/// Brings a repository's loops up to date before they are listed. A loop that cannot be migrated is read where it is.
fn catch_up(repo: &Repo) {
    let _ = migration::migrate(repo);
    let Some(links) = links() else { return };
    let is_linked = |store: &Store| links.join(store.id()).exists();
    for home in location::homes(repo) {
        // A move of the repository breaks all links at once, so checking one loop is enough.
        let mut stores = entries(&home).filter(|folder| folder.join(STATE).is_file()).map(Store::at);
        let Some(first) = stores.next().filter(|first| !is_linked(first)) else { continue };
        // The first loop is linked last, so that an interrupted repair is made again.
        for store in stores.chain([first]).filter(|store| !is_linked(store)) {
            register(&store);
            if !is_linked(&store) {
                return;
            }
            store.restore_link();
        }
    }
}

/// The links whose loop is gone. A loop that is merely unreadable does not count as gone.
pub fn stale_links() -> Vec<PathBuf> {
    let is_stale = |link: &PathBuf| link.is_symlink() && link.join(STATE).try_exists().is_ok_and(|exists| !exists);
    let Some(links) = links() else { return Vec::new() };
    entries(&links).filter(is_stale).collect()
}

pub fn remove_stale_links() -> Result<()> {
    for link in stale_links() {
        match fs::remove_file(&link) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(error).with_context(|| format!("cannot remove {}", link.display()));
            }
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn latest_first(folders: impl Iterator<Item = PathBuf>) -> Vec<Store> {
    let mut stores: Vec<_> = folders.map(Store::at).collect();
    stores.sort_by_cached_key(|store| Reverse((store.id().to_owned(), store.folder.clone().into_os_string())));
    stores.dedup_by(|a, b| a.folder.as_os_str() == b.folder.as_os_str());
    stores.retain(|store| store.folder.join(STATE).is_file());
    stores
}

/// The worktree's loops, latest first.
pub fn in_worktree(root: &Path) -> Vec<Store> {
    let repo = Repo::open(root).ok().inspect(catch_up);
    let in_place = migration::in_place(root).into_iter().map(|store| store.folder);
    match repo {
        Some(repo) => latest_first(entries(&location::home(&repo)).chain(in_place)),
        None => latest_first(in_place),
    }
}

/// The loops of every worktree that the repository has or had, latest first. None of them came with a checkout.
pub fn in_repository(repo: &Repo) -> Vec<Store> {
    catch_up(repo);
    latest_first(location::homes(repo).flat_map(|home| entries(&home)))
}

pub fn required_worktree() -> Result<PathBuf> {
    current_worktree().context("this is not a git worktree; run this in the project")
}

pub fn current_worktree() -> Option<PathBuf> {
    files::worktree_of(&std::env::current_dir().ok()?)
}

/// The folders of this worktree's loops, and of those in the repository's other worktrees.
fn folders_around(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let repo = Repo::open(root).ok().inspect(catch_up);
    let homes: Vec<_> = repo.map(|repo| location::homes(&repo).collect()).unwrap_or_default();
    let in_place = migration::in_place(root).into_iter().map(|store| store.folder);
    homes.into_iter().flat_map(|home| entries(&home)).chain(in_place)
}

/// The loops of this worktree and of the repository's others, latest first.
pub fn around(root: &Path) -> Vec<Store> {
    latest_first(folders_around(root))
}

/// The loops of every repository, latest first.
pub fn everywhere() -> Vec<Store> {
    // The current repository is listed first, since listing may move loops and so change their links.
    let around: Vec<_> = current_worktree().map(|root| folders_around(&root).collect()).unwrap_or_default();
    let Some(links) = links() else { return latest_first(around.into_iter()) };
    let linked = entries(&links).filter_map(|link| fs::read_link(link).ok());
    latest_first(linked.chain(around))
}

/// When a loop was last started or pruned anywhere. It is cheap enough to poll.
pub fn last_change() -> Option<SystemTime> {
    links()?.metadata().ok()?.modified().ok()
}

/// The loop whose id is `id`, or ends in `id`.
pub fn find(id: &str) -> Result<Store> {
    let mut found = everywhere();
    found.retain(|store| store.id() == id || store.id().ends_with(&format!("-{id}")));
    let store = match found.as_slice() {
        [one] => one.clone(),
        [] => bail!("there is no loop `{id}`; `loop list --all` shows them"),
        _ => bail!("several loops end in `{id}`; give the whole id from `loop list --all`"),
    };
    let in_place = store.folder.parent().filter(|folder| folder.ends_with(FOLDER)).and_then(Path::parent);
    let moved = in_place.and_then(|root| in_worktree(root).into_iter().find(|it| it.id() == store.id()));
    Ok(moved.unwrap_or(store))
}
