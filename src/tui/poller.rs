//! Polls the stores, git and tmux, and reports what has changed. Each has a thread, so a slow one holds up no other.
//!
//! A poll whose cost grows with the number of loops or files is throttled to a share of the time.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use super::app::Message;
use super::code::{self, Code, CodeRequest, DiffCache};
use super::detail::{ExchangeFile, LoopDetail};
use super::discovery::{Discovery, discover};
use super::text::preview;
use crate::app::router::supervisor::RequestFiles;
use crate::app::{check, steer};
use crate::model::id::RequestId;
use crate::model::seat::PaneRef;
use crate::store::summary::{LoopList, LoopSummary, SummaryCache};
use crate::store::{EventTail, Revision, Store, catalog};
use crate::sys::files;
use crate::sys::tmux::Tmux;

const POLL: Duration = Duration::from_millis(200);
/// The least time between two throttled polls.
const SLOW_POLL: Duration = Duration::from_secs(1);
/// A throttled poll rests this many times as long as it took. Together they stay under 2% of a core.
const REST_AFTER_LIST: u32 = 600;
const REST_AFTER_SELECTED_PASS: u32 = 250;
const REST_AFTER_OTHER_PASSES: u32 = 1000;
const REST_AFTER_STILL_PANES: u32 = 600;
/// The most that a first poll is taken to cost.
const FIRST_COST: Duration = Duration::from_millis(40);
/// The preview of a running loop is never older than this.
const LONGEST_LIVE_REST: Duration = Duration::from_secs(1);
/// How many of the loops that wait for the user are checked on every poll, since they are the likeliest to be resumed.
const CLOSELY_WATCHED: usize = 20;
/// More tool calls than a card has rows.
const MOST_ACTIVITY: usize = 60;

/// What the screen needs just now, beyond the list of loops.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Subscription {
    /// The loop that is selected or open.
    pub current: Option<Store>,
    /// Files in its folder.
    pub files: Vec<String>,
    /// The clean loops to compare with their worktrees.
    pub passes: Vec<Store>,
    pub code: Option<CodeRequest>,
    /// The current loop could be accepted, if its files are still those that were reviewed.
    pub may_accept: bool,
    /// Its headless requests that are on the screen.
    pub activity: Vec<RequestId>,
    pub panes: Vec<PaneRef>,
    /// Agents may be at work in those panes.
    pub panes_are_live: bool,
    /// While the picker is open, the loops that are running.
    pub discovery: Option<Vec<Store>>,
}

/// The threads end when this is dropped.
pub struct Poller {
    threads: Vec<(Sender<Subscription>, JoinHandle<()>)>,
    subscription: Subscription,
}

impl Poller {
    pub fn start(messages: &Sender<Message>) -> std::io::Result<Self> {
        let (mut list, mut current) = (ListPoll::default(), DetailPoll::default());
        let (mut passes, mut panes) = (FreshnessPoll::default(), PanePoll::default());
        let mut code = CodePoll::default();
        let runtime = super::runtime()?;
        let threads = vec![
            repeat(messages, move |wanted| current.poll(wanted).into_iter().chain(list.poll(wanted)).collect()),
            repeat(messages, move |wanted| passes.poll(wanted)),
            repeat(messages, move |wanted| Vec::from_iter(code.poll(wanted))),
            repeat(messages, move |wanted| runtime.block_on(panes.poll(wanted))),
        ];
        Ok(Self { threads, subscription: Subscription::default() })
    }

    pub fn subscribe(&mut self, subscription: Subscription) {
        if subscription != self.subscription {
            for (thread, _) in &self.threads {
                let _ = thread.send(subscription.clone());
            }
            self.subscription = subscription;
        }
    }
}

