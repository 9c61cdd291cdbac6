//! Turns a loop's state into what people and programs read.

pub mod answer;
pub mod cost;
pub mod overview;
pub mod panel;
pub mod public;
pub mod pull_request;
pub mod record;
pub mod sarif;
pub mod status;
pub mod story;
pub mod summary;
#[cfg(test)]
pub(super) mod tests;

use chrono::SecondsFormat;
use serde::Serialize;

use crate::model::Time;
use crate::model::text::printable;
use crate::render::template;

fn markdown(name: &str, values: &impl Serialize) -> anyhow::Result<String> {
    let templates = template::embedded(&[
        ("disposition.md", include_str!("disposition.md")),
        ("peer.md", include_str!("peer.md")),
        ("findings.md", include_str!("findings.md")),
        ("history.md", include_str!("history.md")),
        ("line.md", include_str!("line.md")),
        ("log.md", include_str!("log.md")),
        ("record.md", include_str!("record.md")),
        ("subject.md", include_str!("subject.md")),
        ("summary.md", include_str!("summary.md")),
    ]);
    template::render(&templates, name, values).map(|text| printable(&text))
}

pub fn timestamp(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}
