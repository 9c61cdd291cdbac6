//! Which keys apply just now, and what each does. The footer is drawn from the same list, so it cannot disagree.

use crossterm::event::KeyCode;

use super::app::{App, Dialog, Page, Purpose};
use super::errand::Errand;
use super::listing::{FindingFilter, advance};
use super::picker::{Picker, neighbour};
use super::world::{Standing, Watched};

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
    ByFate,
    Pause,
    Resume,
    Extend,
    Waive,
    Note,
    Stop,
    Copy,
    NewLoop,
    Change(i32),
    Start,
    Help,
    Quit,
}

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
        keys.extend(self.watched().map(|watched| self.loop_bindings(watched)).unwrap_or_default());
        if self.page == Page::Escalation {
            keys.sort_by_key(|key| !key.action.is_decision());
        }
        let is_home = self.page == Page::Loops || (self.page == Page::Picker && self.all().is_empty());
        if self.is_filtered() && !self.reading {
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
        let keys = match self.page {
            Page::Loops => {
                let open = self.watched().map(|_| enter("open", Action::Open));
                vec![open, Some(letter('a', "new loop", Action::NewLoop)), Some(filter)]
            }
            Page::Picker if self.picker.choice().is_none() => Vec::new(),
            Page::Picker => {
                vec![Some(enter("start", Action::Start)), Some(bind(KeyCode::Right, "change", Action::Change(1)))]
            }
            Page::Seats => vec![self.jump().map(|_| enter("go to pane", Action::Jump)), Some(tab)],
            Page::Findings if !self.reading => vec![
                read,
                Some(filter),
                Some(letter('s', "severity", Action::BySeverity)),
                Some(letter('v', "reviewer", Action::ByReviewer)),
                Some(letter('f', "fate", Action::ByFate)),
                Some(tab),
            ],
            Page::Events | Page::Exchanges if !self.reading => vec![read, Some(filter), Some(tab)],
            _ => vec![read, Some(tab)],
        };
        keys.into_iter().flatten().collect()
    }

    fn loop_bindings(&self, watched: &Watched) -> Vec<Binding> {
        use Standing::{Clean, Dead, Escalated, Found, NeedsYou, Paused, Running, Stopped};
        let (standing, state) = (watched.standing, &watched.state);
        let can_resume = matches!(standing, Paused | Dead | Escalated | Stopped) || state.paused;
        let is_over = matches!(standing, Clean | Found);
        let keys = [
            (standing == Escalated, letter('e', "another cycle", Action::Extend)),
            (!is_over && self.finding().is_some_and(|it| it.is_live()), letter('w', "waive", Action::Waive)),
            (can_resume, letter('r', "resume", Action::Resume)),
            (!can_resume && state.unanswered().next().is_some(), letter('r', "ask again", Action::Resume)),
            (matches!(standing, Running | NeedsYou) && !state.paused, letter('p', "pause", Action::Pause)),
            (!is_over, letter('n', "note", Action::Note)),
            (!is_over && standing != Stopped, letter('x', "stop", Action::Stop)),
            (true, letter('y', "copy report", Action::Copy)),
        ];
        keys.into_iter().filter(|(applies, _)| *applies).map(|(_, binding)| binding).collect()
    }

    fn is_filtered(&self) -> bool {
        !self.listing().query.is_empty() || (self.page == Page::Findings && self.filter != FindingFilter::default())
    }

    fn jump(&self) -> Option<Errand> {
        self.watched()?.state.seats.get(self.listing().current()?)?.pane().cloned().map(Errand::Jump)
    }

    pub(super) fn act(&mut self, action: Action) -> Option<Errand> {
        match action {
            Action::Read => self.reading = true,
            Action::Jump => return self.jump(),
            Action::Back => self.back(),
            Action::Show(page) => self.go_to(page),
            Action::NextTab(step) => self.go_to(neighbour(self.tabs(), &self.page, step)?),
            Action::Filter => self.dialog = Some(Dialog::Words(Purpose::Filter, self.listing().query.clone().into())),
            Action::NewLoop => {
                self.picker = Picker::default();
                self.go_to(Page::Picker);
            }
            Action::Change(step) => self.picker.change(self.question(), step),
            Action::Start if self.only_picks => (self.picked, self.closed) = (self.picker.choice(), true),
            Action::Start => return Some(Errand::Start(self.picker.choice()?.flags())),
            Action::Help => self.dialog = Some(Dialog::Help),
            Action::Quit => self.closed = true,
            _ => return self.act_on_loop(action),
        }
        None
    }

    fn act_on_loop(&mut self, action: Action) -> Option<Errand> {
        let watched = self.watched()?.clone();
        let (id, findings) = (watched.state.id.clone(), watched.state.ledger.iter());
        let ask = |purpose| Some(Dialog::Words(purpose, Default::default()));
        match action {
            Action::Open => self.open(id),
            Action::BySeverity => advance(&mut self.filter.severity, findings.map(|it| it.severity())),
            Action::ByReviewer => advance(&mut self.filter.reviewer, watched.state.reviewers().map(|seat| seat.id)),
            Action::ByFate => advance(&mut self.filter.fate, findings.map(|it| it.fate().name())),
            Action::Pause => return Some(order("pause", &id, &[], "Paused. Answers on their way are still taken.")),
            Action::Resume => return Some(order("resume", &id, &[], "Resumed.")),
            Action::Extend => return Some(order("extend", &id, &[], "Going on for another cycle.")),
            Action::Copy => return Some(Errand::CopyReport(id)),
            Action::Note => self.dialog = ask(Purpose::Note { id }),
            Action::Waive => self.dialog = ask(Purpose::Waiver { id, finding: self.finding()?.id }),
            Action::Stop => self.dialog = Some(Dialog::Stop(id)),
            _ => {}
        }
        self.relist();
        None
    }

    fn back(&mut self) {
        if self.reading {
            self.reading = false;
        } else if self.is_filtered() {
            self.listing_mut().query.clear();
            self.filter = FindingFilter::default();
            self.relist();
        } else if self.only_picks {
            self.closed = true;
        } else {
            self.go_to(Page::Loops);
        }
    }
}

impl Action {
    /// One of the ways out of an escalation.
    pub fn is_decision(self) -> bool {
        matches!(self, Self::Extend | Self::Waive | Self::Resume | Self::Stop)
    }
}

pub fn order(command: &str, id: &str, more: &[&str], done: &str) -> Errand {
    let arguments = [&[command, &format!("--id={id}")], more].concat().into_iter().map(str::to_owned).collect();
    Errand::Order { arguments, done: done.to_owned() }
}
