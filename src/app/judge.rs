//! Gives the rule for clean work its facts: the repository's loops, and what git knows.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::Result;

use crate::model::work::Work;
use crate::rules::standing::entry::Pass;
use crate::rules::standing::outline::{Outline, Sketch};
use crate::rules::standing::{Candidate, History, Lineage, Standing};
use crate::store::book::{Book, Sketches, sketch_key};
use crate::sys::git::{Globs, Repo, Trees};

/// Whether a pass has landed is told from this many of its files.
const MOST_TRACED: usize = 100;

/// A repository's loops and its history, for as many questions as a command has.
pub struct Judge {
    pub book: Rc<Book>,
    pub trees: Trees,
    sketches: Sketches,
    has_new_sketches: bool,
    outlines: BTreeMap<(String, String), Rc<Outline>>,
    lineages: BTreeMap<(Option<String>, Option<String>, String), Rc<Lineage>>,
    landed: BTreeMap<[String; 3], bool>,
}

impl Judge {
    pub fn open(repo: &Repo) -> Result<Self> {
        let (book, sketches) = Book::open(repo);
        let (outlines, lineages, landed) = Default::default();
        let trees = Trees::new(repo)?;
        Ok(Self { book: Rc::new(book), trees, sketches, has_new_sketches: false, outlines, lineages, landed })
    }

    pub fn repo(&self) -> &Repo {
        &self.trees.repo
    }

    /// `book` is a clone of this judge's.
    pub fn standing<'a>(&mut self, book: &'a Book, candidate: &Candidate, only: Option<&str>) -> Result<Standing<'a>> {
        Standing::of(candidate, (&book.entries, &book.unreadable), only, self)
    }

    /// Sketches all that a loop has reviewed, so that no later check has to.
    pub fn prepare_for(&mut self, loop_id: &str) {
        let book = self.book.clone();
        let Some(entry) = book.entries.iter().find(|entry| entry.id == loop_id) else { return };
        let of_passes = entry.passes.iter().map(|pass| (&pass.base_tree, &pass.tree));
        for (from, to) in of_passes.chain(entry.works.iter().map(|work| (&work.base, &work.tree))) {
            self.sketch(loop_id, from, to);
        }
    }

    /// Lets git read the snapshots that the loop keeps.
    pub fn open_loop(&mut self, loop_id: &str) -> Result<()> {
        match self.book.store(loop_id) {
            Some(store) => self.trees.open_kept(store.objects()),
            None => Ok(()),
        }
    }

    fn trace(&mut self, pass: &Pass, base: &str) -> Result<bool> {
        self.open_loop(&pass.loop_id)?;
        let mut paths = self.changed(&pass.base_tree, &pass.tree, &pass.excluded)?;
        paths.truncate(MOST_TRACED);
        if paths.is_empty() {
            return Ok(false);
        }
        let marks = self.trees.marks_in_history(&pass.base, base, &paths)?;
        if marks.is_empty() {
            return Ok(false);
        }
        let outline = self.outline(&pass.base_tree, &pass.tree)?;
        Ok(paths.iter().flat_map(|path| outline.marks(path)).all(|mark| marks.contains(mark)))
    }
}

impl History for Judge {
    fn changed(&mut self, from: &str, to: &str, excluded: &[String]) -> Result<Vec<String>> {
        self.trees.changed(from, to, &Globs::new(&Vec::from_iter(BTreeSet::from_iter(excluded)))?)
    }

    fn outline(&mut self, from: &str, to: &str) -> Result<Rc<Outline>> {
        let key = (from.to_owned(), to.to_owned());
        if !self.outlines.contains_key(&key) {
            self.outlines.insert(key.clone(), Rc::new(self.trees.outline(from, to)?));
        }
        Ok(self.outlines[&key].clone())
    }

    fn outline_of(&mut self, loop_id: &str, work: &Work) -> Option<Rc<Outline>> {
        self.open_loop(loop_id).and_then(|()| self.outline(&work.base, &work.tree)).ok()
    }

    fn sketch(&mut self, loop_id: &str, from: &str, to: &str) -> Rc<Sketch> {
        let key = sketch_key(from, to);
        if let Some(known) = self.sketches.get(&key) {
            return known.clone();
        }
        let outline = self.open_loop(loop_id).and_then(|()| self.trees.outline(from, to));
        let sketch = Rc::new(outline.map(|outline| outline.sketch()).unwrap_or_default());
        self.sketches.insert(key, sketch.clone());
        self.has_new_sketches = true;
        sketch
    }

    fn replay(&mut self, loop_id: &str, base: &str, tree: &str, onto: &str) -> Option<String> {
        self.open_loop(loop_id).and_then(|()| self.trees.replay(base, tree, onto)).ok().flatten()
    }

    fn has_landed(&mut self, pass: &Pass, base: &str) -> bool {
        // The next replay may need its trees, whatever the answer.
        if self.open_loop(&pass.loop_id).is_err() || pass.base == base {
            return false;
        }
        let key = [pass.base.clone(), pass.tree.clone(), base.to_owned()];
        let has_landed = self.landed.get(&key).copied().unwrap_or_else(|| self.trace(pass, base).unwrap_or(false));
        self.landed.insert(key, has_landed);
        has_landed
    }

    fn lineage(&mut self, candidate: &Candidate) -> Rc<Lineage> {
        let Candidate { branch, alias, head, fork, .. } = candidate;
        let find = || {
            let mut lineage = self.trees.repo.lineage(branch.as_deref(), head.as_deref(), Some(fork));
            lineage.names.extend(alias.clone());
            Rc::new(lineage)
        };
        self.lineages.entry((branch.clone(), head.clone(), fork.clone())).or_insert_with(find).clone()
    }
}

impl Drop for Judge {
    fn drop(&mut self) {
        self.book.save(&self.sketches, self.has_new_sketches);
    }
}
