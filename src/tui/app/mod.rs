//! The dashboard's state, and what the rest of it asks of that state.

mod update;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use chrono::{FixedOffset, Offset, Utc};
use crossterm::event::Event;
use ratatui::layout::Rect;
use ratatui::text::Line;
use tui_input::Input;

use super::branches::{Branch, Surveyed};
use super::code::{ChangedFile, Code, CodeLine, CodeRequest, LineKind, Scope};
use super::detail::{ExchangeFile, LoopDetail};
use super::discovery::Discovery;
use super::editor::FileLine;
use super::keys::Action;
use super::listing::{FindingFilter, Listing, folded_nits};
use super::picker::{Choice, Picker, PickerField, Preset};
use super::poller::Subscription;
use super::review::Cursor;
use crate::model::Time;
use crate::model::id::{FindingId, RequestId};
use crate::model::review::Severity;
use crate::model::seat::PaneRef;
use crate::render::report::status::StatusKind;
use crate::rules::machine::history::Exchange;
use crate::rules::machine::ledger::Finding;
use crate::store::Store;
use crate::store::summary::{LoopList, LoopSummary};

/// The branches that are this many rows from the selected one, or nearer, are surveyed.
const SURVEYED: usize = 20;

/// A pane's screen, or why there is none.
pub type Preview = (PaneRef, Result<Vec<Line<'static>>, String>);

/// Something that changes the dashboard's state.
#[derive(Debug)]
pub enum Message {
    Input(Event),
    Loops(LoopList),
    Detail(Box<LoopDetail>),
    /// For the branch of the loop of that id.
    Surveyed(String, Box<Surveyed>),
    Previews(Vec<Preview>),
    ExchangeFiles(Vec<ExchangeFile>),
    /// For the loop of that id.
    Code(String, CodeRequest, Code),
    /// A loop's id, and whether its worktree still has the files that were last reviewed.
    AsReviewed(String, bool),
    /// The latest tool calls of each headless request.
    Activity(BTreeMap<RequestId, Vec<String>>),
    Discovered(Discovery),
    /// The ways in which a task ends.
    Done(String),
    /// A loop's id, and what the user should know about it.
    Started(String, Vec<String>),
    /// The id of the loop that holds a new finding, and the words for the user.
    Added(String, String),
    Report(String),
    Refused(String),
    Quit,
}

/// A screen of the dashboard.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Page {
    #[default]
    Branches,
    Picker,
    Seats,
    Findings,
    Changes,
    Events,
    Exchanges,
    Loops,
    Escalation,
}

/// Something that takes the keys until it is answered.
#[derive(Debug)]
pub enum Dialog {
    Help,
    Refusal(String),
    Warning(String),
    /// Holds the loop's id, since the selection can move while the user thinks.
    Stop(String),
    Input(InputKind, Input),
}

/// What the text in a text box is for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum InputKind {
    Filter,
    Note { id: String },
    Waiver { id: String, findings: Vec<FindingId> },
    Acceptance { id: String },
    Finding { id: String, branch: Option<String>, root: PathBuf, place: String, severity: Severity },
}

/// What a part of the screen means to the mouse.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MouseTarget {
    Row(usize),
    Detail,
    /// A line of the diff.
    Line(usize),
    Button(Action),
}

