//! The results of a peer review and of a verification.

use serde_json::{Value, json};

use super::markdown;
use crate::machine::Loop;
use crate::machine::outcome::{Outcome, Reason};
use crate::machine::panel::peer::{A, B};
use crate::machine::state::{Phase, Protocol};

/// As JSON and as Markdown. `changed` are the paths that changed meanwhile.
pub fn peer(state: &Loop, changed: &[String]) -> Result<Option<(Value, String)>, minijinja::Error> {
    let Protocol::Peer(peer) = &state.protocol else { return Ok(None) };
    let name =
        |side, seat| format!("{side} is {}", state.seat(seat).map_or("the caller".to_owned(), |seat| seat.label()));
    let cut_short = state.phase == Phase::Conferring
        && matches!(&state.outcome, Some(Outcome::Escalated(reason)) if *reason != Reason::Findings);
    let mut value = json!(peer.conclusion());
    (value["id"], value["target"], value["changed"]) = (json!(state.id), json!(peer.target), json!(changed));
    (value["agents"], value["failure"]) =
        (json!([name('A', A), name('B', B)]), json!(state.stop_reason().filter(|_| cut_short)));
    markdown("peer.md", &value).map(|text| Some((value, text)))
}

/// The block that holds the verifier's words and none of a vendor's.
pub fn disposition(values: &Value) -> Result<String, minijinja::Error> {
    markdown("disposition.md", values)
}
