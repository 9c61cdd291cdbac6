//! What a list shows of each loop, and the index that spares it reading thousands of states.
//!
//! Each worktree's folder of loops has one index. It is only a cache: an entry counts while its state is unchanged.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::location::Moves;
use super::{Revision, Store};
use crate::model::Time;
use crate::model::review::Verdict;
use crate::model::text::excerpt;
use crate::render::report::status::{RouterStatus, Status, StatusKind};
use crate::rules::machine::Loop;
use crate::rules::machine::history::Cycle;
use crate::rules::machine::ledger::Finding;
use crate::rules::machine::setup::FOLDER;
use crate::sys::files;

const INDEX: &str = "index.json";
/// A summary holds sentences, which another release may word differently.
const RELEASE: &str = env!("CARGO_PKG_VERSION");
const TASK_LENGTH: usize = 160;

/// One loop, as a list shows it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoopSummary {
    pub status: Status,
    /// The opening of the loop's task.
    pub task: Option<String>,
    /// For each cycle, how many findings blocked; `None` until every reviewer has answered.
    pub trend: Vec<Option<usize>>,
    pub updated_at: Time,
    /// When the user last steered the loop.
    steered_at: Option<Time>,
    pub revision: Revision,
}

/// The loops that could be read, latest first, and an error for each of the others.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LoopList {
    pub loops: Vec<(Store, Arc<LoopSummary>)>,
    pub errors: Vec<String>,
}

/// The index files that have been read so far, by their folder.
#[derive(Default)]
pub struct SummaryCache(BTreeMap<PathBuf, IndexFile>);

/// The ended loops of one worktree, by the names of their folders.
struct IndexFile {
    loops: BTreeMap<String, Arc<LoopSummary>>,
    is_dirty: bool,
}

impl LoopSummary {
    /// `pid` is the router's, if one runs.
    pub fn of(state: &Loop, pid: Option<u32>) -> Self {
        Self {
            status: Status::of(state, pid),
            task: state.task().map(|task| excerpt(task, TASK_LENGTH)),
            trend: state.cycles().iter().map(|cycle| blocking_in(state, cycle)).collect(),
            updated_at: state.now(),
            steered_at: state.steering().last().map(|order| order.at),
            revision: Revision::default(),
        }
    }

    pub fn has_ended(&self) -> bool {
        self.status.router == RouterStatus::Finished
    }

    /// A later loop retires an escalation, unless the user has steered the escalated loop since the later loop started.
    fn is_retired_by(&self, later: &Self) -> bool {
        matches!(self.status.kind, StatusKind::Escalated | StatusKind::Retired)
            && self.status.target.is_none()
            && self.steered_at.is_none_or(|steered| steered < later.status.started_at)
    }
}

impl SummaryCache {
    /// `stores` are latest first, as the catalog gives them.
    pub fn list(&mut self, stores: Vec<Store>) -> LoopList {
        let (mut list, mut by_home) = (LoopList::default(), BTreeMap::<_, Vec<_>>::new());
        for store in stores {
            let home = store.folder.parent().unwrap_or(&store.folder).as_os_str().to_owned();
            by_home.entry(home).or_default().push(store);
        }
        for (home, stores) in by_home {
            let index = self.0.entry(PathBuf::from(&home)).or_insert_with_key(|home| IndexFile::read(home));
            index.add_to(&mut list, stores);
            index.write(home.as_ref());
        }
        list.loops.sort_by(|(_, a), (_, b)| b.status.id.cmp(&a.status.id));
        list
    }
}

impl IndexFile {
    /// Loops in a worktree's own `.loop` have no index, because a checkout could bring a false one.
    fn path(home: &Path) -> Option<PathBuf> {
        (!home.ends_with(FOLDER)).then(|| home.join(INDEX))
    }

    fn read(home: &Path) -> Self {
        type Stored = (String, BTreeMap<String, LoopSummary>);
        let read = || serde_json::from_slice::<Stored>(&files::read_plain(&Self::path(home)?).ok()?).ok();
        let loops = read().filter(|(release, _)| release == RELEASE).map(|(_, loops)| loops).unwrap_or_default();
        Self { loops: loops.into_iter().map(|(id, summary)| (id, Arc::new(summary))).collect(), is_dirty: false }
    }

