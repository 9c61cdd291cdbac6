//! A diff to review in: its files, and the selected one's lines with a cursor and the findings in place.

use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;

use super::canvas::{Canvas, List, room_in, span, take_top};
use super::{code, findings};
use crate::model::text::count;
use crate::rules::machine::ledger::Finding;
use crate::tui::app::MouseTarget;
use crate::tui::code::{ChangedFile, Code, Scope};
use crate::tui::listing::is_nit;
use crate::tui::text::{cell, flat, path_end, wrap};
use crate::tui::theme::Theme;

/// From this width the files stand beside the code.
const FACING: u16 = 116;
/// The marks, signs and gaps in a file's row.
const BESIDE_PATH: usize = 11;
/// The lines that stay in view on each side of the cursor.
const MARGIN: usize = 2;

pub fn draw(canvas: &mut Canvas<'_>, mut area: Rect) {
    let (app, rows) = (canvas.app, canvas.app.listing().rows.len());
    let (table, diff) = if rows == 0 {
        (area, Rect::ZERO)
    } else if app.reading || area.height < 14 {
        (Rect::ZERO, area)
    } else if area.width >= FACING {
        let files = app.changed_files();
        let name = files.iter().map(|file| Line::from(file.path.rsplit('/').next().unwrap_or_default()).width()).max();
        let (added, removed) = digits(files);
        // A folder that is cut away leaves `…/`.
        let needed = name.unwrap_or(0) + 2 + added + removed + BESIDE_PATH + usize::from(area.width) - room_in(area);
        let width = (area.width / 4).clamp(34, 48).max(needed.min(usize::from(area.width / 2)) as u16);
        Layout::horizontal([Constraint::Length(width), Constraint::Fill(1)]).areas(area).into()
    } else {
        let height = (rows + 2).min(usize::from(area.height / 4).max(4));
        (take_top(&mut area, height), area)
    };
    files(canvas, table);
    if let Some(file) = app.changed_file() {
        lines(canvas, diff, file, table.is_empty());
    }
}

fn title(scope: Scope) -> String {
    match scope {
        Scope::Now => "The change now".to_owned(),
        Scope::Remainder => "Not yet passed".to_owned(),
        Scope::Whole => "As last reviewed".to_owned(),
        Scope::Cycle(1) => "Cycle 1: at first".to_owned(),
        Scope::Cycle(number) => format!("Cycle {number}: since cycle {}", number.saturating_sub(1)),
    }
}

/// How many digits the counts of added and of removed lines have.
fn digits(files: &[ChangedFile]) -> (usize, usize) {
    let most = |of: fn(&ChangedFile) -> usize| files.iter().map(of).max().unwrap_or(0).to_string().len();
    (most(|file| file.added), most(|file| file.removed))
}

fn files(canvas: &mut Canvas<'_>, area: Rect) {
    let (app, theme, files) = (canvas.app, canvas.theme, canvas.app.changed_files());
    let (added, removed) = digits(files);
    let width = room_in(area).saturating_sub(added + removed + BESIDE_PATH).min(60);
    let row = |index: usize| {
        let Some(file) = files.get(index) else { return Line::default() };
        let is_seen = app.seen.contains(&file.digest);
        Line::from(vec![
            span(if is_seen { "✓ " } else { "  " }, theme.good),
            cell(path_end(&file.path, width), width, if is_seen { theme.muted } else { theme.text }),
            span(format!("{:>1$}", format!("+{}", file.added), added + 1), theme.good),
            span(format!("{:>1$}", format!("-{}", file.removed), removed + 2), theme.bad),
            span(if file.findings > 0 { format!(" ●{}", file.findings) } else { String::new() }, theme.warn),
        ])
    };
    let empty = match app.code() {
        None => "Reading…",
        Some(Code::Missing(why)) => why,
        Some(_) if files.iter().any(|file| file.is_unread) => {
            "No match, but files that are not shown were not searched."
        }
        Some(_) if !files.is_empty() => "No file has those words.",
        Some(_) if app.scope == Scope::Remainder => "All of the change has passed.",
        Some(_) => "No file has changed.",
    };
    canvas.list(area, List { title: &title(app.scope), empty, ..List::default() }, row);
}