impl Drop for Poller {
    /// A poll that is under way has a scratch folder to remove. One that hangs is not waited for.
    fn drop(&mut self) {
        let (threads, began): (Vec<_>, _) =
            (self.threads.drain(..).map(|(_, thread)| thread).collect(), Instant::now());
        while !threads.iter().all(JoinHandle::is_finished) && began.elapsed() < SLOW_POLL {
            std::thread::sleep(POLL / 40);
        }
    }
}

/// Polls at intervals, and at once when the subscription changes.
fn repeat(
    messages: &Sender<Message>,
    mut poll: impl FnMut(&Subscription) -> Vec<Message> + Send + 'static,
) -> (Sender<Subscription>, JoinHandle<()>) {
    let (messages, (sender, subscriptions)) = (messages.clone(), mpsc::channel());
    let thread = std::thread::spawn(move || {
        let mut subscription = Subscription::default();
        while poll(&subscription).into_iter().all(|message| messages.send(message).is_ok()) {
            match subscriptions.recv_timeout(POLL) {
                Ok(next) => subscription = subscriptions.try_iter().last().unwrap_or(next),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
    });
    (sender, thread)
}

/// When a costly poll last ended, and how long it took.
#[derive(Default)]
struct Throttle(Option<(Instant, Duration)>);

impl Throttle {
    fn is_due(&self, rest: u32) -> bool {
        self.0.is_none_or(|(ended, took)| ended.elapsed() >= SLOW_POLL.max(took * rest))
    }

    /// The cost that counts grows at most fourfold each time, so that a cold cache or a busy moment causes no long rest.
    fn run<T>(&mut self, poll: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let (result, most) = (poll(), self.0.map_or(FIRST_COST, |(_, took)| FIRST_COST.max(took * 4)));
        self.0 = Some((Instant::now(), began.elapsed().min(most)));
        result
    }
}

#[derive(Default)]
struct ListPoll {
    cache: SummaryCache,
    list: Option<LoopList>,
    /// The loops that are checked on every poll, each with its revision and router.
    close: Vec<(Store, Revision, Option<u32>)>,
    current: Option<(Store, Revision)>,
    catalog_changed: Option<SystemTime>,
    throttle: Throttle,
}

impl ListPoll {
    fn poll(&mut self, wanted: &Subscription) -> Option<Message> {
        let (catalog_changed, current) = (catalog::last_change(), wanted.current.clone().map(|it| (it.revision(), it)));
        let has_changed = std::mem::replace(&mut self.catalog_changed, catalog_changed) != catalog_changed
            || self.close.iter().any(|(store, revision, pid)| store.revision() != *revision || store.router() != *pid)
            || self.current.as_ref().is_some_and(|(store, revision)| store.revision() != *revision);
        self.current = current.map(|(revision, store)| (store, revision));
        if !has_changed && !self.throttle.is_due(REST_AFTER_LIST) {
            return None;
        }
        let list = self.throttle.run(|| self.cache.list(catalog::everywhere()));
        let with = |wanted: fn(&LoopSummary) -> bool| list.loops.iter().filter(move |(_, summary)| wanted(summary));
        let waiting = with(|it| it.status.pid.is_none() && it.status.kind.needs_user()).take(CLOSELY_WATCHED);
        let close = with(|it| it.status.pid.is_some()).chain(waiting);
        self.close = close.map(|(store, summary)| (store.clone(), summary.revision, summary.status.pid)).collect();
        (self.list.as_ref() != Some(&list)).then(|| Message::Loops(self.list.insert(list).clone()))
    }
}

#[derive(Default)]
struct DetailPoll {
    /// The current loop, with its log.
    followed: Option<(Store, EventTail)>,
    /// Its revision and router.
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

#[derive(Default)]
struct CodePoll {
    served: Option<(Store, Revision, CodeRequest)>,
    diffs: DiffCache,
}

impl CodePoll {
    fn poll(&mut self, wanted: &Subscription) -> Option<Message> {
        let Some((store, request)) = wanted.current.as_ref().zip(wanted.code.as_ref()) else {
            *self = Self::default();
            return None;
        };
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
struct FreshnessPoll {
    /// By the loop's id.
    throttles: BTreeMap<String, Throttle>,
    current: Option<Store>,
}

impl FreshnessPoll {
    /// Checks one loop at most, so that the current one never waits behind the others.
    fn poll(&mut self, wanted: &Subscription) -> Vec<Message> {
        if self.current != wanted.current {
            self.current = wanted.current.clone();
            self.throttles.retain(|id, _| wanted.passes.iter().any(|store| store.id() == id));
            self.current.iter().for_each(|store| _ = self.throttles.remove(store.id()));
        }
        if let Some(store) = wanted.current.as_ref().filter(|_| wanted.may_accept) {
            let throttle = self.throttles.entry(store.id().to_owned()).or_default();
            if throttle.is_due(REST_AFTER_SELECTED_PASS) {
                let changed = throttle.run(|| steer::changed_since_review(store, &store.load()?));
                return vec![Message::AsReviewed(store.id().to_owned(), changed.is_ok_and(|paths| paths.is_empty()))];
            }
        }
        for store in &wanted.passes {
            let rest = match self.current.as_ref() == Some(store) {
                true => REST_AFTER_SELECTED_PASS,
                false => REST_AFTER_OTHER_PASSES * wanted.passes.len() as u32,
            };
            let throttle = self.throttles.entry(store.id().to_owned()).or_default();
            if throttle.is_due(rest) {
                let changed = throttle.run(|| check::changed_since_pass(store, &store.load().ok()?));
                return vec![Message::ChangedSincePass(store.id().to_owned(), changed)];
            }
        }
        Vec::new()
    }
}

#[derive(Default)]
struct PanePoll {
    captures: Vec<(PaneRef, Result<String, String>)>,
    /// When they were taken, and how long to rest after that.
    captured: Option<(Instant, Duration)>,
    discovered: Option<Instant>,
}

impl PanePoll {
    async fn poll(&mut self, wanted: &Subscription) -> Vec<Message> {
        let mut messages = Vec::from_iter(self.previews(wanted).await);
        let is_due = self.discovered.is_none_or(|at| at.elapsed() >= SLOW_POLL);
        if let Some(running) = wanted.discovery.as_ref().filter(|_| is_due) {
            let failed = |error| Discovery { error: Some(format!("{error:#}")), ..Discovery::default() };
            messages.push(Message::Discovered(discover(running).await.unwrap_or_else(failed)));
            self.discovered = Some(Instant::now());
        }
        messages
    }

    /// Each capture starts a tmux client, so panes that stay the same are captured less and less often.
    async fn previews(&mut self, wanted: &Subscription) -> Option<Message> {
        let longest = if wanted.panes_are_live { LONGEST_LIVE_REST } else { Duration::MAX };
        let are_same = self.captures.iter().map(|(pane, _)| pane).eq(&wanted.panes);
        let rested = self.captured.filter(|_| are_same);
        if rested.is_some_and(|(at, rest)| at.elapsed() < rest.min(longest)) {
            return None;
        }
        let (began, mut captures) = (Instant::now(), Vec::new());
        for pane in &wanted.panes {
            let capture = Tmux::look(pane).await.map(|(_, screen)| screen);
            captures.push((pane.clone(), capture.map_err(|error| error.to_string())));
        }
        let has_changed = captures != self.captures;
        let rest = rested.filter(|_| !has_changed).map_or(Duration::ZERO, |(_, rest)| rest * 2 + POLL);
        self.captured = Some((Instant::now(), rest.min(began.elapsed() * REST_AFTER_STILL_PANES)));
        self.captures = captures;
        let previews = self.captures.iter().cloned().map(|(pane, capture)| (pane, capture.map(|it| preview(&it))));
        has_changed.then(|| Message::Previews(previews.collect()))
    }
}
