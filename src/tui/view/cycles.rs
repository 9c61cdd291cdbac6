//! The strip of cycles, which shows whether blocking findings are falling.

use std::cmp::Ordering;

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::canvas::{Canvas, inset, span, take_top};
use crate::rules::machine::progress::Phase;
use crate::tui::detail::LoopDetail;
use crate::tui::theme::Theme;

/// Cycles that may yet come are hinted at, however many are allowed.
const MOST_AHEAD: usize = 3;

/// Draws the strip of cycles in rows taken off the top of the area. A one-off review has no cycles to show.
pub fn draw(canvas: &mut Canvas<'_>, area: &mut Rect, detail: &LoopDetail) {
    let (theme, state) = (canvas.theme, &detail.state);
    if detail.status().one_off
        || (state.cycles().is_empty() && !matches!(state.phase(), Phase::Quiet | Phase::Preparing))
    {
        return;
    }
    let place = match area.height >= 18 {
        true => canvas.panel(take_top(area, 3), theme.border, title(theme), direction(theme, detail)),
        false => inset(take_top(area, 1)),
    };
    let width = usize::from(place.width);
    let lengths = [12, 6, 3].into_iter().map(|longest| strip(theme, detail, longest, place.width >= 90));
    let mut steps = lengths.reduce(|best, next| if joined(theme, &best).width() <= width { best } else { next });
    // The latest cycles matter most.
    while let Some(steps) = steps.as_mut().filter(|steps| steps.len() > 1 && joined(theme, steps).width() > width) {
        let has_future = steps.len() > detail.summary.trend.len().max(1);
        steps.remove(if has_future { steps.len() - 1 } else { 0 });
    }
    canvas.line(place, joined(theme, &steps.unwrap_or_default()));
}

fn title(theme: &Theme) -> Vec<Span<'static>> {
    vec![span("Blocking findings by cycle", theme.strong)]
}

fn direction(theme: &Theme, detail: &LoopDetail) -> Vec<Span<'static>> {
    let counts: Vec<_> = detail.summary.trend.iter().flatten().collect();
    let [.., before, last] = counts[..] else { return Vec::new() };
    vec![match last.cmp(before) {
        Ordering::Less => span("↓ falling", theme.good),
        Ordering::Equal => span("= not falling", theme.warn),
        Ordering::Greater => span("↑ rising", theme.bad),
    }]
}

fn strip(theme: &Theme, detail: &LoopDetail, longest: usize, roomy: bool) -> Vec<Vec<Span<'static>>> {
    let (state, most) = (&detail.state, detail.summary.trend.iter().flatten().copied().max().unwrap_or(0));
    let begun = detail.summary.trend.len().max(1);
    let last =
        if state.is_running() { (state.policy().max_cycles as usize).clamp(begun, begun + MOST_AHEAD) } else { begun };
    let step = |number: usize| {
        let result = match detail.summary.trend.get(number - 1).copied().flatten() {
            Some(0) => span("✓ 0", theme.good.bold()),
            Some(count) => {
                let bar = "■".repeat(if most <= longest / 2 { 2 * count } else { (count * longest).div_ceil(most) });
                span(format!("{bar} {count}"), theme.bad)
            }
            None if number > begun => span("·", theme.muted),
            None if number == begun && state.is_running() => span(format!("● {}", state.phase().name()), theme.accent),
            None => span("no verdict", theme.muted),
        };
        let name = if roomy { format!("cycle {number}  ") } else { format!("#{number} ") };
        vec![span(name, if number == begun { theme.strong } else { theme.muted }), result]
    };
    (1..=last).map(step).collect()
}

fn joined(theme: &Theme, steps: &[Vec<Span<'static>>]) -> Line<'static> {
    steps.join(&span("  →  ", theme.border)).into()
}

/// The last few counts: `4 → 2 → 0`.
pub fn figures(trend: &[Option<usize>]) -> String {
    let counts: Vec<_> = trend.iter().flatten().map(usize::to_string).collect();
    counts[counts.len().saturating_sub(3)..].join(" → ")
}
