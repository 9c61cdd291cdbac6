//! `loop report` as Markdown: what a reader needs on one screen, and below it the loop's history.

use serde::Serialize;

use super::overview::Overview;
use super::{markdown, public};
use crate::model::id::{FindingId, SeatId};
use crate::model::reply::Disposition;
use crate::model::review::Severity;
use crate::model::seat::{Role, Seat};
use crate::model::source::Source;
use crate::model::text::excerpt;
use crate::model::wording::Audience;
use crate::render::check;
use crate::rules::machine::Loop;
use crate::rules::machine::ledger::{Finding, FindingStatus};

/// The characters of a finding that a list shows.
const BRIEF: usize = 160;

/// How much of a loop a summary shows.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SummaryLayout<'a> {
    pub history: HistoryView,
    /// How many findings are listed. The others are counted.
    pub listed: usize,
    /// How many characters of an open finding are shown.
    pub characters: usize,
    /// The findings that have a comment of their own, and so are only named.
    pub commented: &'a [FindingId],
    /// The reader is at this machine, and can run commands and open the loop's files.
    pub is_local: bool,
}

/// What becomes of the history below the summary.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum HistoryView {
    Omitted,
    /// In `<details>`.
    Folded,
    Shown,
}

impl SummaryLayout<'_> {
    /// For a pipe, whose other end may be a pull request.
    pub const FOLDED: Self =
        Self { history: HistoryView::Folded, listed: 8, characters: BRIEF, commented: &[], is_local: true };
    /// For a terminal, which cannot fold.
    pub const SCREEN: Self = Self { history: HistoryView::Omitted, listed: 5, ..Self::FOLDED };
    pub const FULL: Self = Self { history: HistoryView::Shown, listed: usize::MAX, ..Self::FOLDED };
}

/// The variables of `summary.md`: the overview's fields, and the fields below.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary<'a> {
    #[serde(flatten)]
    overview: &'a Overview<'a>,
    layout: SummaryLayout<'a>,
    headline: &'static str,
    /// Why the loop's pass no longer makes its branch clean.
    staleness: Option<String>,
    /// `layout.listed`, as a number that a template can count with.
    most_listed: usize,
    sentences: Vec<String>,
    worker_agent: Option<String>,
    reviewer_agents: Vec<String>,
    /// No reviewer has been asked about these files.
    is_unreviewed: bool,
    /// The start of the worker's validation, and the commands that failed with their exit statuses.
    claim: Option<String>,
    failures: Vec<(String, i64)>,
    cost_line: String,
    cost_table: Vec<Vec<String>>,
    sections: Vec<FindingSection>,
    /// The optional reviewers that were left out, by cycle.
    skips: Vec<(u32, String)>,
}

#[derive(Serialize)]
struct FindingSection {
    title: &'static str,
    count: usize,
    items: Vec<FindingLine>,
    /// How many findings are neither listed nor folded.
    unlisted: usize,
    /// The nits that are folded below graver findings, and the lines of the first of them.
    nits: Vec<FindingId>,
    folded: Vec<FindingLine>,
}

#[derive(Serialize)]
struct FindingLine {
    id: FindingId,
    severity: Severity,
    location: Option<String>,
    /// In Markdown.
    from: String,
    mark: Option<&'static str>,
    text: String,
    /// Who replied and what: the worker's answer, or the reason for the waiver.
    reply: Option<(String, String)>,
}