/// All that the dashboard shows, and where the user is in it.
#[derive(Debug)]
pub struct App {
    pub now: Time,
    pub zone: FixedOffset,
    /// `None` until the first poll. Latest first.
    pub loops: Option<LoopList>,
    pub branches: Vec<Branch>,
    /// The loop that was last selected or open.
    detail: Option<Box<LoopDetail>>,
    /// By the id of the loop whose branch was surveyed.
    pub surveys: BTreeMap<String, Surveyed>,
    /// Until when something on the screen counts seconds.
    ticks_until: Option<Time>,
    pub previews: Vec<Preview>,
    pub exchange_files: Vec<ExchangeFile>,
    /// The code that was last read, with its loop's id and what was asked for.
    code: Option<(String, CodeRequest, Code)>,
    /// The diff that the Changes page shows.
    pub scope: Scope,
    pub cursor: Cursor,
    /// The digests of the changed files that the user has marked as seen.
    pub seen: BTreeSet<u64>,
    /// The loop whose files have changed since its last review, so that it cannot be accepted.
    pub changed_since_review: Option<String>,
    pub activity: BTreeMap<RequestId, Vec<String>>,
    /// Where the editor is about to be opened.
    pub editing: Option<FileLine>,
    pub page: Page,
    /// The id of the loop that is open, or about to be.
    opened: Option<String>,
    /// The index of the open loop's branch.
    pub opened_branch: Option<usize>,
    listings: [Listing; 9],
    pub shows_nits: bool,
    pub filter: FindingFilter,
    /// The selected row's detail has the whole page, and the keys scroll it.
    pub reading: bool,
    pub dialog: Option<Dialog>,
    /// The text box whose task is under way, or was refused. It opens again after the refusal has been read.
    pub submitted: Option<Dialog>,
    /// The loop that holds the user's new finding. The pages turn to it once it is listed.
    holder: Option<String>,
    pub help: Listing,
    pub toast: Option<(String, Time)>,
    /// A task is under way. No second task begins, so a repeated key gives only one order.
    pub busy: bool,
    pub picker: Picker,
    /// The dashboard is only the picker of `loop start`, and that command starts the loop.
    pub only_picks: bool,
    pub picked: Option<Choice>,
    pub closed: bool,
    /// The clickable areas of the latest drawing. Where two overlap, the later area is on top.
    pub targets: Vec<(Rect, MouseTarget)>,
}

impl App {
    pub fn watching(opened: Option<String>) -> Self {
        let mut app = Self {
            now: Time::default(),
            zone: Utc.fix(),
            loops: None,
            detail: None,
            branches: Vec::new(),
            surveys: BTreeMap::new(),
            ticks_until: None,
            previews: Vec::new(),
            exchange_files: Vec::new(),
            code: None,
            scope: Scope::Whole,
            cursor: Cursor::default(),
            seen: BTreeSet::new(),
            changed_since_review: None,
            activity: BTreeMap::new(),
            editing: None,
            page: Page::Branches,
            opened,
            opened_branch: None,
            shows_nits: false,
            listings: Default::default(),
            filter: FindingFilter::default(),
            reading: false,
            dialog: None,
            submitted: None,
            holder: None,
            help: Listing::default(),
            toast: None,
            busy: false,
            picker: Picker::default(),
            only_picks: false,
            picked: None,
            closed: false,
            targets: Vec::new(),
        };
        app.listings[Page::Picker as usize].rows = (0..PickerField::ALL.len()).collect();
        app
    }

    pub fn picking(preset: Preset) -> Self {
        Self { page: Page::Picker, picker: Picker::new(preset), only_picks: true, ..Self::watching(None) }
    }

    pub fn all(&self) -> &[(Store, Arc<LoopSummary>)] {
        self.loops.as_ref().map_or(&[], |list| &list.loops)
    }

    pub fn find(&self, id: &str) -> Option<&(Store, Arc<LoopSummary>)> {
        self.all().iter().find(|(_, summary)| summary.status.id == id)
    }

    /// Returns whether the screen may have to change. If it shows only old loops, that happens once a minute.
    pub fn set_time(&mut self, now: Time) -> bool {
        let toast_until = self.toast.as_ref().map(|(_, until)| *until);
        let step = if self.ticks_until.max(toast_until).is_some_and(|until| now <= until) { 1 } else { 60 };
        std::mem::replace(&mut self.now, now).timestamp() / step != now.timestamp() / step
    }

    pub fn listing_of(&self, page: Page) -> &Listing {
        &self.listings[page as usize]
    }

    pub fn listing(&self) -> &Listing {
        self.listing_of(self.page)
    }

