//! How messages from outside, and moves between pages, change the dashboard's state.

use chrono::TimeDelta;

use super::{App, Dialog, Message, Page};
use crate::model::Time;
use crate::render::report::overview::history;
use crate::render::report::status::StatusKind;
use crate::rules::machine::ledger::Finding;
use crate::store::summary::{LoopList, LoopSummary};
use crate::tui::branches;
use crate::tui::code::{CodeRequest, Scope};
use crate::tui::detail::LoopDetail;
use crate::tui::listing::{FindingFilter, Listing, is_nit};
use crate::tui::review::Cursor;
use crate::tui::task::Task;

const TOAST: TimeDelta = TimeDelta::seconds(5);
/// Up to this age, a loop's age is shown in seconds.
const YOUNG: TimeDelta = TimeDelta::minutes(10);

impl App {
    pub fn update(&mut self, message: Message) -> Option<Task> {
        match message {
            Message::Input(event) => {
                let task = self.handle(event);
                self.settle_cursor();
                return task;
            }
            Message::Loops(list) => self.update_loops(list),
            Message::Detail(detail) => self.update_detail(detail),
            Message::Surveyed(id, surveyed) => {
                self.surveys.insert(id, *surveyed);
                self.annotate_detail();
                if matches!(self.page, Page::Findings | Page::Escalation) {
                    self.relist();
                }
            }
            Message::Previews(previews) => self.previews = previews,
            Message::ExchangeFiles(files) => self.exchange_files = files,
            Message::Code(id, request, code) => {
                let shown = self.changed_file().map(|file| file.path.clone());
                self.code = Some((id, request, code));
                self.relist();
                // Files come and go as the worker edits, and the user stays in theirs.
                let is_shown = |&row: &usize| self.changed_files().get(row).map(|file| &file.path) == shown.as_ref();
                if let Some(position) = shown.as_ref().and_then(|_| self.listing().rows.iter().position(is_shown)) {
                    self.listing_mut().select(position);
                }
                self.settle_cursor();
            }
            Message::AsReviewed(id, is_same) => self.changed_since_review = (!is_same).then_some(id),
            Message::Activity(activity) => self.activity = activity,
            Message::Discovered(found) => self.picker.found = Some(found),
            Message::Done(words) => self.finish(words),
            Message::Added(id, words) => {
                self.finish(words);
                self.holder = Some(id);
                self.turn_to_holder();
            }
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
        (self.busy, self.submitted, self.toast) = (false, None, Some((words, self.now + TOAST)));
    }

    /// Both loops show the same change of the branch, so the user keeps their place in it.
    fn turn_to_holder(&mut self) {
        let Some(branch) = self.holder.as_ref().and_then(|id| self.branch_of(id)) else { return };
        let (Some(id), Some(left)) = (self.holder.take(), self.opened.clone()) else { return };
        if id == left || !self.scope.is_live() {
            return;
        }
        if let Some((read_for, CodeRequest::Change(..), _)) = &mut self.code {
            read_for.clone_from(&id);
        }
        if let Some(surveyed) = self.surveys.get(&left).cloned() {
            self.surveys.entry(id.clone()).or_insert(surveyed);
        }
        (self.opened, self.opened_branch) = (Some(id), Some(branch));
        for page in [Page::Seats, Page::Findings, Page::Events, Page::Exchanges, Page::Escalation] {
            self.listings[page as usize] = Listing::default();
        }
    }

    fn update_loops(&mut self, list: LoopList) {
        let selected = self.listing_of(Page::Branches).current().and_then(|row| self.branches.get(row));
        let (selected, had_none) = (selected.map(|it| self.lead(it).status.id.clone()), self.all().is_empty());
        let ticks_until =
            |it: &LoopSummary| if it.status.pid.is_some() { Time::MAX_UTC } else { it.status.started_at + YOUNG };
        self.ticks_until = list.loops.iter().map(|(_, summary)| ticks_until(summary)).max();
        (self.branches, self.loops) = (branches::gather(&list), Some(list));
        self.turn_to_holder();
        self.opened_branch = self.opened.as_ref().and_then(|id| self.branch_of(id));
        self.list_branches(selected.and_then(|id| self.branch_of(&id)));
        if self.page == Page::Loops {
            self.relist();
        }
        self.annotate_detail();
        match (self.page, self.opened.clone()) {
            _ if self.only_picks => {}
            (Page::Branches, Some(id)) => self.open(id),
            (_, None) if self.all().is_empty() => self.page = Page::Picker,
            // The picker stood in for an empty list, and a loop has been started elsewhere.
            (Page::Picker, _) if had_none && !self.busy => self.go_to(Page::Branches),
            (_, Some(id)) if self.find(&id).is_none() => self.go_to(Page::Branches),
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
            (Page::Branches, Some(id)) => return self.open(id),
            (Page::Branches, None) => return,
            _ if now == Some(StatusKind::Escalated) && before != now && self.dialog.is_none() => {
                self.go_to(Page::Escalation);
                self.select_at_issue();
            }
            _ if !self.tabs().contains(&self.page) => self.go_to(Page::Seats),
            _ if now != before => self.select_waiting_seat(),
            _ => {}
        }
        self.relist();
    }

    /// Adds what a loop's own state does not say: whether it is retired, its pass stale, and what else is open.
    fn annotate_detail(&mut self) {
        let Some(mut detail) = self.detail.take() else { return };
        let missing = self.survey(detail.state.id()).map_or(&[][..], |survey| &survey.missing);
        if !detail.has_taken_up(missing) {
            *detail = detail.taking_up(missing);
        }
        let status = &mut detail.summary.status;
        status.set_retired_by(
            &detail.state,
            self.find(&status.id).and_then(|(_, listed)| listed.status.retired_by.clone()),
        );
        status.set_check(self.survey(&status.id).and_then(|survey| survey.subject.clone()));
        self.detail = Some(detail);
    }

    /// Selects the seat that needs the user, so that Enter goes to its pane.
    fn select_waiting_seat(&mut self) {
        if let Some(seat) = self.current().and_then(|detail| detail.seats.iter().position(|seat| seat.needs_you())) {
            self.listings[Page::Seats as usize].select(seat);
        }
    }

    /// Selects the finding that the loop has escalated over, so that a key decides on that one.
    fn select_at_issue(&mut self) {
        let Some(state) = self.current().filter(|_| self.page == Page::Escalation).map(|it| &it.state) else { return };
        let ids = state.at_issue();
        let rows = positions(state.ledger().iter(), |it| ids.contains(&it.id) && it.blocks(state.policy()));
        let first = |app: &Self| app.listing().rows.iter().position(|row| rows.contains(row));
        if !rows.is_empty() && first(self).is_none() {
            self.shows_nits = true;
            self.relist();
        }
        if let Some(position) = first(self) {
            self.listing_mut().select(position);
        }
    }

    /// A loop that has only just started opens as soon as it has been read.
    pub fn open(&mut self, id: String) {
        self.opened_branch = self.branch_of(&id);
        let is_past =
            self.branch().is_some_and(|branch| self.opened_branch.is_some() && self.lead(branch).status.id != id);
        (self.page, self.opened, self.filter, self.reading) =
            (Page::Branches, Some(id), FindingFilter::default(), false);
        self.page = match self.current().map(|detail| detail.status().kind) {
            Some(StatusKind::Escalated) => Page::Escalation,
            Some(StatusKind::Findings | StatusKind::Settled) => Page::Findings,
            Some(_) => Page::Seats,
            None => Page::Branches,
        };
        let scopes = self.current().map(|detail| Scope::all(&detail.state)).unwrap_or_default();
        let own = scopes.iter().find(|scope| is_past && !scope.is_live());
        (self.scope, self.cursor) = (own.or(scopes.first()).copied().unwrap_or_default(), Cursor::default());
        self.listings[Page::Seats as usize..].fill_with(Listing::default);
        self.relist();
        self.select_waiting_seat();
        self.select_at_issue();
    }

    pub fn go_to(&mut self, page: Page) {
        if matches!(page, Page::Branches | Page::Picker) {
            (self.opened, self.opened_branch) = (None, None);
        }
        (self.page, self.reading) = (page, false);
        self.relist();
    }

    fn list_branches(&mut self, kept: Option<usize>) {
        let listing = self.listing_of(Page::Branches);
        let rows = positions(&self.branches, |branch| {
            let loops = || branch.loops.iter().map(|&index| self.words_of_loop(index)).collect::<String>();
            listing
                .matches(|| format!("{} {} {}", branch.project, self.branch_name(&self.lead(branch).status), loops()))
        });
        self.listings[Page::Branches as usize].replace(rows, kept);
    }

    fn words_of_loop(&self, index: usize) -> String {
        let summary = &self.all()[index].1;
        let (status, task) = (&summary.status, summary.task.as_deref().unwrap_or_default());
        let kind = self.kind(status).map_or("passed", |kind| kind.name(status.phase));
        let branch = status.target.as_deref().or(status.branch.as_deref()).unwrap_or_default();
        format!("{} {kind} {} {branch} {task} ", status.id, status.worktree.display())
    }

    /// Works out the page's rows. Call this when the rows may have changed, and not for a mere scroll.
    pub fn relist(&mut self) {
        let listing = self.listing();
        let kept = listing.current();
        let folds = !self.shows_nits && self.foldable_nits() > 0;
        let is_unfolded = |finding: &Finding| !(folds && finding.is_live() && is_nit(finding));
        let rows = match (self.page, self.current().map(|detail| (detail, &detail.state))) {
            (Page::Branches, _) => return self.list_branches(kept),
            (Page::Picker, _) | (_, None) => return,
            (Page::Seats, Some((_, state))) => (0..state.seats().len()).collect(),
            (Page::Findings, Some((detail, _))) => {
                findings(detail, |it| is_unfolded(it) && self.filter.admits(it) && listing.matches(|| words_of(it)))
            }
            (Page::Escalation, _) if !self.unconfirmed_answers().is_empty() => Vec::new(),
            (Page::Escalation, Some((detail, state))) => {
                findings(detail, |it| is_unfolded(it) && it.blocks(state.policy()))
            }
            (Page::Changes, _) => {
                let query = listing.query.to_lowercase();
                positions(self.changed_files(), |file| file.words.contains(&query))
            }
            (Page::Loops, _) => {
                let loops = self.branch().into_iter().flat_map(|branch| branch.loops.iter().copied());
                loops.filter(|&index| listing.matches(|| self.words_of_loop(index))).collect()
            }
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
