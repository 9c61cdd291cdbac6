//! Which keys apply just now, and what each does. The footer is drawn from the same list, so it cannot disagree.

use crossterm::event::KeyCode;

use super::app::{App, Dialog, InputKind, Page};
use super::branches::NextStep;
use super::code::Scope;
use super::detail::LoopDetail;
use super::listing::{FindingFilter, advance};
use super::picker::{Picker, neighbour};
use super::review::{Cursor, Direction, Stop};
use super::task::{LoopTask, Task};
use crate::model::id::FindingId;
use crate::model::review::Severity;
use crate::model::seat::Role;
use crate::render::report::status::StatusKind;

/// What a key or a click does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Open,
    Read,
    Jump,
    Back,
    Show(Page),
    NextTab(i32),
    Filter,
    BySeverity,
    ByReviewer,
    ByStatus,
    Pause,
    Resume,
    Extend,
    Finish,
    Accept,
    Waive,
    WaivePlace,
    Edit,
    NextScope,
    JumpTo(Stop, Direction),
    NextFile(isize),
    Range,
    Seen,
    Comment,
    Uphold,
    Fold,
    NextStep,
    Note,
    Stop,
    Copy,
    NewLoop,
    Change(i32),
    Start,
    Help,
    Quit,
}

/// A key, with its label in the footer. A key with no label shares that of the one before.
#[derive(Debug, Clone, Copy)]
pub struct Binding {
    pub key: KeyCode,
    pub label: &'static str,
    pub action: Action,
}

const fn bind(key: KeyCode, label: &'static str, action: Action) -> Binding {
    Binding { key, label, action }
}

const fn letter(key: char, label: &'static str, action: Action) -> Binding {
    bind(KeyCode::Char(key), label, action)
}

impl App {
    /// The most useful first, since a narrow footer drops the last. Help and quit are always there.
    pub fn bindings(&self) -> Vec<Binding> {
        let mut keys = self.page_bindings();
        if let Some(step) = self.next_step() {
            let label = match step {
                NextStep::Decide => "decide",
                NextStep::Resume => "go on",
                NextStep::Fix => "start fixing",
                NextStep::Review(_) => "start review",
            };
            let place = if matches!(self.page, Page::Branches | Page::Seats) { 0 } else { keys.len() };
            keys.insert(place, letter('s', label, Action::NextStep));
        }
        if let Some(detail) = self.current() {
            keys.extend(self.loop_bindings(detail));
        }
        if self.page == Page::Escalation {
            keys.sort_by_key(|key| !key.action.is_decision());
        }
        let is_home = self.page == Page::Branches || (self.page == Page::Picker && self.all().is_empty());
        if self.has_range() {
            keys.insert(0, bind(KeyCode::Esc, "clear range", Action::Back));
        } else if self.is_filtered() && !self.reading {
            keys.insert(0, bind(KeyCode::Esc, "clear filter", Action::Back));
        } else if self.reading || self.only_picks || !is_home {
            keys.insert(if self.reading { 0 } else { keys.len() }, bind(KeyCode::Esc, "back", Action::Back));
        }
        keys
    }

    fn page_bindings(&self) -> Vec<Binding> {
        let (enter, filter) =
            (|label, action| bind(KeyCode::Enter, label, action), letter('/', "filter", Action::Filter));
        let tab = bind(KeyCode::Tab, "next", Action::NextTab(1));
        let read = (!self.reading && self.listing().current().is_some()).then(|| enter("read", Action::Read));
        let edit = self.file_line().map(|_| letter('o', "editor", Action::Edit));
        let fold = (self.foldable_nits() > 0)
            .then(|| letter('z', if self.shows_nits { "fold nits" } else { "show nits" }, Action::Fold));
        let keys = match self.page {
            Page::Branches => {
                let open = self.current().map(|_| enter("open", Action::Open));
                vec![open, Some(letter('+', "new loop", Action::NewLoop)), Some(filter)]
            }
            Page::Loops => vec![self.listing().current().map(|_| enter("open", Action::Open)), Some(filter), Some(tab)],
            Page::Picker if self.picker.choice().is_none() => Vec::new(),
            Page::Picker => {
                vec![Some(enter("start", Action::Start)), Some(bind(KeyCode::Right, "change", Action::Change(1)))]
            }
            Page::Seats => vec![self.jump().map(|_| enter("go to pane", Action::Jump)), Some(tab)],
            Page::Findings if !self.reading => vec![
                read,
                fold,
                edit,
                Some(filter),
                Some(letter('S', "severity", Action::BySeverity)),
                Some(letter('R', "reviewer", Action::ByReviewer)),
                Some(letter('T', "status", Action::ByStatus)),
                Some(tab),
            ],
            Page::Events | Page::Exchanges if !self.reading => vec![read, Some(filter), Some(tab)],
            Page::Changes => [self.diff_bindings(), vec![read, edit, Some(tab)]].concat(),
            _ => vec![read, fold, edit, Some(tab)],
        };
        keys.into_iter().flatten().collect()
    }

