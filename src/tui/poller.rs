//! Reads the stores, git and tmux, and reports what has changed. Each has a thread, so a slow one holds up no other.
//!
//! A change to a loop's folder wakes its reader. Worktrees and panes cannot be watched, so they have fixed intervals.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::watch;
use tokio::time::sleep;

use super::app::Message;
use super::branches::Surveyed;
use super::code::{self, Code, CodeRequest, DiffCache};
use super::detail::{ExchangeFile, LoopDetail};
use super::discovery::{Discovery, discover};
use super::text::preview;
use crate::app::router::supervisor::RequestFiles;
use crate::app::{steer, survey};
use crate::model::id::RequestId;
use crate::model::seat::PaneRef;
use crate::redact::Masked;
use crate::store::summary::{LoopList, LoopSummary, SummaryCache};
use crate::store::{EventTail, Revision, Store, catalog};
use crate::sys::files;
use crate::sys::tmux::Tmux;
use crate::sys::watcher::FileWatcher;

/// The pause between polls while things are changing.
const SHORT_REST: Duration = Duration::from_millis(200);
/// The pause between polls while nothing changes. It also bounds a wait for a file event, since a dying router sends
/// none.
const REST: Duration = Duration::from_secs(1);
/// How often the panes of a loop that has ended are captured.
const ENDED_PANES_INTERVAL: Duration = Duration::from_secs(10);
/// How often all loops are read, to notice changes in loops that are not watched.
const LIST_INTERVAL: Duration = Duration::from_secs(10);
/// How often the selected branch's files and refs are looked at. With 50,000 files that takes 1.5% of a core.
const SELECTED_INTERVAL: Duration = Duration::from_secs(10);
/// How often those of one of the other branches are.
const OTHER_INTERVAL: Duration = Duration::from_secs(20);
/// How many of the loops that wait for the user are watched, since they are the likeliest to be resumed.
const MOST_WAITING: usize = 20;
/// More tool calls than a card has rows.
const MOST_ACTIVITY: usize = 60;

/// What the screen needs just now, beyond the list of loops.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Subscription {
    /// The loop that is selected or open.
    pub current: Option<Store>,
    /// The files in the current loop's folder that are on the screen.
    pub files: Vec<String>,
    /// The loops whose branches are surveyed, the current one first, each with its branch's stamp.
    pub surveys: Vec<(Store, u64)>,
    pub code: Option<CodeRequest>,
    /// The version of the current loop's survey, and how many findings the loop has.
    pub code_version: (Option<u64>, usize),
    /// The current loop could be accepted, if its files are still those that were reviewed.
    pub may_accept: bool,
    /// The current loop's headless requests that are on the screen.
    pub activity: Vec<RequestId>,
    pub panes: Vec<PaneRef>,
    /// Agents may be at work in the panes that are on the screen.
    pub panes_are_live: bool,
    /// While the picker is open, the loops that are running.
    pub discovery: Option<Vec<Store>>,
}

/// The threads end when this is dropped.
pub struct Poller {
    /// `None` once the threads have been told to end.
    subscription: Option<watch::Sender<Subscription>>,
    threads: Vec<JoinHandle<()>>,
}

impl Poller {
    pub fn start(messages: &Sender<Message>) -> std::io::Result<Self> {
        let subscription = watch::Sender::default();
        let threads = vec![
            repeat(StorePoll::new(), messages, &subscription)?,
            repeat(CodePoll::new(), messages, &subscription)?,
            repeat(SurveyPoll::default(), messages, &subscription)?,
            repeat(PanePoll::default(), messages, &subscription)?,
        ];
        Ok(Self { subscription: Some(subscription), threads })
    }

    pub fn subscribe(&mut self, wanted: Subscription) {
        if let Some(subscription) = &self.subscription
            && *subscription.borrow() != wanted
        {
            subscription.send_replace(wanted);
        }
    }
}