fn lines(canvas: &mut Canvas<'_>, area: Rect, file: &ChangedFile, is_alone: bool) {
    let (app, theme, width) = (canvas.app, canvas.theme, room_in(area));
    let (listing, files) = (app.listing(), app.changed_files());
    let seen = files.iter().filter(|file| app.seen.contains(&file.digest)).count();
    let remark = match is_alone {
        true => format!("{}, {} of {}", title(app.scope), listing.selected + 1, listing.rows.len()),
        false => format!("{seen} of {} seen", count(files.len(), "file")),
    };
    let mark = span(if app.seen.contains(&file.digest) { "✓ " } else { "" }, theme.good);
    let name = span(path_end(&file.path, width.saturating_sub(2)), theme.strong);
    let inner = canvas.panel(area, theme.accent, vec![mark, name], vec![span(remark, theme.muted)]);
    let Some(Code::Change { lines, findings, .. }) = app.code().filter(|_| !inner.is_empty()) else { return };
    canvas.targets.push((area, MouseTarget::Detail));

    let (digits, query, cursor) = (code::number_width(lines), listing.query.to_lowercase(), &app.cursor);
    // In a new file, a tint on every line would tell nothing apart.
    let is_new = lines.iter().all(|line| line.old.is_none());
    let tints = if is_new { Theme { added: theme.text, ..*theme } } else { *theme };
    let rows = |index: usize| {
        let Some(line) = lines.get(index) else { return Vec::new() };
        let mut rows = code::rows(&tints, line, digits, width);
        if let Some(gutter) = rows.first_mut().and_then(|row| row.spans.first_mut()).filter(|_| line.has(&query)) {
            gutter.style = theme.warn.reversed();
        }
        let below = line.findings.iter().filter_map(|&index| findings.get(index));
        rows.into_iter().chain(below.flat_map(|finding| comment(theme, finding, width))).collect::<Vec<_>>()
    };
    // The highest line from which the cursor's own rows, and the margin below them, are still in view.
    let (mut highest, mut used) = (cursor.line, (cursor.line..=cursor.line + MARGIN).map(|it| rows(it).len()).sum());
    while let Some(above) = highest.checked_sub(1) {
        used = usize::saturating_add(used, rows(above).len());
        if used > inner.height.into() {
            break;
        }
        highest = above;
    }
    cursor.top.set(cursor.top.get().min(cursor.line.saturating_sub(MARGIN)).max(highest));
    let shown =
        (cursor.top.get()..lines.len()).flat_map(|index| rows(index).into_iter().zip(0..).map(move |it| (index, it)));
    for (place, (index, (row, nth))) in inner.rows().zip(shown) {
        canvas.line(place, row);
        canvas.targets.push((place, MouseTarget::Line(index)));
        if nth == 0 && cursor.range().contains(&index) {
            let (sign, gutter) = (if index == cursor.line { "▌" } else { "┆" }, (digits + 2) as u16);
            canvas.line(Rect { x: place.x - 1, width: 1, ..place }, span(sign, theme.accent));
            canvas.buffer.set_style(Rect { width: gutter.min(place.width), ..place }, theme.accent.reversed());
        }
    }
}

/// Draws a finding below its line. A settled finding takes a single row, and so does a nit.
fn comment(theme: &Theme, finding: &Finding, width: usize) -> Vec<Line<'static>> {
    let width = width.saturating_sub(4);
    let mut lines = vec![findings::brief(theme, finding, width)];
    if finding.is_live() && !is_nit(finding) {
        let by = span(format!("  {}", flat(&finding.latest().reviewer.to_string())), theme.muted);
        let title = findings::title(theme, finding, width.saturating_sub(20));
        lines[0] = title.into_iter().chain(["  ".into(), findings::status(theme, finding), by]).collect();
        lines.extend(wrap(&finding.own_words(), width, theme.text).filter(|line| line.width() > 0));
    }
    lines.iter_mut().for_each(|line| line.spans.insert(0, span("  ┃ ", theme.severity(finding.severity()))));
    lines
}
