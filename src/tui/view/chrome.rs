//! What surrounds every screen: where you are, whether you are needed, and the keys that apply.

use crate::model::coverage;
use crate::render::report::cost::rounded;
use crossterm::event::KeyCode;
use ratatui::layout::Rect;
use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};

use super::canvas::{Canvas, inset, span, take_bottom, take_left, take_top};
use crate::model::text::count;
use crate::render::report::status::StatusKind;
use crate::tui::app::{Dialog, InputKind, MouseTarget, Page};
use crate::tui::detail::LoopDetail;
use crate::tui::keys::{Action, Binding};
use crate::tui::text::{elapsed, fit, flat, opening};

const ALWAYS: [Binding; 2] = [
    Binding { key: KeyCode::Char('?'), label: "help", action: Action::Help },
    Binding { key: KeyCode::Char('q'), label: "quit", action: Action::Quit },
];

/// Returns the room that is left for the screen.
pub fn draw(canvas: &mut Canvas<'_>, mut area: Rect) -> Rect {
    let (app, theme) = (canvas.app, canvas.theme);
    footer(canvas, inset(take_bottom(&mut area, 1)));
    let top = inset(take_top(&mut area, 1));
    let mut title = vec![span(" loop ", theme.accent.reversed().bold()), " ".into()];
    match app.current().filter(|_| app.page != Page::Branches) {
        Some(detail) => {
            loop_header(canvas, top, title, detail);
            tabs(canvas, inset(take_top(&mut area, 1)), detail);
        }
        None => {
            title.push(span(if app.page == Page::Picker { "New loop" } else { "All branches" }, theme.strong));
            title.extend(counts(canvas));
            canvas.line(top, title);
        }
    }
    if area.height >= 28 {
        take_top(&mut area, 1);
    }
    area
}