    pub fn listing_mut(&mut self) -> &mut Listing {
        &mut self.listings[self.page as usize]
    }

    /// The loop that the keys are about: the open one, or the selected one in the list.
    pub fn current(&self) -> Option<&LoopDetail> {
        self.detail.as_deref().filter(|detail| Some(detail.state.id()) == self.current_id())
    }

    fn current_id(&self) -> Option<&str> {
        match (self.page, &self.opened) {
            (Page::Picker, _) => None,
            (_, Some(id)) => Some(id),
            (_, None) => Some(&self.lead(self.branch()?).status.id),
        }
    }

    /// The current loop, if it has yet to be read in full.
    pub fn missing_detail(&self) -> Option<&Store> {
        Some(&self.find(self.current_id().filter(|_| self.current().is_none())?)?.0)
    }

    pub fn finding(&self) -> Option<&Finding> {
        let row = self.listing().current().filter(|_| matches!(self.page, Page::Findings | Page::Escalation))?;
        self.current()?.state.ledger().iter().nth(row)
    }

    /// How many nits the page can fold. A filter shows all that it admits.
    pub fn foldable_nits(&self) -> usize {
        let lists = matches!(self.page, Page::Findings | Page::Escalation) && !self.is_filtered();
        let Some(state) = self.current().filter(|_| lists).map(|detail| &detail.state) else { return 0 };
        let is_listed =
            |it: &&Finding| if self.page == Page::Findings { it.is_live() } else { it.blocks(state.policy()) };
        folded_nits(state.ledger().iter().filter(is_listed))
    }

    /// The answers that the Escalation page shows in place of findings.
    pub fn unconfirmed_answers(&self) -> Vec<String> {
        self.current()
            .filter(|_| self.page == Page::Escalation)
            .map(LoopDetail::unconfirmed_answers)
            .unwrap_or_default()
    }

    /// The open findings at the selected one's place.
    pub fn open_at_place(&self) -> Vec<FindingId> {
        let group = self.current().zip(self.finding().and(self.listing().current())).map(|(it, row)| it.group(row));
        group.into_iter().flatten().filter(|finding| finding.is_live()).map(|finding| finding.id).collect()
    }

    fn code_request(&self) -> Option<CodeRequest> {
        match self.page {
            Page::Changes => Some(CodeRequest::Change(self.scope, self.listing().current().unwrap_or(0))),
            _ => Some(CodeRequest::Finding(self.finding()?.id)),
        }
    }

    /// The code of the selected row, once it has been read.
    pub fn code(&self) -> Option<&Code> {
        let (id, request, code) = self.code.as_ref()?;
        (Some(id.as_str()) == self.current_id() && Some(request) == self.code_request().as_ref()).then_some(code)
    }

    /// The files of the Changes page. The list stays while another file's lines are being read.
    pub fn changed_files(&self) -> &[ChangedFile] {
        match &self.code {
            Some((id, CodeRequest::Change(scope, _), Code::Change { files, .. }))
                if Some(id.as_str()) == self.current_id() && *scope == self.scope =>
            {
                files
            }
            _ => &[],
        }
    }

    /// The place in the worktree of the code that is shown.
    pub fn file_line(&self) -> Option<FileLine> {
        let state = self.current().map(|detail| &detail.state).filter(|state| state.setup().checkout.is_none())?;
        let root = self.survey(state.id()).and_then(|it| it.worktree.as_ref()).unwrap_or(&state.setup().root);
        let (path, lines) = match self.code()? {
            Code::Excerpt(excerpt) => (&excerpt.path, &excerpt.lines),
            Code::Change { .. } => {
                let line = self.cursor_lines().map_or(1, |lines| *lines.start());
                return Some(FileLine { path: root.join(&self.changed_file()?.path), line });
            }
            Code::Missing(_) => return None,
        };
        let first =
            |wanted: fn(&CodeLine) -> bool| lines.iter().skip_while(|line| !wanted(line)).find_map(|line| line.new);
        let line = first(|line| line.is_marked).or_else(|| first(|line| line.kind == LineKind::Added));
        Some(FileLine { path: root.join(path), line: line.unwrap_or(1) })
    }

