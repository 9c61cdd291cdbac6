//! The results of a peer review and of a verification.

use serde_json::{Value, json};

use super::markdown;
use crate::machine::Loop;
use crate::machine::panel::peer::{A, B};
use crate::machine::panel::verification::Verification;
use crate::machine::state::{Phase, Protocol};

/// As JSON and as Markdown. `changed` are the paths that changed meanwhile.
pub fn peer(state: &Loop, changed: &[String]) -> Result<Option<(Value, String)>, minijinja::Error> {
    let Protocol::Peer(peer) = &state.protocol else { return Ok(None) };
    let name =
        |side, seat| format!("{side} is {}", state.seat(seat).map_or("the caller".to_owned(), |seat| seat.label()));
    let unfinished = || format!("It is unfinished; `loop status {}` says how to go on.", state.id);
    let failure = (state.phase == Phase::Conferring).then(|| state.stop_reason().unwrap_or_else(unfinished));
    let mut value = json!(peer.conclusion());
    (value["id"], value["target"], value["changed"]) = (json!(state.id), json!(peer.target), json!(changed));
    (value["agents"], value["failure"]) = (json!([name('A', A), name('B', B)]), json!(failure));
    markdown("peer.md", &value).map(|text| Some((value, text)))
}

/// The disposition as far as the state knows it, which is without the vendors that were skipped.
pub fn verification(state: &Loop) -> Result<Option<String>, minijinja::Error> {
    let Protocol::Verification(Verification { outputs, rulings: Some(rulings), .. }) = &state.protocol else {
        return Ok(None);
    };
    let vendors: Vec<_> = outputs.iter().map(|(cli, _)| json!({"cli": cli, "skip": null})).collect();
    disposition(&json!({"vendors": vendors, "rulings": rulings, "changed": []})).map(Some)
}

/// The block that holds the verifier's words and none of a vendor's.
pub fn disposition(values: &Value) -> Result<String, minijinja::Error> {
    markdown("disposition.md", values)
}