impl Overview<'_> {
    pub fn summary(&self, layout: SummaryLayout<'_>) -> anyhow::Result<String> {
        let state = self.state;
        let reviewer = |seat: &Seat| {
            let role = if seat.role == Role::Optional { ", optional" } else { "" };
            format!("{} ({}{role})", seat.id, public::agent(state, seat))
        };
        let (public, mut skips) = (public::Public(state), Vec::new());
        for cycle in state.cycles() {
            for (seat, failure) in cycle.rounds.iter().flat_map(|round| &round.skipped) {
                skips.push((
                    cycle.number,
                    format!("{} {}", public.seat_name(*seat), public.quote(&failure.to_string())),
                ));
            }
        }
        let summary = Summary {
            overview: self,
            layout,
            headline: if state.ended_with_findings() { "findings" } else { state.status() },
            staleness: self.check.as_ref().map(|it| check::staleness(it.result, &it.changed, &it.findings)),
            most_listed: layout.listed.min(1000),
            sentences: state.outcome_sentences(&public).iter().map(|it| excerpt(it, 600)).collect(),
            worker_agent: state.seat(SeatId::WORKER).map(|seat| public::agent(state, seat)),
            reviewer_agents: state.reviewers().map(reviewer).collect(),
            is_unreviewed: state.is_list() || state.is_held_by_check(),
            claim: state.report_for(u32::MAX).and_then(|it| it.validation.as_deref()).map(|it| excerpt(it, BRIEF)),
            failures: self.failed_commands.iter().map(|it| (public.quote(it.line), it.exit)).collect(),
            cost_line: self.cost.line(),
            cost_table: self.cost.table(),
            sections: sections(state, layout),
            skips,
        };
        let mut values = serde_json::to_value(summary)?;
        public::make_relative(state, &mut values);
        markdown("summary.md", &values)
    }
}

fn sections(state: &Loop, layout: SummaryLayout<'_>) -> Vec<FindingSection> {
    let with = |status| state.ledger().iter().filter(|finding| finding.status() == status).collect::<Vec<_>>();
    let groups = [
        ("Open", public::open_findings(state)),
        ("Waived", with(FindingStatus::Waived)),
        ("Closed", with(FindingStatus::Closed)),
    ];
    let mut room = layout.listed;
    let section = |(title, findings): (_, Vec<&Finding>)| {
        let count = findings.len();
        let is_grave = |finding: &Finding| finding.is_live() && !finding.severity().is_nit();
        // A grave finding that does not block must not hide the nits that do.
        let folds = layout.history != HistoryView::Shown && findings.first().is_some_and(|first| is_grave(first));
        let (nits, others): (Vec<_>, Vec<_>) = findings.into_iter().partition(|finding| folds && !is_grave(finding));
        let lines = |findings: &[&Finding], most| -> Vec<_> {
            findings.iter().take(most).map(|finding| line(state, finding, layout)).collect()
        };
        let (items, folded) = (lines(&others, room), lines(&nits, layout.listed));
        room -= items.len();
        let (unlisted, nits) = (others.len() - items.len(), nits.iter().map(|nit| nit.id).collect());
        FindingSection { title, count, items, unlisted, nits, folded }
    };
    groups.into_iter().filter(|(_, findings)| !findings.is_empty()).map(section).collect()
}

fn line(state: &Loop, finding: &Finding, layout: SummaryLayout<'_>) -> FindingLine {
    let (said, is_commented) = (finding.latest(), layout.commented.contains(&finding.id));
    let characters = match finding.status() {
        FindingStatus::Closed => BRIEF / 2,
        _ if finding.is_live() && !is_commented => layout.characters,
        _ => BRIEF,
    };
    let cut = |text: &str, limit| excerpt(&public::relative(state, text), limit);
    let mark = match (finding.status(), finding.response()) {
        (FindingStatus::Closed, _) if matches!(finding.source, Source::Check(_)) => Some("passes now"),
        (FindingStatus::Closed, Some((Disposition::Fixed, _))) => Some("fixed"),
        (FindingStatus::Closed, Some((Disposition::Disputed, _))) => Some("dropped after a dispute"),
        (FindingStatus::Closed, _) => Some("not raised again"),
        (FindingStatus::Waived, _) => None,
        _ if !finding.blocks(state.policy()) => Some("not blocking"),
        _ => None,
    };
    let answer = finding.response().filter(|_| finding.is_live());
    let answer =
        answer.and_then(|(disposition, reason)| Some((format!("The worker, {}", disposition.name()), reason?)));
    let reply = finding.waiver().map(|reason| ("Waived".to_owned(), reason)).or(answer);
    FindingLine {
        id: finding.id,
        severity: finding.severity(),
        location: said.remark.location.as_deref().map(|written| cut(written, BRIEF)),
        from: public::byline(finding),
        mark,
        text: cut(&finding.own_words(), characters),
        reply: reply.map(|(who, words)| (who, cut(words, characters))),
    }
}
