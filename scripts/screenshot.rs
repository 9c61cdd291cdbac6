//! Draws a captured terminal screen as SVG: `screenshot COLUMNS ROWS [light] < capture > picture.svg`.

use std::fmt::Write;
use std::io::Read;
use std::num::NonZeroU16;

use anyhow::{Context, Result};
use vt100::{Cell, Color};

const CELL: (u32, u32) = (9, 19);
const MARGIN: u32 = 16;
const PALETTE: [u32; 16] = [
    0x1d2029, 0xf07178, 0x7fcf8a, 0xe6c069, 0x7aa2f7, 0xc792ea, 0x6cc9dc, 0xc8ccd8, 0x6b7089, 0xff8b92, 0x9be8a4,
    0xffd98a, 0x9cbcff, 0xddb0ff, 0x8fe3f2, 0xffffff,
];

fn rgb(colour: Color, default: u32) -> u32 {
    let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
    match colour {
        Color::Default => default,
        Color::Idx(index @ ..16) => PALETTE[usize::from(index)],
        Color::Idx(index @ ..232) => {
            let index = index - 16;
            u32::from_be_bytes([0, level(index / 36), level(index / 6 % 6), level(index % 6)])
        }
        Color::Idx(index) => 0x010101 * u32::from(8 + 10 * (index - 232)),
        Color::Rgb(red, green, blue) => u32::from_be_bytes([0, red, green, blue]),
    }
}

/// Lines are drawn and not typeset, as terminals do, so that they join. The path starts at the cell's centre.
fn stroke(symbol: &str) -> Option<&'static str> {
    Some(match symbol {
        "─" => "m-4.5 0h9",
        "│" => "m0 -9.5v19",
        "├" => "h4.5m-4.5 -9.5v19",
        "┤" => "h-4.5m4.5 -9.5v19",
        "╭" => "m4.5 0q-4.5 0 -4.5 4.5v5",
        "╮" => "m-4.5 0q4.5 0 4.5 4.5v5",
        "╰" => "m4.5 0q-4.5 0 -4.5 -4.5v-5",
        "╯" => "m-4.5 0q4.5 0 4.5 -4.5v-5",
        _ => return None,
    })
}

fn glyph(cell: &Cell, x: u32, y: u32, ink: u32) -> String {
    let opacity = if cell.dim() { 0.55 } else { 1.0 };
    if let Some(path) = stroke(cell.contents()) {
        return format!(r##"<path d="M{x} {y}m4.5 9.5{path}" fill="none" stroke="#{ink:06x}" opacity="{opacity}"/>"##);
    }
    let (weight, slant) =
        (if cell.bold() { "bold" } else { "normal" }, if cell.italic() { "italic" } else { "normal" });
    let text = cell.contents().replace('&', "&amp;").replace('<', "&lt;");
    let look = format!(r##"fill="#{ink:06x}" fill-opacity="{opacity}" font-weight="{weight}" font-style="{slant}""##);
    format!(r#"<text x="{x}" y="{}" {look}>{text}</text>"#, y + 14)
}

fn main() -> Result<()> {
    let size =
        |at| std::env::args().nth(at).and_then(|it| it.parse::<NonZeroU16>().ok()).context("give COLUMNS and ROWS");
    let (columns, rows) = (size(1)?, size(2)?);
    let (text, paper) =
        if std::env::args().any(|it| it == "light") { (0x24292f, 0xffffff) } else { (0xd5d9e4, 0x16181f) };
    let (mut capture, mut parser) = (String::new(), vt100::Parser::new(rows, columns, 0));
    std::io::stdin().read_to_string(&mut capture)?;
    parser.process(capture.trim_end_matches('\n').replace('\n', "\r\n").as_bytes());
    let (columns, rows) = (columns.get(), rows.get());
    let (mut backgrounds, mut glyphs) = (String::new(), String::new());
    for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
        let Some(cell) = parser.screen().cell(row, column).filter(|cell| !cell.is_wide_continuation()) else {
            continue;
        };
        let (x, y) = (MARGIN + u32::from(column) * CELL.0, MARGIN + u32::from(row) * CELL.1);
        let (ink, fill) = (rgb(cell.fgcolor(), text), rgb(cell.bgcolor(), paper));
        let (ink, fill) = if cell.inverse() { (fill, ink) } else { (ink, fill) };
        if fill != paper {
            let (width, height) = (CELL.0 << u32::from(cell.is_wide()), CELL.1);
            writeln!(backgrounds, r##"<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="#{fill:06x}"/>"##)?;
        }
        if !cell.contents().trim().is_empty() {
            writeln!(glyphs, "{}", glyph(cell, x, y, ink))?;
        }
    }
    let (width, height) = (u32::from(columns) * CELL.0 + 2 * MARGIN, u32::from(rows) * CELL.1 + 2 * MARGIN);
    println!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-size="15"
font-family="DejaVu Sans Mono, Menlo, monospace"><rect width="100%" height="100%" rx="10" fill="#{paper:06x}"/>
<g shape-rendering="crispEdges">{backgrounds}</g>{glyphs}</svg>"##
    );
    Ok(())
}