fn counts(canvas: &Canvas<'_>) -> Vec<Span<'static>> {
    let (app, theme) = (canvas.app, canvas.theme);
    let kinds =
        app.branches.iter().filter(|_| app.page == Page::Branches).filter_map(|it| app.kind(&app.lead(it).status));
    let number = |wanted: fn(StatusKind) -> bool| kinds.clone().filter(|&kind| wanted(kind)).count();
    let waiting = number(StatusKind::needs_user);
    let groups = [
        (waiting, "!", if waiting == 1 { "needs you" } else { "need you" }, theme.warn.bold()),
        (number(|it| it == StatusKind::Running), "●", "running", theme.accent),
        (number(|it| it == StatusKind::Clean), "✓", "clean", theme.good),
    ];
    let shown = groups.into_iter().filter(|(number, ..)| *number > 0);
    shown.map(|(number, sign, words, style)| span(format!("   {sign} {number} {words}"), style)).collect()
}

fn loop_header(canvas: &mut Canvas<'_>, area: Rect, mut title: Vec<Span<'static>>, detail: &LoopDetail) {
    let (state, status, theme) = (&detail.state, detail.status(), canvas.theme);
    let is_known = status.kind != StatusKind::Clean || status.check.is_some();
    let (kind, style) = super::loops::state(theme, status, is_known.then_some(status.kind));
    let kind = span(kind, style.bold());
    // The names share what the badge, the id and the kind leave.
    let room = usize::from(area.width).saturating_sub(kind.width() + 15);
    let branch = status.branch.as_deref().map(|branch| fit(flat(branch).into(), room * 2 / 3));
    let project = fit(status.project().into(), room - branch.as_ref().map_or(0, Line::width).min(room));
    title.push(span(project, theme.strong));
    if let Some(branch) = branch {
        title.push(span(format!(" {branch}"), theme.accent));
    }
    title.extend([span(format!(" {}  ", status.short_id()), theme.muted), kind]);
    let (title, blocking) = (Line::from(title), status.blocking_findings_open);
    let facts = [
        span(status.cycles().map(|cycles| format!("cycle {cycles}")).unwrap_or_default(), theme.text),
        span(format!("  {blocking} blocking"), if blocking > 0 { theme.bad } else { theme.muted }),
        span(format!("  {}", elapsed(state.stopwatch().read(canvas.app.now))), theme.muted),
        span(format!("  {} tokens", rounded(state.tokens())), theme.muted),
    ];
    let room = usize::from(area.width).saturating_sub(title.width() + 2);
    let fitting = (1..=facts.len()).map(|kept| Line::from(facts[..kept].to_vec())).rfind(|line| line.width() <= room);
    canvas.right(area, 0, fitting.unwrap_or_default());
    canvas.line(area, title);
}

fn tabs(canvas: &mut Canvas<'_>, mut area: Rect, detail: &LoopDetail) {
    let (theme, roomy) = (canvas.theme, area.width >= 96);
    let gap = if area.width >= 64 { " " } else { "" };
    for (index, &page) in canvas.app.tabs().iter().enumerate() {
        let (name, style) = match page {
            Page::Findings if roomy => (format!("Findings ({})", detail.state.ledger().iter().len()), theme.muted),
            Page::Escalation => (format!("{page:?}"), theme.bad),
            _ => (format!("{page:?}"), theme.muted),
        };
        let name = if roomy { format!("{} {name}", index + 1) } else { name };
        let tab = match page == canvas.app.page {
            true => span(format!("[{name}]"), theme.accent.bold()),
            false => span(format!(" {name}{gap}"), style),
        };
        let place = take_left(&mut area, tab.width() + usize::from(roomy));
        canvas.line(place, tab);
        canvas.targets.push((place, MouseTarget::Button(Action::Show(page))));
    }
    take_left(&mut area, 2);
    let task = span(flat(detail.state.task().unwrap_or_default()), theme.muted.italic());
    if task.width() <= area.width.into() {
        canvas.right(area, 0, task);
    } else if area.width >= 24 {
        canvas.line(area, task);
    }
}

/// Says what the loop wants of the user and what its reviewers were not shown, in rows taken off the top of the area.
pub fn banner(canvas: &mut Canvas<'_>, area: &mut Rect, detail: &LoopDetail) {
    let (status, outdated) = (detail.status(), detail.status().outdated());
    let words = match status.kind {
        StatusKind::Paused => Some("Paused: nothing new is sent until you resume."),
        _ => outdated.as_deref().or(status.needs_you.as_deref()).or(detail.stop_reason.as_deref()),
    };
    if let Some(words) = words {
        notice(canvas, area, status.kind.sign(), words, canvas.theme.status(status.kind).bold());
    }
    unshown_files(canvas, area, detail);
}

/// Names the changed files that the reviewers were not shown in full, if there are any.
pub fn unshown_files(canvas: &mut Canvas<'_>, area: &mut Rect, detail: &LoopDetail) {
    let sentences = coverage::sentences(detail.state.unshown());
    if !sentences.is_empty() {
        notice(canvas, area, "!", &sentences.join(" "), canvas.theme.warn);
    }
}

fn notice(canvas: &mut Canvas<'_>, area: &mut Rect, sign: &str, words: &str, style: Style) {
    let roomy = area.height >= 24;
    let lines = opening(words, area.width.saturating_sub(6).into(), if roomy { 3 } else { 2 }, style);
    let mut place = inset(take_top(area, lines.len() + usize::from(roomy)));
    canvas.line(take_left(&mut place, 3), span(format!(" {sign} "), style.reversed()));
    take_left(&mut place, 1);
    canvas.lines(place, lines);
}

fn footer(canvas: &mut Canvas<'_>, mut area: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    let hints: &[(&str, &str)] = match &app.dialog {
        None => &[],
        Some(Dialog::Help) => &[("↑↓", "scroll"), ("esc", "close")],
        Some(Dialog::Refusal(_) | Dialog::Warning(_)) => &[("esc", "close")],
        Some(Dialog::Stop(_)) => &[("y", "stop it"), ("esc", "leave it")],
        Some(Dialog::Input(InputKind::Filter, _)) => return,
        Some(Dialog::Input(InputKind::Finding { .. }, _)) => {
            &[("enter", "add"), ("tab", "severity"), ("esc", "cancel")]
        }
        Some(Dialog::Input(..)) => &[("enter", "confirm"), ("esc", "cancel")],
    };
    if app.dialog.is_some() {
        let spans = hints.iter().flat_map(|(key, label)| hint(key, label, theme.accent.bold(), theme.muted));
        return canvas.line(area, Line::from_iter(spans));
    }
    let event = match app.toast() {
        _ if app.busy => Some(span("Working…", theme.accent)),
        Some(words) => Some(span(format!("✓ {words}"), theme.good.bold())),
        None if app.page == Page::Branches => unreadable(canvas),
        None => None,
    };
    if let Some(event) = event {
        canvas.line(take_left(&mut area, event.width() + 3), event);
    }
    let width = |binding: &Binding| key_name(binding.key).chars().count() + binding.label.len() + 3;
    let mut room = usize::from(area.width + 2).saturating_sub(ALWAYS.iter().map(width).sum());
    let bindings: Vec<_> = app.bindings().into_iter().filter(|binding| !binding.label.is_empty()).collect();
    let fitting = bindings.iter().take_while(|it| room.checked_sub(width(it)).map(|left| room = left).is_some());
    for binding in fitting.chain(&ALWAYS) {
        button(canvas, &mut area, binding, theme.accent.bold(), theme.muted);
    }
}

fn unreadable(canvas: &Canvas<'_>) -> Option<Span<'static>> {
    let errors = canvas.app.loops.as_ref().map(|list| list.errors.len()).filter(|&errors| errors > 0)?;
    Some(span(format!("! {} unreadable: see `loop list --all`", count(errors, "loop")), canvas.theme.warn))
}

/// A key and its label, at the left of the area if they fit. A click does what the key does.
pub fn button(canvas: &mut Canvas<'_>, area: &mut Rect, binding: &Binding, key: Style, label: Style) {
    let name = key_name(binding.key);
    let name = if key.add_modifier.contains(Modifier::REVERSED) { format!(" {name} ") } else { name };
    let line = Line::from(vec![span(name, key), span(format!(" {}", binding.label), label)]);
    if line.width() <= area.width.into() {
        let place = take_left(area, line.width());
        take_left(area, 2);
        canvas.line(place, line);
        canvas.targets.push((place, MouseTarget::Button(binding.action)));
    }
}

fn hint(key: &str, label: &str, key_style: Style, label_style: Style) -> [Span<'static>; 2] {
    [span(key, key_style), span(format!(" {label}  "), label_style)]
}

fn key_name(key: KeyCode) -> String {
    match key {
        // On macOS, crossterm would name this key Return.
        KeyCode::Enter => "enter".to_owned(),
        KeyCode::Right => "←→".to_owned(),
        KeyCode::Char(' ') => "space".to_owned(),
        KeyCode::Char(']') => "[]".to_owned(),
        KeyCode::Char('}') => "{}".to_owned(),
        KeyCode::Char('n') => "nN".to_owned(),
        KeyCode::Char(letter) => letter.to_string(),
        other => other.to_string().to_lowercase(),
    }
}
