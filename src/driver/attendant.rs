//! Serves one request of a headless seat, in a process apart from the router.
//!
//! So a router that is killed leaves no agent unsupervised, and the next one finds the answer that was paid for.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::gate::papers::{self, Handoff, Segment};
use crate::gate::review::status_of;
use crate::gate::{Adapter, Reply, Request};
use crate::machine::Loop;
use crate::machine::outcome::{Outcome, Reason};
use crate::model::id::RequestId;
use crate::model::seat::Place;
use crate::runner::headless::{Envelope, Fault, FaultKind};
use crate::store::Store;
use crate::{files, job, redact};

/// The files through which the router and an attendant speak.
pub(super) struct Papers(PathBuf);

impl Papers {
    pub fn of(store: &Store, request: RequestId) -> Self {
        Self(store.folder().join("headless").join(request.to_string()))
    }

    /// Locked for as long as the attendant lives.
    pub fn lock(&self) -> PathBuf {
        self.0.with_extension("lock")
    }

    /// Holds the mark of the agent's processes. It is on disk before any of them starts.
    pub fn reservation(&self) -> PathBuf {
        self.0.with_extension("started")
    }

    pub fn reply(&self) -> PathBuf {
        self.0.with_extension("json")
    }
}

pub async fn attend(store: Store, id: RequestId) -> Result<()> {
    let (state, papers) = (store.load()?, Papers::of(&store, id));
    let reply = call(&store, &state, id, &papers).await.unwrap_or_else(|error| {
        let fault = Fault::new(FaultKind::Other, &redact::stored(&format!("{error:#}")));
        Reply { envelope: Envelope::bare(Err(fault)), exit_code: None, seconds: 0.0, stderr: String::new() }
    });
    if let (Err(fault), Some(request)) = (&reply.envelope.answer, state.request(id)) {
        let text = fs::read_to_string(store.folder().join(request.file())).unwrap_or_default();
        let (gate_id, next_step) = (&format!("{id}-{}", request.seat), "`loop status` says what became of the loop.");
        let handoff = Handoff {
            gate_id,
            status: status_of(fault.kind),
            detail: &fault.message,
            next_step,
            request: &text,
            answer: None,
        };
        if let Err(error) = handoff.write(&store.folder().join("headless"), redact::stored) {
            store.warn(&state, &format!("{error:#}"));
        }
    }
    files::replace(&papers.reply(), &serde_json::to_string(&reply)?)
}

async fn call(store: &Store, state: &Loop, id: RequestId, papers: &Papers) -> Result<Reply> {
    let request = state.request(id).context("the request is closed")?;
    let seat = state.seat(request.seat).context("the seat is gone")?;
    let Place::Headless { model } = &seat.place else { bail!("the seat is not headless") };
    let mut adapter = Adapter::find(&seat.runner, model.as_deref(), &state.setup.grant)?;
    let home = tempfile::tempdir_in(store.folder())?;
    adapter.isolate_proxy(None, home.path())?;
    let (prompt, mark, interruption) =
        (fs::read_to_string(store.folder().join(request.file()))?, job::new_mark(), job::interruption()?);
    files::replace_durably(&papers.reservation(), &mark)?;
    let call = Request {
        prompt: &prompt,
        directory: &state.setup.root,
        session: &uuid::Uuid::new_v4().to_string(),
        resume: false,
        mark: &mark,
        deadline: None,
        silence: Some(state.policy.reply_timeout),
    };
    let cancel = async {
        tokio::select! {
            _ = interruption => {}
            () = until_unwanted(store, id) => {}
        }
    };
    let mut reply = adapter.call(&call, cancel).await?;
    let segment = Segment { gate_id: &format!("{id}-{}", seat.id), attempt: 1, continuation: 0 };
    if let Err(error) = papers::log_cost(&store.folder().join("cost.jsonl"), &adapter, &segment, &reply) {
        store.warn(state, &format!("{error:#}"));
    }
    if let Err(fault @ Fault { kind: FaultKind::Auth | FaultKind::Other | FaultKind::Empty, .. }) =
        &mut reply.envelope.answer
    {
        fault.message = format!(
            "{}; the command was `{}`",
            crate::model::text::excerpt(&fault.message, 300),
            adapter.command_line()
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
                matches!(state.outcome, Some(Outcome::Escalated(Reason::Stopped | Reason::TimeCap | Reason::TokenCap)))
            };
            if !store.load().is_ok_and(|state| state.request(id).is_some() && !halted(&state)) {
                return;
            }
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}