    fn write(&mut self, home: &Path) {
        if let Some(path) = Self::path(home).filter(|_| std::mem::take(&mut self.is_dirty)) {
            let loops: BTreeMap<_, _> = self.loops.iter().map(|(id, summary)| (id, &**summary)).collect();
            // Without the file the next list is only slower.
            if let Ok(text) = serde_json::to_string(&(RELEASE, loops)) {
                let _ = files::replace_privately(&path, &text);
            }
        }
    }

    fn add_to(&mut self, list: &mut LoopList, stores: Vec<Store>) {
        if let Some(home) = stores.first().and_then(|store| store.folder.parent()) {
            let (listed, before): (BTreeSet<_>, _) = (stores.iter().map(Store::id).collect(), self.loops.len());
            self.loops.retain(|id, _| listed.contains(id.as_str()) || home.join(id).exists());
            self.is_dirty |= self.loops.len() < before;
        }
        let (mut latest, mut moves) = (BTreeMap::new(), Moves::default());
        for store in stores {
            match self.summary(&store, &latest, &mut moves) {
                Ok(summary) => {
                    if summary.status.target.is_none() {
                        latest.entry(summary.status.branch.clone()).or_insert_with(|| summary.clone());
                    }
                    list.loops.push((store, summary));
                }
                Err(error) => list.errors.push(format!("{error:#}")),
            }
        }
    }

    /// `latest` has, for each branch, the latest loop that started after this loop.
    fn summary(
        &mut self,
        store: &Store,
        latest: &BTreeMap<Option<String>, Arc<LoopSummary>>,
        moves: &mut Moves,
    ) -> Result<Arc<LoopSummary>> {
        let retired_by = |summary: &LoopSummary| {
            let later = latest.get(&summary.status.branch).filter(|later| summary.is_retired_by(later))?;
            Some(later.status.id.clone())
        };
        if let Some(known) = self.loops.get(store.id())
            && known.revision == store.revision()
            && known.status.retired_by == retired_by(known)
            && !moves.has_moved(store, &known.status.worktree)
        {
            return Ok(known.clone());
        }
        // The router and the revision are read before the state. Otherwise a router that has just finished would look
        // dead, or a save could be missed.
        let (pid, revision) = (store.router(), store.revision());
        let state = store.load()?;
        let mut summary = LoopSummary { revision, ..LoopSummary::of(&state, pid) };
        summary.status.set_retired_by(&state, retired_by(&summary));
        let summary = Arc::new(summary);
        if summary.has_ended() {
            self.loops.insert(store.id().to_owned(), summary.clone());
            self.is_dirty = true;
        }
        Ok(summary)
    }
}

impl Store {
    /// The later loop that has retired this one's escalation, if one has.
    pub fn retired_by(&self) -> Option<String> {
        let siblings = super::catalog::latest_first(files::entries(self.folder.parent()?));
        let list = SummaryCache::default().list(siblings);
        list.loops.into_iter().find(|(store, _)| store == self)?.1.status.retired_by.clone()
    }
}

fn blocking_in(state: &Loop, cycle: &Cycle) -> Option<usize> {
    let round = cycle.rounds.last()?;
    // Each judgement counted its blocking findings under the settings of its time. The blocking findings are its
    // gravest ones.
    let blockers = round.judgements.iter().flat_map(|said| {
        let mut raised = said.findings.clone();
        raised.sort_by_key(|&id| state.ledger().get(id).map(Finding::severity));
        raised.into_iter().take(said.blocking)
    });
    let count = blockers.collect::<BTreeSet<_>>().len();
    let answered = round.judgements.len() + round.skipped.len() >= state.reviewers().count();
    // A review that is void or blocked has found nothing, which must not read as a pass.
    let holds = !round.void && round.judgements.iter().all(|said| said.verdict != Verdict::Blocked);
    (answered && (count > 0 || holds)).then_some(count)
}
