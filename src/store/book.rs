//! The entries of all of a repository's loops, and the cache that spares a check reading thousands of states.
//!
//! The states are what counts. A cached entry is used while its state is unchanged, and the file may be deleted.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::location::Moves;
use super::{Revision, Store, UnusableState, catalog};
use crate::rules::standing::Unreadable;
use crate::rules::standing::entry::Entry;
use crate::rules::standing::outline::Sketch;
use crate::sys::files;
use crate::sys::git::Repo;

const CACHE: &str = "loop/standing.json";
/// Another release may draw other entries from the same states.
const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// Every loop of a repository, latest first.
pub struct Book {
    pub entries: Vec<Entry>,
    pub unreadable: Vec<Unreadable>,
    stores: BTreeMap<String, (Store, Revision)>,
    path: PathBuf,
    is_dirty: bool,
}

/// The sketches of the changes that loops have reviewed, by their two ends.
pub type Sketches = BTreeMap<String, Rc<Sketch>>;

#[derive(Default, Serialize, Deserialize)]
struct Cache<E, S> {
    release: String,
    entries: Vec<(Revision, E)>,
    sketches: S,
}

impl Book {
    pub fn open(repo: &Repo) -> (Self, Sketches) {
        let path = repo.common_dir.join(CACHE);
        let read = || serde_json::from_slice::<Cache<Entry, Sketches>>(&files::read_plain(&path).ok()?).ok();
        let (cached, sketches) =
            read().filter(|it| it.release == RELEASE).map(|it| (it.entries, it.sketches)).unwrap_or_default();
        let mut cached: BTreeMap<_, _> =
            cached.into_iter().map(|(revision, it)| (it.id.clone(), (revision, it))).collect();
        let (entries, unreadable, stores) = Default::default();
        let mut book = Self { entries, unreadable, stores, path, is_dirty: false };
        let mut moves = Moves::default();
        for store in catalog::in_repository(repo) {
            let (id, revision) = (store.id().to_owned(), store.revision());
            match cached.remove(&id) {
                Some((known, entry)) if known == revision && !moves.has_moved(&store, &entry.root) => {
                    book.entries.push(entry)
                }
                known => book.read(repo, &store, known.map(|(_, entry)| entry)),
            }
            book.stores.insert(id, (store, revision));
        }
        book.is_dirty |= !cached.is_empty();
        (book, sketches)
    }

    fn read(&mut self, repo: &Repo, store: &Store, known: Option<Entry>) {
        let id = store.id().to_owned();
        match store.load_with_passes(repo) {
            Ok(state) => {
                // A running loop's state changes too often to be worth a write.
                self.is_dirty |= known.is_none() || !state.is_running();
                self.entries.push(Entry { id, ..Entry::of(&state) });
            }
            // The loop was pruned just now.
            Err(_) if !store.folder().exists() => {}
            Err(error) => {
                let way_out = format!("Restore it, or move {} away and review again.", store.folder().display());
                let error = match error.downcast_ref() {
                    Some(UnusableState { cause, .. }) => format!("{cause}. {way_out}"),
                    None => format!("{error}. {way_out}"),
                };
                self.unreadable.push(Unreadable { id, error, entry: known });
            }
        }
    }

    pub fn store(&self, id: &str) -> Option<&Store> {
        self.stores.get(id).map(|(store, _)| store)
    }

    /// Writes the cache if it has gained anything. Without the file the next check is only slower.
    pub fn save(&self, sketches: &Sketches, has_new_sketches: bool) {
        if !self.is_dirty && !has_new_sketches {
            return;
        }
        let current = self.entries.iter().filter_map(|entry| Some((self.stores.get(&entry.id)?.1, entry)));
        // A revision that no state has keeps the entry from counting, and still says what the loop was about.
        let damaged = self.unreadable.iter().filter_map(|it| Some((Revision::default(), it.entry.as_ref()?)));
        let entries: Vec<_> = current.chain(damaged).collect();
        let ends = entries.iter().flat_map(|(_, entry)| {
            let of_passes = entry.passes.iter().map(|pass| sketch_key(&pass.base_tree, &pass.tree));
            of_passes.chain(entry.works.iter().map(|work| sketch_key(&work.base, &work.tree)))
        });
        let sketches: BTreeMap<_, _> = ends.filter_map(|key| sketches.get_key_value(&key)).collect();
        if let Ok(text) = serde_json::to_string(&Cache { release: RELEASE.to_owned(), entries, sketches }) {
            let _ = files::replace_privately(&self.path, &text);
        }
    }
}

pub fn sketch_key(from: &str, to: &str) -> String {
    format!("{from:.16}{to:.16}")
}