    fn diff_bindings(&self) -> Vec<Option<Binding>> {
        use Direction::{Backward, Forward};
        let (has_file, can_comment) = (self.changed_file().is_some(), self.comment_place().is_some());
        let searches = has_file && !self.listing().query.is_empty();
        let has_scopes = self.current().is_some_and(|detail| Scope::all(&detail.state).len() > 1);
        let keys = [
            (searches, letter('n', "match", Action::JumpTo(Stop::Match, Forward))),
            (searches, letter('N', "", Action::JumpTo(Stop::Match, Backward))),
            (can_comment, letter('c', "comment", Action::Comment)),
            (has_file, letter(']', "hunk", Action::JumpTo(Stop::Hunk, Forward))),
            (has_file, letter('[', "", Action::JumpTo(Stop::Hunk, Backward))),
            (has_file, letter('}', "file", Action::NextFile(1))),
            (has_file, letter('{', "", Action::NextFile(-1))),
            (has_file, letter(' ', "seen", Action::Seen)),
            (has_scopes, letter('d', "diff", Action::NextScope)),
            (true, letter('/', "search", Action::Filter)),
            (can_comment, letter('v', "range", Action::Range)),
        ];
        keys.into_iter().map(|(applies, binding)| applies.then_some(binding)).collect()
    }

    fn loop_bindings(&self, detail: &LoopDetail) -> Vec<Binding> {
        use StatusKind::{
            Clean, Dead, Escalated, Findings, NeedsYou, Paused, RateLimited, Retired, Running, Settled, Stale, Stopped,
        };
        let (kind, state) = (detail.status().kind, &detail.state);
        let is_halted = matches!(kind, Paused | Dead | Escalated | Retired | Stopped) || state.paused();
        let is_over = matches!(kind, Clean | Stale | Findings | Settled);
        let can_waive = kind == Findings || !is_over || state.counts_for_branch();
        let can_accept = self.may_accept() && self.changed_since_review.as_deref() != Some(state.id());
        let is_disputed = self.finding().is_some_and(|finding| finding.is_live() && finding.is_disputed());
        let keys = [
            (is_disputed && !is_over, letter('u', "uphold", Action::Uphold)),
            (self.page == Page::Escalation && state.can_finish(), letter('f', "finish", Action::Finish)),
            (can_accept, letter('a', "accept", Action::Accept)),
            (is_halted && detail.can_extend, letter('e', "another cycle", Action::Extend)),
            (can_waive && self.finding().is_some_and(|it| it.is_live()), letter('w', "waive", Action::Waive)),
            (can_waive && self.open_at_place().len() > 1, letter('W', "all here", Action::WaivePlace)),
            (is_halted && detail.can_resume, letter('r', "resume", Action::Resume)),
            (!is_halted && state.unanswered().next().is_some(), letter('r', "ask again", Action::Resume)),
            (matches!(kind, Running | RateLimited | NeedsYou) && !state.paused(), letter('p', "pause", Action::Pause)),
            (!is_over, letter('m', "note", Action::Note)),
            (!is_over && kind != Stopped, letter('x', "stop", Action::Stop)),
            (true, letter('y', "copy report", Action::Copy)),
        ];
        keys.into_iter().filter(|(applies, _)| *applies).map(|(_, binding)| binding).collect()
    }

    fn has_range(&self) -> bool {
        self.page == Page::Changes && self.cursor.anchor.is_some()
    }

    pub(super) fn is_filtered(&self) -> bool {
        !self.listing().query.is_empty() || (self.page == Page::Findings && self.filter != FindingFilter::default())
    }

    fn jump(&self) -> Option<Task> {
        self.current()?.state.seats().get(self.listing().current()?)?.pane().cloned().map(Task::Jump)
    }

    pub(super) fn act(&mut self, action: Action) -> Option<Task> {
        match action {
            Action::Read => self.reading = true,
            Action::Jump => return self.jump(),
            Action::Back => self.back(),
            Action::Show(page) => self.go_to(page),
            Action::NextTab(step) => self.go_to(neighbour(self.tabs(), &self.page, step)?),
            Action::Filter => self.dialog = Some(Dialog::Input(InputKind::Filter, self.listing().query.clone().into())),
            Action::NewLoop => {
                self.picker = Picker::default();
                self.go_to(Page::Picker);
            }
            Action::NextStep => return self.take_next_step(),
            Action::JumpTo(stop, direction) => self.jump_to(stop, direction),
            Action::NextFile(step) => self.listing_mut().step(step),
            Action::Range => self.cursor.anchor = self.cursor.anchor.xor(Some(self.cursor.line)),
            Action::Seen => self.toggle_seen(),
            Action::Change(step) => self.picker.change(self.field(), step),
            Action::Start if self.only_picks => (self.picked, self.closed) = (self.picker.choice(), true),
            Action::Start => return Some(Task::Start(self.picker.choice()?)),
            Action::Help => self.dialog = Some(Dialog::Help),
            Action::Quit => self.closed = true,
            _ => return self.act_on_loop(action),
        }
        None
    }

