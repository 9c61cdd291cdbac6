//! Text that leaves this machine names no pane and no local path.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::model::id::{FindingId, SeatId};
use crate::model::location::Location;
use crate::model::review::Remark;
use crate::model::seat::Seat;
use crate::model::source::{Author, Source};
use crate::model::wording::Audience;
use crate::render::markdown::inert;
use crate::rules::machine::Loop;
use crate::rules::machine::ledger::Finding;

/// `codex, gpt-5`, or the runner alone if its model is not known.
pub fn agent(state: &Loop, seat: &Seat) -> String {
    let agent = state.model_of(seat).map_or_else(|| seat.runner.clone(), |model| format!("{}, {model}", seat.runner));
    match &seat.effort {
        Some(level) => format!("{agent}, {level} effort"),
        None => agent,
    }
}

pub fn is_from_person(finding: &Finding) -> bool {
    matches!(finding.source, Source::User | Source::Thread(_))
}

/// Who raised the finding last. One of a person or a check stays theirs, whichever reviewer repeats it.
pub fn raiser(finding: &Finding) -> Author {
    match finding.source {
        Source::Review => finding.latest().reviewer,
        Source::User => Author::User,
        Source::Check(_) => Author::Check,
        Source::Thread(_) => Author::Team,
    }
}

/// What follows "from", in Markdown: `r1`, `the user`, `a check`, or a teammate's login as a link to the thread.
pub fn byline(finding: &Finding) -> String {
    match &finding.source {
        Source::Review => finding.latest().reviewer.to_string(),
        Source::User => "the user".to_owned(),
        Source::Check(_) => "a check".to_owned(),
        Source::Thread(thread) => format!("[{}]({})", inert(&thread.login), thread.url),
    }
}

/// The agent that last raised the finding, unless it comes from a person or a check.
pub fn author(state: &Loop, finding: &Finding) -> Option<String> {
    if !finding.source.is_review() {
        return None;
    }
    match finding.inherited.as_ref().filter(|_| finding.latest().round == 0) {
        Some(inherited) => inherited.author.split(',').next().map(str::to_owned),
        None => state.seat_of(finding.latest().reviewer).map(|seat| agent(state, seat)),
    }
}

/// Anyone who reads a published report of this loop.
pub struct Public<'a>(pub &'a Loop);

impl Audience for Public<'_> {
    fn seat_name(&self, id: SeatId) -> String {
        match self.0.seat(id) {
            Some(seat) => format!("{id} ({})", seat.runner),
            None => id.to_string(),
        }
    }

    /// An error is stored as text, much of it from tmux, git or a CLI, so private parts are found by their shape.
    fn quote(&self, text: &str) -> String {
        static PANE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?:[Pp]ane )?(%[0-9]+)").expect("constant pattern"));
        static FOLDERS: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(^|[ `'"=(])(?:/[^ /`'"]+)+/"#).expect("constant pattern"));
        // The arguments of a command of the user's own may hold a secret of any shape.
        static ARGUMENTS: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?s)(the command was `[^ `]+) .*").expect("constant pattern"));
        let Self(state) = self;
        let text = relative(state, &ARGUMENTS.replace_all(text, "$1 …`"));
        let text = PANE.replace_all(&text, |found: &Captures<'_>| {
            let is_seated = state.panes().any(|pane| pane.id.to_string() == found[1]);
            if is_seated { "its pane".to_owned() } else { found[0].to_owned() }
        });
        FOLDERS.replace_all(&text, "$1…/").into_owned()
    }
}

/// The text with each path into the worktree made relative to it.
pub fn relative(state: &Loop, text: &str) -> String {
    let root = format!("{}/", state.setup().files().display());
    let mut pieces = text.split(&root);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |mut text, piece| {
        // The root is then only the end of a longer path.
        if root.len() < 3 || text.ends_with(|c: char| c.is_alphanumeric()) {
            text += &root;
        }
        text + piece
    })
}

/// Applies [`relative`] to each text among a template's values.
pub fn make_relative(state: &Loop, values: &mut Value) {
    match values {
        Value::String(text) => *text = relative(state, text),
        Value::Array(items) => items.iter_mut().for_each(|item| make_relative(state, item)),
        Value::Object(members) => members.values_mut().for_each(|member| make_relative(state, member)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// Where the finding was last raised, if that is in the worktree.
pub fn location(state: &Loop, finding: &Finding) -> Option<Location> {
    Location::parse(finding.latest().remark.location.as_deref()?, state.setup().files())
}

/// The findings that are neither closed nor waived: first those that block, and among them the gravest.
pub fn open_findings(state: &Loop) -> Vec<&Finding> {
    let mut open: Vec<_> = state.ledger().iter().filter(|finding| finding.is_live()).collect();
    open.sort_by_key(|finding| (!finding.blocks(state.policy()), finding.severity()));
    open
}

/// Names each finding to other tools. A name stays the same when a later loop says the same of a line that has moved.
pub fn fingerprints(state: &Loop) -> BTreeMap<FindingId, String> {
    let mut seen: BTreeMap<String, usize> = BTreeMap::new();
    let mut name = |said: &Remark| {
        let written = said.location.as_deref().unwrap_or_default();
        let path = Location::parse(written, state.setup().files()).map(|it| it.path).unwrap_or_default();
        let identity = format!("{path}\n{}", relative(state, &said.text.replace(written, "")));
        let nth = seen.entry(identity.clone()).and_modify(|count| *count += 1).or_default();
        blake3::hash(format!("{nth}\n{identity}").as_bytes()).to_hex()[..16].to_owned()
    };
    state.ledger().iter().map(|finding| (finding.id, name(&finding.first.remark))).collect()
}
