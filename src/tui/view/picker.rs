//! The set-up of a new loop, above the panes that were found.

use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::canvas::{Canvas, inset, room_in, span, take_top};
use super::seats;
use crate::model::id::PaneId;
use crate::model::text::{count, list};
use crate::tui::discovery::FoundPane;
use crate::tui::picker::{Choice, PickerField, ReviewerOption};
use crate::tui::text::{cell, flat, wrap};

const NO_AGENT: &str = "No free agent was found. Start Claude Code, Codex or another in a tmux pane, inside a git \
                        worktree, and it will appear here.\n\n`loop demo` shows a whole loop with no account.";

pub fn draw(canvas: &mut Canvas<'_>, mut area: Rect) {
    let (picker, theme) = (&canvas.app.picker, canvas.theme);
    match (picker.choice(), &picker.found) {
        (Some(choice), _) => form(canvas, &mut area, &choice),
        (None, None) => return canvas.line(inset(area), span("Looking for agents…", theme.muted)),
        (None, Some(found)) => {
            let elsewhere = picker.within.as_ref().map(|root| {
                let advice = "Start one in a tmux pane there, and it will appear here. `loop review` needs none.";
                format!("No free agent works in {}. {advice}", root.display())
            });
            let words = found.error.as_deref().or(elsewhere.as_deref()).unwrap_or(NO_AGENT);
            let lines: Vec<_> = wrap(words, room_in(area), theme.text).collect();
            let inner = canvas.section(take_top(&mut area, lines.len() + 2), "No worker yet");
            canvas.lines(inner, lines);
        }
    }
    if !picker.panes().is_empty() && area.height > 2 {
        panes(canvas, &mut area);
    }
    if area.height >= 6 {
        involved(canvas, area);
    }
}

/// An id says little, and a reset cannot be undone, so the user sees what is in each pane.
fn involved(canvas: &mut Canvas<'_>, area: Rect) {
    let (panes, theme) = (canvas.app.picker.involved(), canvas.theme);
    let places = Layout::horizontal(vec![Constraint::Fill(1); panes.len()]).split(area);
    for (index, (pane, &place)) in panes.iter().zip(places.iter()).enumerate() {
        let part = if index == 0 { span("worker", theme.accent) } else { span("! will be reset", theme.warn) };
        let title = span(format!("{} in {}", flat(&pane.program), pane.id), theme.strong);
        let inner = canvas.panel(place, theme.border, vec![title], vec![part]);
        seats::preview(canvas, inner, &pane.identity);
    }
}

fn form(canvas: &mut Canvas<'_>, area: &mut Rect, choice: &Choice) {
    let (app, theme, roomy) = (canvas.app, canvas.theme, area.height >= 20);
    let resets = match app.picker.resets().as_slice() {
        [] => (
            format!("✓ No pane of yours is reset. The worker in {} keeps its conversation.", choice.worker),
            theme.good,
        ),
        panes => {
            let words = format!("! {} will be reset before each review, and the conversation there lost.", list(panes));
            (words, theme.warn.bold())
        }
    };
    let resets: Vec<_> = wrap(&resets.0, room_in(*area), resets.1).collect();
    let place = take_top(area, PickerField::ALL.len() + resets.len() + if roomy { 5 } else { 2 });
    let mut inner = canvas.panel(place, theme.accent, vec![span("Set-up", theme.strong)], Vec::new());
    for (position, field) in PickerField::ALL.into_iter().enumerate() {
        let (name, answer) = (wording(field).0, answer(canvas, field, choice));
        let (before, after) = match field == app.field() {
            _ if app.picker.is_settled(field) => ("  ", "  (from your settings)"),
            true => ("‹ ", " ›"),
            false => ("  ", ""),
        };
        let line = vec![cell(name, 15, theme.muted), span(before, theme.accent), answer, span(after, theme.accent)];
        let row = take_top(&mut inner, 1);
        canvas.line(row, line);
        canvas.row(row, position);
    }
    if roomy {
        let help = span(wording(app.field()).1, theme.muted.italic());
        canvas.lines(take_top(&mut inner, 3), [Line::default(), help.into()]);
    }
    canvas.lines(inner, resets);
}

