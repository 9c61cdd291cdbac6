//! How messages from outside, and moves between pages, change the dashboard's state.

use super::{App, Dialog, Message, Page};
use std::collections::BTreeSet;

use chrono::TimeDelta;

use crate::model::Time;
use crate::render::report::overview::history;
use crate::render::report::status::StatusKind;
use crate::rules::machine::ledger::Finding;
use crate::store::summary::{LoopList, LoopSummary};
use crate::tui::code::Scope;
use crate::tui::detail::LoopDetail;
use crate::tui::listing::{FindingFilter, Listing};
use crate::tui::task::Task;

const TOAST: TimeDelta = TimeDelta::seconds(5);
/// How many worktrees' latest passes are compared with their files, besides the current loop's.
const CHECKED_PASSES: usize = 8;
/// Up to this age, a loop's age is shown in seconds.
const YOUNG: TimeDelta = TimeDelta::minutes(10);

impl App {
    pub fn update(&mut self, message: Message) -> Option<Task> {
        match message {
            Message::Input(event) => return self.handle(event),
            Message::Loops(list) => self.update_loops(list),
            Message::Detail(detail) => self.update_detail(detail),
            Message::ChangedSincePass(id, paths) => {
                self.stale.remove(&id);
                if let Some(paths) = paths {
                    self.stale.insert(id, paths);
                }
                self.annotate_detail();
            }
            Message::Previews(previews) => self.previews = previews,
            Message::ExchangeFiles(files) => self.exchange_files = files,
            Message::Code(id, request, code) => {
                self.code = Some((id, request, code));
                self.relist();
            }
            Message::AsReviewed(id, is_same) => self.changed_since_review = (!is_same).then_some(id),
            Message::Activity(activity) => self.activity = activity,
            Message::Discovered(found) => self.picker.found = Some(found),
            Message::Done(words) => self.finish(words),
            Message::Report(_) => self.finish("Copied the report.".to_owned()),
            Message::Started(id, warnings) => {
                self.dialog = (!warnings.is_empty()).then(|| Dialog::Warning(warnings.join("\n")));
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

    fn update_loops(&mut self, mut list: LoopList) {
        let selected = self.listing_of(Page::Loops).current().and_then(|row| self.all().get(row)).cloned();
        let (had_none, mut worktrees) = (self.all().is_empty(), BTreeSet::new());
        let latest = list.loops.iter().filter(|(_, it)| worktrees.insert(it.status.worktree.as_os_str()));
        let passes = latest.filter(|(_, summary)| summary.status.kind == StatusKind::Clean).take(CHECKED_PASSES);
        self.latest_passes = passes.map(|(store, _)| store.clone()).collect();
        let ticks_until =
            |it: &LoopSummary| if it.status.pid.is_some() { Time::MAX_UTC } else { it.status.started_at + YOUNG };
        self.ticks_until = list.loops.iter().map(|(_, summary)| ticks_until(summary)).max();
        // The sort is stable, so loops of one rank stay latest first.
        list.loops.sort_by_key(|(_, summary)| (!summary.status.kind.needs_user(), summary.has_ended()));
        let kept = selected.and_then(|(old, _)| list.loops.iter().position(|(new, _)| *new == old));
        self.loops = Some(list);
        self.list_loops(kept);
        self.annotate_detail();
        match (self.page, self.opened.clone()) {
            _ if self.only_picks => {}
            (Page::Loops, Some(id)) => self.open(id),
            (_, None) if self.all().is_empty() => self.page = Page::Picker,
            // The picker stood in for an empty list, and a loop has been started elsewhere.
            (Page::Picker, _) if had_none && !self.busy => self.go_to(Page::Loops),
            (_, Some(id)) if self.find(&id).is_none() => self.go_to(Page::Loops),
            _ => {}
        }
    }

    fn update_detail(&mut self, detail: Box<LoopDetail>) {
        if Some(detail.state.id()) != self.current_id() {
            return;
        }
        let before = self.current().map(|detail| detail.status().kind);
        self.detail = Some(detail);
        self.annotate_detail();
        let now = self.current().map(|detail| detail.status().kind);
        match (self.page, self.opened.clone()) {
            (Page::Loops, Some(id)) => return self.open(id),
            (Page::Loops, None) => return,
            _ if now == Some(StatusKind::Escalated) && before != now && self.dialog.is_none() => {
                self.go_to(Page::Escalation);
            }
            _ if !self.tabs().contains(&self.page) => self.go_to(Page::Seats),
            _ if now != before => self.select_waiting_seat(),
            _ => {}
        }
        self.relist();
    }

    /// Adds what a loop's own state does not say: whether it is retired, or its pass stale.
    fn annotate_detail(&mut self) {
        let Some(mut detail) = self.detail.take() else { return };
        let status = &mut detail.summary.status;
        status.set_retired_by(
            &detail.state,
            self.find(&status.id).and_then(|(_, listed)| listed.status.retired_by.clone()),
        );
        status.set_changed_since_pass(self.stale.get(&status.id).cloned());
        self.detail = Some(detail);
    }

    /// Selects the seat that needs the user, so that Enter goes to its pane.
    fn select_waiting_seat(&mut self) {
        if let Some(seat) = self.current().and_then(|detail| detail.seats.iter().position(|seat| seat.needs_you())) {
            self.listings[Page::Seats as usize].select(seat);
        }
    }

    /// A loop that has only just started opens as soon as it has been read.
    pub fn open(&mut self, id: String) {
        (self.page, self.opened, self.filter, self.reading) = (Page::Loops, Some(id), FindingFilter::default(), false);
        self.page = match self.current().map(|detail| detail.status().kind) {
            Some(StatusKind::Escalated) => Page::Escalation,
            Some(StatusKind::Findings) => Page::Findings,
            Some(_) => Page::Seats,
            None => Page::Loops,
        };
        self.scope = Scope::Whole;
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
        let rows = positions(self.all(), |(_, summary)| {
            listing.matches(|| {
                let (status, task) = (&summary.status, summary.task.as_deref().unwrap_or_default());
                let (kind, branch) =
                    (self.kind(status).name(status.phase), status.branch.as_deref().unwrap_or_default());
                format!("{} {kind} {} {branch} {task}", status.id, status.worktree.display())
            })
        });
        self.listings[Page::Loops as usize].replace(rows, kept);
    }

    /// Works out the page's rows. Call this when the rows may have changed, and not for a mere scroll.
    pub fn relist(&mut self) {
        let listing = self.listing();
        let kept = listing.current();
        let rows = match (self.page, self.current().map(|detail| (detail, &detail.state))) {
            (Page::Loops, _) => return self.list_loops(kept),
            (Page::Picker, _) | (_, None) => return,
            (Page::Seats, Some((_, state))) => (0..state.seats().len()).collect(),
            (Page::Findings, Some((detail, _))) => {
                findings(detail, |it| self.filter.admits(it) && listing.matches(|| words_of(it)))
            }
            (Page::Escalation, Some((detail, state))) => findings(detail, |it| it.blocks(state.policy())),
            (Page::Changes, _) => positions(self.changed_files(), |it| listing.matches(|| it.path.clone())),
            (Page::Events, Some((detail, _))) => positions(&detail.events, |it| listing.matches(|| it.message.clone())),
            (Page::Exchanges, Some((_, state))) => positions(state.exchanges(), |it| {
                listing.matches(|| format!("{} {} {}", it.request, state.name(it.seat), it.ask.name()))
            }),
        };
        // The log follows its end, unless the user has moved off it.
        let follows = self.page == Page::Events && listing.is_at_end() && !self.reading;
        let kept = if follows { rows.last().copied() } else { kept };
        // A finding that has just been waived moves down, and the next open one takes its row.
        let has_settled =
            self.page == Page::Findings && self.finding().is_some_and(|it| !it.is_live()) && !self.reading;
        let kept = kept.filter(|_| !has_settled || rows.len() != listing.rows.len());
        self.listing_mut().replace(rows, kept);
    }
}

fn positions<T>(items: impl IntoIterator<Item = T>, wanted: impl Fn(&T) -> bool) -> Vec<usize> {
    items.into_iter().enumerate().filter(|(_, item)| wanted(item)).map(|(position, _)| position).collect()
}

fn findings(detail: &LoopDetail, wanted: impl Fn(&Finding) -> bool) -> Vec<usize> {
    let ledger = detail.state.ledger().iter().as_slice();
    detail.groups.iter().flatten().copied().filter(|&index| wanted(&ledger[index])).collect()
}

fn words_of(finding: &Finding) -> String {
    let place = finding.latest().remark.location.as_deref().unwrap_or_default();
    let said: Vec<_> = history(finding).iter().filter_map(|step| step.words).collect();
    format!("{} {} {} {place} {}", finding.id, finding.severity(), finding.status().name(), said.join(" "))
}
