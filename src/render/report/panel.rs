//! The results of a peer review and of a verification.

use crate::rules::protocol::peer::Conclusion;
use serde::Serialize;
use serde_json::json;

use super::markdown;
use crate::rules::machine::Loop;
use crate::rules::machine::progress::Phase;
use crate::rules::protocol::Protocol;
use crate::rules::protocol::peer::{A, B};
use crate::rules::protocol::verification::Verification;

/// The result of a peer review.
#[derive(Serialize, schemars::JsonSchema)]
pub struct PeerResult<'a> {
    #[serde(flatten)]
    conclusion: Conclusion,
    id: &'a str,
    target: &'a str,
    /// The paths that changed while the peer review ran.
    changed: &'a [String],
    agents: [String; 2],
    /// Why the peer review is unfinished, if it is.
    failure: Option<String>,
}

/// The result of a peer review, as data and as Markdown. `None` for any other loop.
pub fn peer(state: &Loop) -> anyhow::Result<Option<(PeerResult<'_>, String)>> {
    let Protocol::Peer(peer) = state.protocol() else { return Ok(None) };
    let name =
        |side, seat| format!("{side} is {}", state.seat(seat).map_or("the caller".to_owned(), |seat| seat.label()));
    let unfinished = || format!("It is unfinished; `loop status {}` says how to go on.", state.id());
    let failure = (state.phase() == Phase::Panel).then(|| state.stop_reason().unwrap_or_else(unfinished));
    let (changed, agents) = (state.changed_during_panel(), [name('A', A), name('B', B)]);
    let value =
        PeerResult { conclusion: peer.conclusion(), id: state.id(), target: &peer.target, changed, agents, failure };
    markdown("peer.md", &value).map(|text| Some((value, text)))
}

/// The disposition as far as the state knows it, which is without the vendors that were skipped.
pub fn verification(state: &Loop) -> anyhow::Result<Option<String>> {
    let Protocol::Verification(Verification { outputs, rulings: Some(rulings), .. }) = state.protocol() else {
        return Ok(None);
    };
    let vendors: Vec<_> = outputs.iter().map(|(cli, _)| json!({"cli": cli, "skip": null})).collect();
    disposition(&json!({"vendors": vendors, "rulings": rulings, "changed": state.changed_during_panel()})).map(Some)
}

/// The block that holds the verifier's words and none of a vendor's.
pub fn disposition(values: &impl Serialize) -> anyhow::Result<String> {
    markdown("disposition.md", values)
}