    fn take_next_step(&mut self) -> Option<Task> {
        let detail = self.current()?;
        let id = detail.state.id().to_owned();
        match (self.next_step()?, self.survey(&id).and_then(|survey| survey.worktree.clone())) {
            (NextStep::Decide, _) => self.open(id),
            (NextStep::Resume, _) => return Some(Task::OnLoop(id, LoopTask::Resume)),
            (_, None) => {
                let name = self.branch_name(detail.status());
                let why = format!("No worktree has {name} checked out. Switch to it in one, and press s again.");
                self.dialog = Some(Dialog::Refusal(why));
            }
            (NextStep::Review(Some(earlier)), Some(root)) => {
                let branch = self.survey(&id)?.branch.clone();
                return Some(Task::OnLoop(earlier, LoopTask::ReviewAgain { branch, root }));
            }
            // The pane may have other work by now, so the user sees it before anything is typed there.
            (NextStep::Fix | NextStep::Review(None), Some(root)) => {
                let mut seats = self.branch()?.loops.iter().flat_map(|&index| &self.all()[index].1.status.seats);
                self.picker = Picker::within(root, seats.find(|it| it.role == Role::Worker).and_then(|it| it.pane_id));
                self.go_to(Page::Picker);
            }
        }
        None
    }

    fn act_on_loop(&mut self, action: Action) -> Option<Task> {
        let state = &self.current()?.state;
        let (id, mut filter) = (state.id().to_owned(), self.filter.clone());
        let findings = state.ledger().iter();
        let ask = |kind| Some(Dialog::Input(kind, Default::default()));
        // Duplicates are waived too, so the dialog must show them.
        let with_duplicates = |ids: &[FindingId]| state.ledger().with_duplicates(ids);
        match action {
            Action::Open if self.page == Page::Loops => {
                self.open(self.all().get(self.listing().current()?)?.1.status.id.clone());
            }
            Action::Open => self.open(id),
            Action::Fold => self.shows_nits ^= true,
            Action::Uphold => return Some(Task::OnLoop(id, LoopTask::Uphold(self.finding()?.id))),
            Action::Comment => {
                let (survey, place) = (self.survey(&id)?, self.comment_place()?);
                let (branch, root) = (survey.branch.clone(), survey.worktree.clone()?);
                self.dialog = ask(InputKind::Finding { id, branch, root, place, severity: Severity::P1 });
            }
            Action::BySeverity | Action::ByReviewer | Action::ByStatus => {
                match action {
                    Action::BySeverity => advance(&mut filter.severity, findings.map(|it| it.severity())),
                    Action::ByReviewer => advance(&mut filter.reviewer, state.reviewers().map(|seat| seat.id)),
                    _ => advance(&mut filter.status, findings.map(|it| it.status().name())),
                }
                self.filter = filter;
            }
            Action::Pause => return Some(Task::OnLoop(id, LoopTask::Pause)),
            Action::Resume => return Some(Task::OnLoop(id, LoopTask::Resume)),
            Action::Extend => return Some(Task::OnLoop(id, LoopTask::Extend)),
            Action::Copy => return Some(Task::OnLoop(id, LoopTask::CopyReport)),
            Action::Note => self.dialog = ask(InputKind::Note { id }),
            Action::Waive => {
                self.dialog = ask(InputKind::Waiver { id, findings: with_duplicates(&[self.finding()?.id]) })
            }
            Action::WaivePlace => {
                self.dialog = ask(InputKind::Waiver { id, findings: with_duplicates(&self.open_at_place()) })
            }
            Action::Accept => self.dialog = ask(InputKind::Acceptance { id }),
            Action::Finish => return Some(Task::OnLoop(id, LoopTask::Finish)),
            Action::Edit => self.editing = self.file_line(),
            Action::NextScope => {
                self.scope = neighbour(&Scope::all(state), &self.scope, 1)?;
                (*self.listing_mut(), self.cursor) = (Default::default(), Cursor::default());
            }
            Action::Stop => self.dialog = Some(Dialog::Stop(id)),
            _ => {}
        }
        self.relist();
        None
    }

    fn back(&mut self) {
        if self.has_range() {
            self.cursor.anchor = None;
        } else if self.reading {
            self.reading = false;
        } else if self.is_filtered() {
            self.listing_mut().query.clear();
            self.filter = FindingFilter::default();
            self.relist();
        } else if self.only_picks {
            self.closed = true;
        } else {
            self.go_to(Page::Branches);
        }
    }
}

impl Action {
    /// One of the ways out of an escalation.
    pub fn is_decision(self) -> bool {
        matches!(
            self,
            Self::Uphold
                | Self::Finish
                | Self::Accept
                | Self::Extend
                | Self::Waive
                | Self::WaivePlace
                | Self::Resume
                | Self::Stop
        )
    }
}
