//! Turns a loop's state into what people and programs read.

pub mod overview;
pub mod panel;
pub mod record;
pub mod status;

use chrono::SecondsFormat;
use serde::Serialize;

use crate::model::Time;
use crate::model::text::printable;
use crate::template;

fn markdown(name: &str, values: &impl Serialize) -> Result<String, minijinja::Error> {
    let templates = template::embedded(&[
        ("disposition.md", include_str!("disposition.md")),
        ("peer.md", include_str!("peer.md")),
        ("findings.md", include_str!("findings.md")),
        ("log.md", include_str!("log.md")),
        ("record.md", include_str!("record.md")),
        ("summary.md", include_str!("summary.md")),
    ]);
    template::render(&templates, name, values).map(|text| printable(&text))
}

pub fn timestamp(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}