impl Drop for Poller {
    /// Waits briefly, because a poll that is under way has a scratch folder to remove. A poll that hangs is abandoned.
    fn drop(&mut self) {
        self.subscription = None;
        let began = Instant::now();
        while !self.threads.iter().all(JoinHandle::is_finished) && began.elapsed() < REST {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

/// What one thread reads.
trait Poll: Send + 'static {
    async fn poll(&mut self, wanted: &Subscription) -> Vec<Message>;

    /// Returns when there may be something new.
    async fn rest(&mut self);
}

/// Polls after each rest, and at once when the subscription changes.
fn repeat(
    mut source: impl Poll,
    messages: &Sender<Message>,
    subscription: &watch::Sender<Subscription>,
) -> std::io::Result<JoinHandle<()>> {
    let (runtime, messages, mut subscription) = (super::runtime()?, messages.clone(), subscription.subscribe());
    let mut run = async move || loop {
        let wanted = subscription.borrow_and_update().clone();
        if source.poll(&wanted).await.into_iter().any(|message| messages.send(message).is_err()) {
            return;
        }
        tokio::select! {
            biased;
            changed = subscription.changed() => if changed.is_err() { return },
            () = source.rest() => {}
        }
    };
    Ok(std::thread::spawn(move || runtime.block_on(run())))
}

fn is_due(last: Option<Instant>, interval: Duration) -> bool {
    last.is_none_or(|last| last.elapsed() >= interval)
}

/// The list of loops, and the current one in detail.
struct StorePoll {
    list: ListPoll,
    detail: DetailPoll,
    watcher: FileWatcher,
}

impl StorePoll {
    fn new() -> Self {
        Self { list: ListPoll::default(), detail: DetailPoll::default(), watcher: FileWatcher::new(SHORT_REST) }
    }
}

impl Poll for StorePoll {
    async fn poll(&mut self, wanted: &Subscription) -> Vec<Message> {
        let mut messages = self.detail.poll(wanted);
        messages.extend(self.list.poll(wanted));
        let mut paths: Vec<PathBuf> = self.list.watched.iter().map(|(store, ..)| store.folder().to_owned()).collect();
        paths.extend(catalog::links());
        if let Some(store) = &wanted.current {
            paths.push(store.folder().to_owned());
            paths.extend(wanted.activity.iter().map(|&id| RequestFiles::of(store, id).activity()));
        }
        self.watcher.watch(paths);
        messages
    }

    async fn rest(&mut self) {
        self.watcher.wait(REST).await;
    }
}

#[derive(Default)]
struct ListPoll {
    cache: SummaryCache,
    list: Option<LoopList>,
    /// The loops that are likely to change, each with its revision and router.
    watched: Vec<(Store, Revision, Option<u32>)>,
    current: Option<(Store, Revision)>,
    catalog_changed: Option<SystemTime>,
    listed: Option<Instant>,
}

impl ListPoll {
    fn poll(&mut self, wanted: &Subscription) -> Option<Message> {
        let (catalog_changed, current) = (catalog::last_change(), wanted.current.clone().map(|it| (it.revision(), it)));
        let has_changed = std::mem::replace(&mut self.catalog_changed, catalog_changed) != catalog_changed
            || self
                .watched
                .iter()
                .any(|(store, revision, pid)| store.revision() != *revision || store.router() != *pid)
            || self.current.as_ref().is_some_and(|(store, revision)| store.revision() != *revision);
        self.current = current.map(|(revision, store)| (store, revision));
        if !has_changed && !is_due(self.listed, LIST_INTERVAL) {
            return None;
        }
        let list = self.cache.list(catalog::everywhere());
        self.listed = Some(Instant::now());
        let with = |wanted: fn(&LoopSummary) -> bool| list.loops.iter().filter(move |(_, summary)| wanted(summary));
        let waiting = with(|it| it.status.pid.is_none() && it.status.kind.needs_user()).take(MOST_WAITING);
        let watched = with(|it| it.status.pid.is_some()).chain(waiting);
        self.watched = watched.map(|(store, summary)| (store.clone(), summary.revision, summary.status.pid)).collect();
        (self.list.as_ref() != Some(&list)).then(|| Message::Loops(self.list.insert(list).clone()))
    }
}

#[derive(Default)]
struct DetailPoll {
    /// The current loop, with its log.
    followed: Option<(Store, EventTail)>,
    /// The followed loop's revision and router, as last read.
    version: Option<(Revision, Option<u32>)>,
    files: Vec<String>,
    activity: BTreeMap<RequestId, Vec<String>>,
}

impl DetailPoll {
    fn poll(&mut self, wanted: &Subscription) -> Vec<Message> {
        if self.followed.as_ref().map(|(store, _)| store) != wanted.current.as_ref() {
            let followed = wanted.current.clone().map(|store| (store.clone(), store.events()));
            *self = Self { followed, ..Self::default() };
        }
        let (Some((store, log)), mut messages) = (&mut self.followed, Vec::new()) else { return Vec::new() };
        let (version, has_logged) = ((store.revision(), store.router()), !log.read().is_empty());
        if self.version.replace(version) != Some(version) || has_logged {
            // The list reports a loop that cannot be read.
            messages.extend(LoopDetail::load(store).map(|detail| Message::Detail(Box::new(detail))));
        }
        if wanted.files != self.files {
            self.files = wanted.files.clone();
            let files = self.files.iter().map(|name| ExchangeFile::read(store, name));
            messages.push(Message::ExchangeFiles(files.collect()));
        }
        let activity: BTreeMap<_, _> = wanted.activity.iter().map(|&id| (id, latest_activity(store, id))).collect();
        if activity != self.activity {
            self.activity = activity.clone();
            messages.push(Message::Activity(activity));
        }
        messages
    }
}

fn latest_activity(store: &Store, request: RequestId) -> Vec<String> {
    let log = files::read_plain(&RequestFiles::of(store, request).activity()).unwrap_or_default();
    String::from_utf8_lossy(&log).lines().rev().take(MOST_ACTIVITY).map(str::to_owned).collect()
}

struct CodePoll {
    served: Option<(Store, Revision, CodeRequest)>,
    diffs: DiffCache,
    /// What the cached change of a branch was read for.
    branch: Option<(Store, (Option<u64>, usize))>,
    watcher: FileWatcher,
}

impl Poll for CodePoll {
    async fn poll(&mut self, wanted: &Subscription) -> Vec<Message> {
        let message = self.read(wanted);
        self.watcher.watch(self.served.as_ref().map(|(store, ..)| store.folder().to_owned()));
        Vec::from_iter(message)
    }

    async fn rest(&mut self) {
        self.watcher.wait(REST).await;
    }
}

impl CodePoll {
    fn new() -> Self {
        Self { served: None, branch: None, diffs: DiffCache::default(), watcher: FileWatcher::new(SHORT_REST) }
    }

    fn read(&mut self, wanted: &Subscription) -> Option<Message> {
        let Some((store, request)) = wanted.current.as_ref().zip(wanted.code.as_ref()) else {
            (self.served, self.diffs) = Default::default();
            return None;
        };
        let branch = Some((store.clone(), wanted.code_version));
        if self.branch != branch {
            (self.branch, self.diffs.branch, self.served) = (branch, None, None);
        }
        let asked = (store.clone(), store.revision(), request.clone());
        if self.served.replace(asked.clone()) == Some(asked) {
            return None;
        }
        let state = store.load().ok()?;
        let code = code::read(store, &state, request, &mut self.diffs);
        let code = code.unwrap_or_else(|error| Code::Missing(format!("The code cannot be read: {error:#}.")));
        Some(Message::Code(state.id().to_owned(), request.clone(), code))
    }
}

#[derive(Default)]
struct SurveyPoll {
    /// By the id of the loop.
    looks: BTreeMap<String, Look>,
    /// When the current loop's files were last compared with those that it reviewed.
    compared: Option<Instant>,
    current: Option<Store>,
    /// The last poll looked at a branch, so others may be due.
    was_busy: bool,
}

/// The last look at a branch.
#[derive(Clone, Copy)]
struct Look {
    at: Option<Instant>,
    stamp: u64,
    version: u64,
}

impl Poll for SurveyPoll {
    async fn poll(&mut self, wanted: &Subscription) -> Vec<Message> {
        if self.current != wanted.current {
            (self.current, self.compared) = (wanted.current.clone(), None);
            if let Some(look) = self.current.as_ref().and_then(|store| self.looks.get_mut(store.id())) {
                look.at = None;
            }
        }
        self.compare(wanted).into_iter().chain(self.survey_one(wanted)).collect()
    }

    async fn rest(&mut self) {
        sleep(if self.was_busy { SHORT_REST } else { REST }).await;
    }
}

impl SurveyPoll {
    fn compare(&mut self, wanted: &Subscription) -> Option<Message> {
        let store =
            wanted.current.as_ref().filter(|_| wanted.may_accept && is_due(self.compared, SELECTED_INTERVAL))?;
        let changed = store.load().and_then(|state| steer::changed_since_review(store, &state));
        self.compared = Some(Instant::now());
        Some(Message::AsReviewed(store.id().to_owned(), changed.is_ok_and(|paths| paths.is_empty())))
    }

    /// Looks at one branch at most, so that the current one never waits behind the others. A survey reads every loop of
    /// the repository, so it is taken only if something has changed.
    fn survey_one(&mut self, wanted: &Subscription) -> Option<Message> {
        let due = wanted.surveys.iter().find(|(store, stamp)| {
            let interval = match wanted.current.as_ref() == Some(store) {
                true => SELECTED_INTERVAL,
                false => OTHER_INTERVAL * wanted.surveys.len() as u32,
            };
            self.looks.get(store.id()).is_none_or(|look| look.stamp != *stamp || is_due(look.at, interval))
        });
        self.was_busy = due.is_some();
        let ((store, stamp), mut hasher) = (due?, DefaultHasher::new());
        let state = store.load();
        (stamp, state.as_ref().ok().and_then(|state| survey::mark(store, state).ok())).hash(&mut hasher);
        let look = Look { at: Some(Instant::now()), stamp: *stamp, version: hasher.finish() };
        if self.looks.insert(store.id().to_owned(), look).is_some_and(|last| last.version == look.version) {
            return None;
        }
        let survey = state.and_then(|state| survey::take(store, &state)).map_err(|error| Masked::from(&error).into());
        Some(Message::Surveyed(store.id().to_owned(), Box::new(Surveyed { survey, version: look.version })))
    }
}

#[derive(Default)]
struct PanePoll {
    captures: Vec<(PaneRef, Result<String, String>)>,
    captured: Option<Instant>,
    /// The last captures differed from those before.
    is_changing: bool,
    discovered: Option<Instant>,
}

impl Poll for PanePoll {
    async fn poll(&mut self, wanted: &Subscription) -> Vec<Message> {
        let mut messages = Vec::from_iter(self.previews(wanted).await);
        if let Some(running) = wanted.discovery.as_ref().filter(|_| is_due(self.discovered, REST)) {
            let failed = |error| Discovery { error: Some(format!("{error:#}")), ..Discovery::default() };
            messages.push(Message::Discovered(discover(running).await.unwrap_or_else(failed)));
            self.discovered = Some(Instant::now());
        }
        messages
    }

    async fn rest(&mut self) {
        sleep(if self.is_changing { SHORT_REST } else { REST }).await;
    }
}

impl PanePoll {
    /// Each capture starts a tmux client, so panes that stay the same are captured less often.
    async fn previews(&mut self, wanted: &Subscription) -> Option<Message> {
        let are_same = self.captures.iter().map(|(pane, _)| pane).eq(&wanted.panes);
        if are_same && !wanted.panes_are_live && !self.is_changing && !is_due(self.captured, ENDED_PANES_INTERVAL) {
            return None;
        }
        let mut captures = Vec::new();
        for pane in &wanted.panes {
            let capture = Tmux::look(pane).await.map(|(_, screen)| screen);
            captures.push((pane.clone(), capture.map_err(|error| error.to_string())));
        }
        self.is_changing = captures != self.captures;
        (self.captures, self.captured) = (captures, Some(Instant::now()));
        let previews = self.captures.iter().cloned().map(|(pane, capture)| (pane, capture.map(|it| preview(&it))));
        self.is_changing.then(|| Message::Previews(previews.collect()))
    }
}
