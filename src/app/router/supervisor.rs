//! Serves one request of a headless seat, in a process apart from the router.
//!
//! So a router that is killed leaves no agent unsupervised, and the next one finds the answer that was paid for.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::full_disk::FullDisk;
use crate::agent::headless::{Envelope, Fault, FaultKind};
use crate::app::gate::GateStatus;
use crate::model::id::RequestId;
use crate::model::seat::Place;
use crate::redact;
use crate::rules::machine::Loop;
use crate::rules::machine::outcome::{Outcome, Reason};
use crate::seat::headless::artifacts::{self, Handoff, Segment};
use crate::seat::headless::{Adapter, CallResult, Query, Timeout};
use crate::store::Store;
use crate::sys::{files, job};

/// The files through which the router and a supervisor speak.
pub struct RequestFiles(PathBuf);

impl RequestFiles {
    pub fn of(store: &Store, request: RequestId) -> Self {
        Self(store.folder().join("headless").join(request.to_string()))
    }

    /// Locked for as long as the supervisor lives.
    pub fn lock(&self) -> PathBuf {
        self.0.with_extension("lock")
    }

    /// The file with the mark of the agent's processes. It is written before any of those processes starts.
    pub fn reservation(&self) -> PathBuf {
        self.0.with_extension("started")
    }

    /// A line for each tool that the agent has called.
    pub fn activity(&self) -> PathBuf {
        self.0.with_extension("activity")
    }

    pub fn reply(&self) -> PathBuf {
        self.0.with_extension("json")
    }
}

pub async fn supervise(store: Store, id: RequestId) -> Result<()> {
    let (state, paths) = (store.load()?, RequestFiles::of(&store, id));
    let mut full_disk = FullDisk::default();
    let called = loop {
        match call(&store, &state, id, &paths).await {
            // Without a reservation no agent has started, so nothing is paid for twice.
            Err(error) if files::is_disk_full(&error) && !paths.reservation().exists() => {
                full_disk.wait(&state, error).await?;
            }
            called => break called,
        }
    };
    let reply = called.unwrap_or_else(|error| {
        let fault = Fault::new(FaultKind::Other, &redact::stored(&format!("{error:#}")));
        CallResult { envelope: Envelope::bare(Err(fault)), exit_code: None, seconds: 0.0, stderr: String::new() }
    });
    if let (Err(fault), Some(request)) = (&reply.envelope.answer, state.request(id)) {
        let text = fs::read_to_string(store.folder().join(request.file())).unwrap_or_default();
        let (gate_id, next_step) = (&format!("{id}-{}", request.seat), "`loop status` says what became of the loop.");
        let handoff = Handoff {
            gate_id,
            status: &GateStatus::from(fault.kind).to_string(),
            detail: &fault.message,
            next_step,
            request: &text,
            answer: None,
        };
        if let Err(error) = handoff.write(&store.folder().join("headless"), redact::stored) {
            store.warn(&state, &format!("{error:#}"));
        }
    }
    let reply = serde_json::to_string(&reply)?;
    while let Err(error) = files::replace(&paths.reply(), &reply) {
        full_disk.wait(&state, error).await?;
    }
    Ok(())
}

async fn call(store: &Store, state: &Loop, id: RequestId, paths: &RequestFiles) -> Result<CallResult> {
    let request = state.request(id).context("the request is closed")?;
    let seat = state.seat(request.seat).context("the seat is gone")?;
    let Place::Headless { model } = &seat.place else { bail!("the seat is not headless") };
    let mut adapter = Adapter::find(&seat.runner, model.as_deref(), &state.setup().permissions)?;
    adapter.effort.clone_from(&seat.effort);
    let (prompt, interruption) = (fs::read_to_string(store.folder().join(request.file()))?, job::interruption()?);
    let query = Query::new(&prompt, state.setup().files(), Timeout::Silence(state.policy().reply_timeout));
    let query = Query { activity_log: Some(paths.activity()), ..query };
    files::replace_durably(&paths.reservation(), &query.mark)?;
    let cancel = async {
        tokio::select! {
            _ = interruption => {}
            () = until_unwanted(store, id) => {}
        }
    };
    let mut reply = adapter.call(&query, cancel).await?;
    let segment = Segment { gate_id: &format!("{id}-{}", seat.id), attempt: 1, continuation: 0 };
    if let Err(error) = artifacts::log_cost(&store.folder().join("cost.jsonl"), &adapter, &segment, &reply) {
        store.warn(state, &format!("{error:#}"));
    }
    if let Err(fault @ Fault { kind: FaultKind::Auth | FaultKind::Other | FaultKind::Empty, .. }) =
        &mut reply.envelope.answer
    {
        fault.message = format!(
            "{}; the command was `{}`",
            crate::model::text::excerpt(&fault.message, 300),
            adapter.command_line(state.setup().files())
        );
    }
    Ok(reply)
}

/// When another seat has failed the loop, this answer is still worth having for a resume.
async fn until_unwanted(store: &Store, id: RequestId) {
    let mut seen = Default::default();
    loop {
        if std::mem::replace(&mut seen, store.revision()) != seen {
            let halted = |state: &Loop| {
                matches!(
                    state.outcome(),
                    Some(Outcome::Escalated(Reason::Stopped(_) | Reason::TimeCap | Reason::TokenCap))
                )
            };
            if !store.load().is_ok_and(|state| state.request(id).is_some() && !halted(&state)) {
                return;
            }
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}
