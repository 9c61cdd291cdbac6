//! `loop check`.

use anyhow::Result;
use serde_json::json;

use super::output::{Exit, Output};
use super::steer::Which;
use crate::fingerprint::Fingerprint;
use crate::machine::Loop;
use crate::machine::outcome::Outcome;
use crate::store::catalog;

/// Exit 0 if the latest clean verdict is still about these very files, and 1 if not
#[derive(clap::Args)]
#[command(after_help = "Example, as .git/hooks/pre-push:\n  #!/bin/sh\n  exec loop check")]
pub struct Args {
    #[command(flatten)]
    which: Which,
}

/// An approved plan, or a panel that found nothing, says nothing about the worktree.
pub fn reviewed_code(state: &Loop) -> bool {
    state.plan().is_none() && !state.cycles.is_empty()
}

pub fn run(args: &Args, out: Output) -> Result<Exit> {
    let stores = match catalog::current_worktree().filter(|_| args.which.id().is_none()) {
        Some(root) => catalog::in_worktree(&root),
        None => vec![args.which.find()?],
    };
    let mut loops = stores.iter().filter_map(|store| Some((store, store.load().ok()?)));
    let answer = |id: Option<&str>, result: &str, changed: &[String], text: String| {
        out.print(&json!({"id": id, "result": result, "changed": changed}), text)?;
        Ok(if result == "clean" { Exit::Done } else { Exit::NotClean })
    };
    let Some((store, state)) = loops.find(|(_, state)| {
        state.outcome == Some(Outcome::Clean) && (args.which.id().is_some() || reviewed_code(state))
    }) else {
        return answer(
            None,
            "unreviewed",
            &[],
            "No loop has ended clean here; run `loop start --worker PANE`.".to_owned(),
        );
    };
    let id = state.id.as_str();
    let Some(digest) = state.round().and_then(|round| round.fingerprint.as_deref()) else {
        return answer(
            Some(id),
            "untied",
            &[],
            format!("Loop {id} ended clean without a fingerprint, so nothing ties it to these files."),
        );
    };
    let reviewed = Fingerprint::load(store, digest).unwrap_or_default();
    // The folder says where the worktree is now, even if it has been moved.
    let root = store.folder().ancestors().nth(2).unwrap_or(&state.setup.root);
    let present = Fingerprint::for_loop(&state, root, &reviewed)?;
    if present.digest() == digest {
        return answer(Some(id), "clean", &[], format!("Clean: these are the files that loop {id} passed."));
    }
    let changed = present.differences(&reviewed);
    answer(
        Some(id),
        "stale",
        &changed,
        format!("Stale: these have changed since loop {id} passed the work:\n  {}", changed.join("\n  ")),
    )
}