fn wording(field: PickerField) -> (&'static str, &'static str) {
    match field {
        PickerField::Worker => ("Worker", "The agent whose work is reviewed, and who fixes what is found."),
        PickerField::Reviewer => ("Reviewer", "It must pass the work. A new pane is closed again at the end."),
        PickerField::SecondReviewer => {
            ("Second reviewer", "Another runner, for other blind spots. If it fails, it is skipped.")
        }
        PickerField::Cycles => ("Cycles", "If findings still block after this many reviews, you decide."),
        PickerField::Evidence => ("Evidence", "Whether reviewers judge screenshots and other proof of the change."),
        PickerField::Commands => ("Reviewers may", "Running tests is the worker's job, unless you allow it here."),
    }
}

fn answer(canvas: &Canvas<'_>, field: PickerField, choice: &Choice) -> Span<'static> {
    let picker = &canvas.app.picker;
    let agent_in = |id: PaneId| {
        let pane = picker.panes().iter().find(|pane| pane.id == id);
        pane.map_or(id.to_string(), |pane| format!("{} in {id}, {}", pane.program, project(pane)))
    };
    let words = match field {
        PickerField::Worker => agent_in(choice.worker),
        PickerField::Reviewer | PickerField::SecondReviewer => match picker.reviewer(field) {
            ReviewerOption::Nobody => "none".to_owned(),
            ReviewerOption::Configured(seats) => format!("as configured ({})", count(seats.len(), "seat")),
            ReviewerOption::New(runner) => format!("{runner} in a new pane"),
            ReviewerOption::Pane(id) => agent_in(id),
        },
        PickerField::Cycles => format!("up to {}", choice.max_cycles),
        PickerField::Evidence => if choice.evidence { "in scope" } else { "out of scope" }.to_owned(),
        PickerField::Commands => if choice.allow_commands { "run commands" } else { "only inspect" }.to_owned(),
    };
    span(flat(&words), canvas.theme.strong)
}

/// The pane's worktree and branch: `api (retry)`.
fn project(pane: &FoundPane) -> String {
    let Some(worktree) = &pane.worktree else { return String::new() };
    let folder = worktree.root.file_name().unwrap_or_default().to_string_lossy();
    worktree.branch.as_ref().map_or(folder.to_string(), |branch| format!("{folder} ({branch})"))
}

fn panes(canvas: &mut Canvas<'_>, area: &mut Rect) {
    let (picker, theme, roomy) = (&canvas.app.picker, canvas.theme, area.width >= 100);
    let (worker, resets) = (picker.worker().map(|pane| pane.id), picker.resets());
    let mut panes: Vec<_> = picker.panes().iter().collect();
    panes.sort_by_key(|pane| pane.worktree.is_none());
    let widest = panes.iter().map(|pane| Line::from(project(pane)).width()).max().unwrap_or(0);
    let project_width = widest.min(room_in(*area).saturating_sub(if roomy { 57 } else { 43 }).max(12));
    let rows = panes.iter().map(|pane| {
        let part = match &pane.serves {
            Some(id) => span(format!("in loop {}", id.rsplit('-').next().unwrap_or_default()), theme.muted),
            None if Some(pane.id) == worker => span("worker", theme.accent),
            None if resets.contains(&pane.id.to_string()) => span("! will be reset", theme.warn),
            None => Span::default(),
        };
        let tone = |style| if pane.worktree.is_some() { style } else { theme.muted };
        let mut line = Line::from(cell(pane.id, 4, tone(theme.strong)));
        if roomy {
            line.push_span(cell(&pane.position, 12, theme.muted));
        }
        line.extend([cell(&pane.program, 8, tone(theme.text)), cell(pane.state, 8, theme.muted)]);
        line.extend([cell(project(pane), project_width, theme.text), part]);
        line
    });
    let remark = vec![span(count(panes.len(), "pane"), theme.muted)];
    let place = take_top(area, panes.len() + 2);
    let inner = canvas.panel(place, theme.border, vec![span("Panes", theme.strong)], remark);
    canvas.lines(inner, rows);
}
