//! What a bug report about a misread pane needs, without what its sender would not want to share.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::agent::Agent;
use super::discover::PaneSurvey;
use crate::agent::screen::{Row, Screen};
use crate::redact::MASK;
use crate::redact::Masked;
use crate::seat::archive::records::parse_json;
use crate::sys::processes::Table;
use crate::sys::tmux::Tmux;

const TRANSCRIPTS_SHOWN: usize = 3;
const SAMPLED_BYTES: u64 = 4 << 20;
const SAMPLED_SHAPES: usize = 40;

/// The few of an agent's present transcripts that changed last.
pub fn latest_transcripts(agent: &Agent) -> Vec<PathBuf> {
    let mut paths = agent.transcripts();
    paths.sort_by_cached_key(|path| Reverse(path.metadata().and_then(|file| file.modified()).ok()));
    paths.truncate(TRANSCRIPTS_SHOWN);
    paths
}

/// `reading` is what `explain` says of the pane.
pub async fn bundle(survey: &PaneSurvey, reading: &Value) -> Result<Value> {
    let (info, agent) = (&survey.info, survey.agent.as_ref().ok());
    let screen = match agent {
        Some((_, look)) => look.screen.clone(),
        None => Screen::parse(&Tmux::look(&info.pane).await?.1, info.width, String::new(), info.caret),
    };
    let family = Table::open()?.family(info.pane.pid);
    // Other arguments may be a prompt or a password.
    let processes = family.iter().map(|process| process.programs().chain(process.script()).collect::<Vec<_>>());
    let processes: Vec<Vec<_>> = processes.map(|names| names.iter().map(|it| it.to_string_lossy()).collect()).collect();
    let scrubber = Scrubber::new(family.iter().map(|process| &process.environment));
    let transcript = agent.and_then(|(agent, _)| latest_transcripts(agent).into_iter().next());
    let mut bundle = json!({
        "loop": env!("CARGO_PKG_VERSION"),
        "tmux": info.tmux_version,
        "system": format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
        "reading": reading,
        "processes": processes,
        "screen": scrubber.rows(&screen.rows),
        "faintRows": (0..).zip(&screen.rows).filter(|(_, row)| row.glyphs.iter().any(|it| it.faint)).map(|(y, _)| y).collect::<Vec<u32>>(),
        "recordShapes": transcript.as_deref().map(record_shapes),
    });
    // These fields repeat the screen with its rows joined, which would hide a wrapped key from the scrubber.
    for joined in ["draft", "matched"] {
        bundle["reading"].as_object_mut().map(|reading| reading.shift_remove(joined));
    }
    scrubber.value(&mut bundle);
    Ok(bundle)
}

/// The kinds of record in a transcript, which show a changed format and nothing that was said.
fn record_shapes(transcript: &Path) -> Vec<Value> {
    let file = std::fs::File::open(transcript).ok().filter(|_| transcript.extension().is_some_and(|it| it == "jsonl"));
    let lines = file.into_iter().flat_map(|file| BufReader::new(file.take(SAMPLED_BYTES)).split(b'\n'));
    let shapes = lines.map_while(Result::ok).filter_map(|line| Some(shape("", &parse_json(&line)?, 4)));
    let mut seen = BTreeSet::new();
    shapes.filter(|shape| seen.insert(shape.to_string())).take(SAMPLED_SHAPES).collect()
}

fn shape(key: &str, value: &Value, depth: u32) -> Value {
    let is_word = |text: &str| text.len() <= 40 && text.chars().all(|c| c.is_ascii_alphabetic() || "_.$".contains(c));
    match value {
        Value::Object(fields) if depth > 0 => {
            let named = fields.iter().filter(|(key, _)| is_word(key));
            named.map(|(key, field)| (key.clone(), shape(key, field, depth - 1))).collect()
        }
        Value::Array(items) if depth > 0 => items.iter().take(1).map(|item| shape("", item, depth - 1)).collect(),
        Value::String(kind) if matches!(key, "type" | "subtype" | "role" | "sessionUpdate") && is_word(kind) => {
            json!(kind)
        }
        _ => json!("…"),
    }
}

/// Takes out more than is taken from text for an agent: whatever may be a key, an address or a person's name.
struct Scrubber {
    /// Each text that must go, with what stands for it.
    known: Vec<(String, &'static str)>,
}

impl Scrubber {
    fn new<'a>(environments: impl Iterator<Item = &'a BTreeMap<String, String>>) -> Self {
        let is_secret =
            |name: &str| ["KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL"].iter().any(|it| name.contains(it));
        let mut known: Vec<_> = environments
            .flatten()
            .filter(|(_, value)| value.len() >= 4)
            .filter_map(|(name, value)| match name.as_str() {
                "HOME" => Some((value.clone(), "~")),
                _ => is_secret(&name.to_uppercase()).then(|| (value.clone(), MASK)),
            })
            .collect();
        known.sort_by_key(|(text, _)| Reverse(text.len()));
        Self { known }
    }

    fn text(&self, text: &str) -> String {
        static SUSPECT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?<address>[\w.+-]+@[A-Za-z][\w-]*|\w+://\S+)|[A-Za-z0-9_+=-]{24,}").expect("constant pattern")
        });
        let text = self.known.iter().fold(text.to_owned(), |text, (known, mask)| text.replace(known, mask));
        let mask = |found: &Captures<'_>| {
            let is_private = found.name("address").is_some() || found[0].contains(|c: char| c.is_ascii_digit());
            if is_private { MASK.to_owned() } else { found[0].to_owned() }
        };
        SUSPECT.replace_all(&Masked::from(text.as_str()), mask).into_owned()
    }

    /// A key that reaches the end of its row may go on in the next, where no pattern would know it.
    fn rows(&self, rows: &[Row]) -> Vec<String> {
        let mut goes_on = false;
        let scrub = |row: &Row| {
            let mut text = self.text(&row.text);
            let start = text.find(char::is_alphanumeric).filter(|_| goes_on && !text.contains(MASK));
            if let Some(start) = start {
                text.replace_range(start..text[start..].find(' ').map_or(text.len(), |end| start + end), MASK);
            }
            goes_on = text.trim_end_matches([' ', '│', '┃', '█']).ends_with(MASK);
            text
        };
        rows.iter().map(scrub).collect()
    }

    fn value(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.value(field)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_addresses_and_the_home_go_even_across_a_wrap() {
        let environment = [("HOME", "/home/ada"), ("MY_TOKEN", "hunter2")].map(|(a, b)| (a.to_owned(), b.to_owned()));
        let drawn = "/home/ada/repo hunter2 ada@example.org is busy\n│ key sk-ant-api03-AAAA │\n│ BBBB and more │";
        let screen = Screen::parse(drawn, 60, String::new(), Default::default());
        assert_eq!(
            Scrubber::new([&environment.into()].into_iter()).rows(&screen.rows),
            ["~/repo [REDACTED] [REDACTED].org is busy", "│ key [REDACTED] │", "│ [REDACTED] and more │"]
        );
    }

    #[test]
    fn a_records_shape_keeps_its_kind_and_none_of_its_words() {
        let record = json!({"type": "user", "message": {"content": [{"text": "private"}]}, "files": {"/a/b.rs": 1}});
        assert_eq!(
            shape("", &record, 4),
            json!({"type": "user", "message": {"content": [{"text": "…"}]}, "files": {}})
        );
    }
}
