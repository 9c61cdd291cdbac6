//! What surrounds every screen: where you are, whether you are needed, and the keys that apply.

use crossterm::event::KeyCode;
use ratatui::layout::Rect;
use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};

use super::canvas::{Canvas, inset, span, take_bottom, take_left, take_top};
use crate::model::text::count;
use crate::tui::app::{Dialog, Page, Purpose, Target};
use crate::tui::keys::{Action, Binding};
use crate::tui::text::{amount, elapsed, flat, opening};
use crate::tui::world::{Standing, Watched};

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
    match app.watched().filter(|_| app.page != Page::Loops) {
        Some(watched) => {
            loop_header(canvas, top, title, watched);
            tabs(canvas, inset(take_top(&mut area, 1)), watched);
        }
        None => {
            title.push(span(if app.page == Page::Picker { "New loop" } else { "All loops" }, theme.strong));
            title.extend(census(canvas));
            canvas.line(top, title);
        }
    }
    if area.height >= 28 {
        take_top(&mut area, 1);
    }
    area
}

fn census(canvas: &Canvas<'_>) -> Vec<Span<'static>> {
    let (all, theme) = (if canvas.app.page == Page::Loops { canvas.app.all() } else { &[] }, canvas.theme);
    let number = |wanted: fn(Standing) -> bool| all.iter().filter(|it| wanted(it.standing)).count();
    let needy = number(Standing::needs_person);
    let groups = [
        (needy, "!", if needy == 1 { "needs you" } else { "need you" }, theme.warn.bold()),
        (number(|it| it == Standing::Running), "●", "running", theme.accent),
        (number(|it| it == Standing::Clean), "✓", "clean", theme.good),
    ];
    let shown = groups.into_iter().filter(|(number, ..)| *number > 0);
    shown.map(|(number, sign, words, style)| span(format!("   {sign} {number} {words}"), style)).collect()
}

fn loop_header(canvas: &mut Canvas<'_>, area: Rect, mut title: Vec<Span<'static>>, watched: &Watched) {
    let (state, theme) = (&watched.state, canvas.theme);
    title.extend([
        span(watched.project(), theme.strong),
        span(format!(" {}  ", watched.short_id()), theme.muted),
        span(format!("{} {}", watched.standing.sign(), watched.headline), theme.standing(watched.standing).bold()),
    ]);
    let title = Line::from(title);
    let facts = [
        span(format!("cycle {}/{}", state.cycle(), state.policy.max_cycles), theme.text),
        span(format!("  {} blocking", watched.blocking), if watched.blocking > 0 { theme.bad } else { theme.muted }),
        span(format!("  {}", elapsed(state.stopwatch.read(canvas.app.now))), theme.muted),
        span(format!("  {} tokens", amount(state.tokens())), theme.muted),
    ];
    let room = usize::from(area.width).saturating_sub(title.width() + 2);
    let fitting = (1..=facts.len()).map(|kept| Line::from(facts[..kept].to_vec())).rfind(|line| line.width() <= room);
    canvas.right(area, 0, fitting.unwrap_or_default());
    canvas.line(area, title);
}

fn tabs(canvas: &mut Canvas<'_>, mut area: Rect, watched: &Watched) {
    let (theme, roomy) = (canvas.theme, area.width >= 72);
    for (index, &page) in canvas.app.tabs().iter().enumerate() {
        let (name, style) = match page {
            Page::Findings if roomy => (format!("Findings ({})", watched.state.ledger.iter().len()), theme.muted),
            Page::Escalation => (format!("{page:?}"), theme.bad),
            _ => (format!("{page:?}"), theme.muted),
        };
        let name = if roomy { format!("{} {name}", index + 1) } else { name };
        let tab = match page == canvas.app.page {
            true => span(format!("[{name}]"), theme.accent.bold()),
            false => span(format!(" {name} "), style),
        };
        let place = take_left(&mut area, tab.width() + usize::from(roomy));
        canvas.line(place, tab);
        canvas.targets.push((place, Target::Button(Action::Show(page))));
    }
    take_left(&mut area, 2);
    let task = span(flat(watched.state.task().unwrap_or_default()), theme.muted.italic());
    if task.width() <= area.width.into() {
        canvas.right(area, 0, task);
    } else if area.width >= 24 {
        canvas.line(area, task);
    }
}

/// Says what the loop wants of its person, if anything, in rows that it takes off the top of the area.
pub fn banner(canvas: &mut Canvas<'_>, area: &mut Rect, watched: &Watched) {
    let words = match watched.standing {
        Standing::Paused => Some("Paused: nothing new is sent until you resume."),
        _ => watched.needs_you.as_deref().or(watched.stop_reason.as_deref()),
    };
    let Some(words) = words else { return };
    let style = canvas.theme.standing(watched.standing).bold();
    let roomy = area.height >= 24;
    let lines = opening(words, area.width.saturating_sub(6).into(), if roomy { 3 } else { 2 }, style);
    let mut place = inset(take_top(area, lines.len() + usize::from(roomy)));
    canvas.line(take_left(&mut place, 3), span(format!(" {} ", watched.standing.sign()), style.reversed()));
    take_left(&mut place, 1);
    canvas.lines(place, lines);
}

fn footer(canvas: &mut Canvas<'_>, mut area: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    let hints: &[(&str, &str)] = match &app.dialog {
        None => &[],
        Some(Dialog::Help) => &[("↑↓", "scroll"), ("esc", "close")],
        Some(Dialog::Refusal(_)) => &[("esc", "close")],
        Some(Dialog::Stop(_)) => &[("y", "stop it"), ("esc", "leave it")],
        Some(Dialog::Words(Purpose::Filter, _)) => return,
        Some(Dialog::Words(..)) => &[("enter", "confirm"), ("esc", "cancel")],
    };
    if app.dialog.is_some() {
        let spans = hints.iter().flat_map(|(key, label)| hint(key, label, theme.accent.bold(), theme.muted));
        return canvas.line(area, Line::from_iter(spans));
    }
    let news = match app.toast() {
        _ if app.busy => Some(span("Working…", theme.accent)),
        Some(words) => Some(span(format!("✓ {words}"), theme.good.bold())),
        None if app.page == Page::Loops => unreadable(canvas),
        None => None,
    };
    if let Some(news) = news {
        canvas.line(take_left(&mut area, news.width() + 3), news);
    }
    let width = |binding: &Binding| key_name(binding.key).chars().count() + binding.label.len() + 3;
    let mut room = usize::from(area.width + 2).saturating_sub(ALWAYS.iter().map(width).sum());
    let bindings = app.bindings();
    let fitting = bindings.iter().take_while(|it| room.checked_sub(width(it)).map(|left| room = left).is_some());
    for binding in fitting.chain(&ALWAYS) {
        button(canvas, &mut area, binding, theme.accent.bold(), theme.muted);
    }
}

fn unreadable(canvas: &Canvas<'_>) -> Option<Span<'static>> {
    let faults = canvas.app.loops.as_ref().map(|loops| loops.faults.len()).filter(|&faults| faults > 0)?;
    Some(span(format!("! {} unreadable: see `loop list --all`", count(faults, "loop")), canvas.theme.warn))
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
        canvas.targets.push((place, Target::Button(binding.action)));
    }
}

fn hint(key: &str, label: &str, key_style: Style, label_style: Style) -> [Span<'static>; 2] {
    [span(key, key_style), span(format!(" {label}  "), label_style)]
}

fn key_name(key: KeyCode) -> String {
    match key {
        // crossterm calls it Return on macOS.
        KeyCode::Enter => "enter".to_owned(),
        KeyCode::Right => "←→".to_owned(),
        other => other.to_string().to_lowercase(),
    }
}