    pub fn exchange(&self) -> Option<&Exchange> {
        self.current()?.state.exchanges().get(self.listing().current().filter(|_| self.page == Page::Exchanges)?)
    }

    pub fn field(&self) -> PickerField {
        PickerField::ALL[self.listing_of(Page::Picker).selected]
    }

    /// The pages of the open loop.
    pub fn tabs(&self) -> &'static [Page] {
        const TABS: [Page; 7] =
            [Page::Seats, Page::Findings, Page::Changes, Page::Events, Page::Exchanges, Page::Loops, Page::Escalation];
        match self.current().filter(|_| self.page != Page::Branches).map(|detail| detail.status().kind) {
            None => &[],
            Some(StatusKind::Escalated | StatusKind::Retired) => &TABS,
            Some(_) => &TABS[..6],
        }
    }

    pub fn toast(&self) -> Option<&str> {
        self.toast.as_ref().filter(|(_, until)| self.now < *until).map(|(words, _)| words.as_str())
    }

    /// Whether the open loop could be accepted, as far as its state says.
    pub fn may_accept(&self) -> bool {
        self.page != Page::Branches && self.current().is_some_and(|it| !it.state.is_running() && it.state.can_accept())
    }

    pub fn subscription(&self) -> Subscription {
        let (current, is_picking) = (self.current(), self.page == Page::Picker);
        let shows_seats = match self.page {
            Page::Branches => current.is_some_and(|detail| detail.state.is_running()),
            page => matches!(page, Page::Seats | Page::Escalation),
        };
        let panes = match (self.page, current) {
            (Page::Picker, _) => self.picker.involved().iter().map(|pane| pane.identity.clone()).collect(),
            (_, Some(detail)) if shows_seats => detail.state.panes().cloned().collect(),
            _ => Vec::new(),
        };
        let own = current.zip(self.branch()).map(|(detail, branch)| (detail.store.clone(), branch.stamp));
        let listing = self.listing_of(Page::Branches);
        let near =
            listing.rows.iter().take(listing.selected + SURVEYED).skip(listing.selected.saturating_sub(SURVEYED));
        let listed = near.filter(|_| self.page == Page::Branches).filter_map(|&row| self.branches.get(row));
        let version =
            |it: &LoopDetail| (self.surveys.get(it.state.id()).map(|it| it.version), it.state.ledger().iter().len());
        let running = self.all().iter().filter(|(_, summary)| !summary.has_ended());
        Subscription {
            current: current.map(|detail| detail.store.clone()),
            files: self.exchange().map_or_else(|| self.unconfirmed_answers(), exchange_files),
            surveys: own.into_iter().chain(listed.map(|it| (self.all()[it.lead].0.clone(), it.stamp))).collect(),
            code_version: current.map(version).unwrap_or_default(),
            code: self.code_request().filter(|_| current.is_some()),
            may_accept: self.may_accept(),
            activity: current.filter(|_| shows_seats).map(headless_requests).unwrap_or_default(),
            panes,
            panes_are_live: is_picking || current.is_some_and(|detail| detail.state.is_running()),
            discovery: (is_picking && self.loops.is_some()).then(|| running.map(|(store, _)| store.clone()).collect()),
        }
    }
}

/// The request's file and then each answer's, relative to the loop's folder.
pub fn exchange_files(exchange: &Exchange) -> Vec<String> {
    std::iter::once(exchange.file()).chain(exchange.answers.iter().cloned()).collect()
}

/// The latest request of each headless seat.
fn headless_requests(detail: &LoopDetail) -> Vec<RequestId> {
    detail.seats.iter().filter(|card| card.seat.pane().is_none()).filter_map(|card| card.request).collect()
}
