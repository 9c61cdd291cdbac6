//! The dashboard's state, and how news from outside changes it.

use std::sync::Arc;

use chrono::{FixedOffset, Offset, TimeDelta, Utc};
use crossterm::event::Event;
use ratatui::layout::Rect;
use ratatui::text::Line;
use tui_input::Input;

use super::errand::Errand;
use super::feed::Interest;
use super::keys::Action;
use super::listing::{FindingFilter, Listing};
use super::picker::{Choice, Picker, Preset, Question};
use super::world::{Discovery, Loops, Paper, Standing, Watched};
use crate::machine::ledger::Finding;
use crate::machine::state::Exchange;
use crate::model::Time;
use crate::model::id::FindingId;
use crate::model::seat::PaneRef;
use crate::report::overview::history;

const TOAST: TimeDelta = TimeDelta::seconds(5);

/// A pane's screen, or why there is none.
pub type Preview = (PaneRef, Result<Vec<Line<'static>>, String>);

#[derive(Debug)]
pub enum Message {
    Input(Event),
    Loops(Loops),
    Previews(Vec<Preview>),
    Papers(Vec<Paper>),
    Discovered(Discovery),
    /// The ways in which an errand ends.
    Done(String),
    Started(String),
    Report(String),
    Refused(String),
    Quit,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Page {
    #[default]
    Loops,
    Picker,
    Seats,
    Findings,
    Events,
    Exchanges,
    Escalation,
}

/// Something that takes the keys until it is answered.
#[derive(Debug)]
pub enum Dialog {
    Help,
    Refusal(String),
    /// It names its loop, since the selection can move while the person thinks.
    Stop(String),
    Words(Purpose, Input),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Purpose {
    Filter,
    Note { id: String },
    Waiver { id: String, finding: FindingId },
}

/// What a part of the screen means to the mouse.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Row(usize),
    Detail,
    Button(Action),
}

#[derive(Debug)]
pub struct App {
    pub now: Time,
    pub zone: FixedOffset,
    /// `None` until the first look.
    pub loops: Option<Loops>,
    pub previews: Vec<Preview>,
    pub papers: Vec<Paper>,
    pub page: Page,
    /// The id of the loop that is open, or about to be.
    opened: Option<String>,
    listings: [Listing; 7],
    pub filter: FindingFilter,
    /// The selected row's detail has the whole page, and the keys scroll it.
    pub reading: bool,
    pub dialog: Option<Dialog>,
    pub help: Listing,
    pub toast: Option<(String, Time)>,
    /// An errand is under way. No second one begins, so a repeated key gives one order.
    pub busy: bool,
    pub picker: Picker,
    /// It is the picker of `loop start`, which starts the loop itself.
    pub only_picks: bool,
    pub picked: Option<Choice>,
    pub closed: bool,
    /// From the latest drawing. The last one that holds a point is on top.
    pub targets: Vec<(Rect, Target)>,
}

impl App {
    pub fn watching(opened: Option<String>) -> Self {
        let mut app = Self {
            now: Time::default(),
            zone: Utc.fix(),
            loops: None,
            previews: Vec::new(),
            papers: Vec::new(),
            page: Page::Loops,
            opened,
            listings: Default::default(),
            filter: FindingFilter::default(),
            reading: false,
            dialog: None,
            help: Listing::default(),
            toast: None,
            busy: false,
            picker: Picker::default(),
            only_picks: false,
            picked: None,
            closed: false,
            targets: Vec::new(),
        };
        app.listings[Page::Picker as usize].rows = (0..Question::ALL.len()).collect();
        app
    }

    pub fn picking(preset: Preset) -> Self {
        Self { page: Page::Picker, picker: Picker::new(preset), only_picks: true, ..Self::watching(None) }
    }

    pub fn all(&self) -> &[Arc<Watched>] {
        self.loops.as_ref().map_or(&[], |loops| &loops.all)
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
    pub fn watched(&self) -> Option<&Arc<Watched>> {
        match self.page {
            Page::Picker => None,
            Page::Loops => self.all().get(self.listing().current()?),
            _ => self.all().iter().find(|watched| Some(&watched.state.id) == self.opened.as_ref()),
        }
    }

    pub fn finding(&self) -> Option<&Finding> {
        let row = self.listing().current().filter(|_| matches!(self.page, Page::Findings | Page::Escalation))?;
        self.watched()?.state.ledger.iter().nth(row)
    }

    pub fn exchange(&self) -> Option<&Exchange> {
        self.watched()?.state.exchanges.get(self.listing().current().filter(|_| self.page == Page::Exchanges)?)
    }

    pub fn question(&self) -> Question {
        Question::ALL[self.listing_of(Page::Picker).selected]
    }

    /// The pages of the open loop.
    pub fn tabs(&self) -> &'static [Page] {
        const TABS: [Page; 5] = [Page::Seats, Page::Findings, Page::Events, Page::Exchanges, Page::Escalation];
        match self.watched().filter(|_| self.page != Page::Loops).map(|watched| watched.standing) {
            None => &[],
            Some(Standing::Escalated) => &TABS,
            Some(_) => &TABS[..4],
        }
    }

    pub fn toast(&self) -> Option<&str> {
        self.toast.as_ref().filter(|(_, until)| self.now < *until).map(|(words, _)| words.as_str())
    }

    pub fn interest(&self) -> Interest {
        let panes = match (self.page, self.watched()) {
            (Page::Picker, _) => self.picker.involved().iter().map(|pane| pane.identity.clone()).collect(),
            (Page::Loops | Page::Seats | Page::Escalation, Some(watched)) => watched.state.panes().cloned().collect(),
            _ => Vec::new(),
        };
        let papers = self.watched().zip(self.exchange());
        Interest {
            panes,
            papers: papers.map(|(watched, exchange)| (watched.state.folder(), papers_of(exchange))),
            discovery: self.page == Page::Picker,
        }
    }

    pub fn take(&mut self, message: Message) -> Option<Errand> {
        match message {
            Message::Input(event) => return self.handle(event),
            Message::Loops(loops) => self.take_loops(loops),
            Message::Previews(previews) => self.previews = previews,
            Message::Papers(papers) => self.papers = papers,
            Message::Discovered(found) => self.picker.found = Some(found),
            Message::Done(words) => self.finish(words),
            Message::Report(_) => self.finish("Copied the report.".to_owned()),
            Message::Started(id) => {
                self.finish("Started. It runs on if you close this.".to_owned());
                self.open(id);
            }
            Message::Refused(why) => (self.busy, self.dialog) = (false, Some(Dialog::Refusal(why))),
            Message::Quit => self.closed = true,
        }
        None
    }

    fn finish(&mut self, words: String) {
        (self.busy, self.toast) = (false, Some((words, self.now + TOAST)));
    }

    fn take_loops(&mut self, mut loops: Loops) {
        let selected = self.listing_of(Page::Loops).current().and_then(|row| self.all().get(row)).cloned();
        let (before, had_none) = (self.watched().map(|watched| watched.standing), self.all().is_empty());
        loops.all.sort_by_key(|watched| watched.rank());
        let kept = selected.and_then(|old| loops.all.iter().position(|new| new.state.id == old.state.id));
        self.loops = Some(loops);
        self.list_loops(kept);
        let now = self.watched().map(|watched| watched.standing);
        match (self.page, self.opened.clone()) {
            _ if self.only_picks => {}
            (Page::Loops, Some(id)) => self.open(id),
            (_, None) if self.all().is_empty() => self.page = Page::Picker,
            // The picker stood in for an empty list, and a loop has been started elsewhere.
            (Page::Picker, _) if had_none && !self.busy => self.go_to(Page::Loops),
            (Page::Loops | Page::Picker, _) => {}
            _ if now.is_none() => self.go_to(Page::Loops),
            _ if now == Some(Standing::Escalated) && before != now && self.dialog.is_none() => {
                self.go_to(Page::Escalation);
            }
            (Page::Escalation, _) if now != Some(Standing::Escalated) => self.go_to(Page::Seats),
            _ if now != before => self.select_waiting_seat(),
            _ => {}
        }
        self.relist();
    }

    /// So that Enter goes to the pane that needs its person.
    fn select_waiting_seat(&mut self) {
        if let Some(seat) = self.watched().and_then(|watched| watched.seats.iter().position(|seat| seat.needs_you)) {
            self.listings[Page::Seats as usize].select(seat);
        }
    }

    /// A loop that has only just started opens as soon as the feed has seen it.
    pub fn open(&mut self, id: String) {
        self.page = match self.all().iter().find(|watched| watched.state.id == id) {
            Some(watched) if watched.standing == Standing::Escalated => Page::Escalation,
            Some(_) => Page::Seats,
            None => Page::Loops,
        };
        (self.opened, self.filter, self.reading) = (Some(id), FindingFilter::default(), false);
        self.listings[Page::Seats as usize..].fill_with(Listing::default);
        self.relist();
        self.select_waiting_seat();
    }

    pub fn go_to(&mut self, page: Page) {
        if matches!(page, Page::Loops | Page::Picker) {
            self.opened = None;
        }
        (self.page, self.reading) = (page, false);
        self.relist();
    }

    fn list_loops(&mut self, kept: Option<usize>) {
        let listing = self.listing_of(Page::Loops);
        let rows = positions(self.all(), |it| {
            let (state, root) = (&it.state, it.state.setup.root.display());
            listing.matches(|| format!("{} {} {root} {}", state.id, it.headline, state.task().unwrap_or_default()))
        });
        self.listings[Page::Loops as usize].replace(rows, kept);
    }

    /// Works out the page's rows. It runs when they can have changed, and never for a mere scroll.
    pub fn relist(&mut self) {
        let listing = self.listing();
        let kept = listing.current();
        let rows = match (self.page, self.watched().map(|watched| (watched, &watched.state))) {
            (Page::Loops, _) => return self.list_loops(kept),
            (Page::Picker, _) | (_, None) => return,
            (Page::Seats, Some((_, state))) => (0..state.seats.len()).collect(),
            (Page::Findings, Some((_, state))) => {
                positions(state.ledger.iter(), |it| self.filter.admits(it) && listing.matches(|| words_of(it)))
            }
            (Page::Escalation, Some((_, state))) => positions(state.ledger.iter(), |it| it.blocks(&state.policy)),
            (Page::Events, Some((watched, _))) => {
                positions(&watched.events, |it| listing.matches(|| it.message.clone()))
            }
            (Page::Exchanges, Some((_, state))) => positions(&state.exchanges, |it| {
                listing.matches(|| format!("{} {} {}", it.request, state.name(it.seat), it.ask.name()))
            }),
        };
        // The log follows its end, unless the person has moved off it.
        let follows = self.page == Page::Events && listing.is_at_end() && !self.reading;
        let kept = if follows { rows.last().copied() } else { kept };
        self.listing_mut().replace(rows, kept);
    }
}

fn positions<T>(items: impl IntoIterator<Item = T>, wanted: impl Fn(&T) -> bool) -> Vec<usize> {
    items.into_iter().enumerate().filter(|(_, item)| wanted(item)).map(|(position, _)| position).collect()
}

fn words_of(finding: &Finding) -> String {
    let place = finding.latest().remark.location.as_deref().unwrap_or_default();
    let said: Vec<_> = history(finding).iter().filter_map(|step| step.words).collect();
    format!("{} {} {} {place} {}", finding.id, finding.severity(), finding.fate().name(), said.join(" "))
}

/// The request's file and then each answer's, relative to the loop's folder.
pub fn papers_of(exchange: &Exchange) -> Vec<String> {
    std::iter::once(exchange.file()).chain(exchange.answers.iter().cloned()).collect()
}
