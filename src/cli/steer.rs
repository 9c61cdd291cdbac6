//! `loop pause`, `stop`, `note`, `waive` and `ready`.

use anyhow::{Result, bail, ensure};

use super::output::{Exit, Output};
use crate::driver::{close_opened_panes, launch};
use crate::machine::steering::Order;
use crate::machine::{Input, Loop};
use crate::model::id::{FindingId, SeatId};
use crate::model::review::Severity;
use crate::model::seat::REVIEWER_VARIABLE;
use crate::pane::caller::Caller;
use crate::redact;
use crate::report::status::Status;
use crate::runner::Runners;
use crate::store::{Store, catalog};
use crate::tmux::Tmux;

// A loop, for commands that take no other argument.
#[derive(clap::Args)]
pub struct Which {
    /// The loop's id, or its last four letters [default: this worktree's latest loop]
    #[arg(value_name = "ID")]
    loop_id: Option<String>,
    /// The same, as a flag
    #[arg(long, conflicts_with = "loop_id")]
    id: Option<String>,
}

impl Which {
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref().or(self.loop_id.as_deref())
    }

    pub fn find(&self) -> Result<Store> {
        catalog::find(self.id())
    }
}

#[derive(clap::Args)]
pub struct IdFlag {
    /// The loop's id, or its last four letters [default: this worktree's latest loop]
    #[arg(long)]
    id: Option<String>,
}

impl IdFlag {
    pub fn find(&self) -> Result<Store> {
        catalog::find(self.id.as_deref())
    }
}

/// Add your own words to the next request
#[derive(clap::Args)]
#[command(after_help = "Example:\n  loop note 'Keep the old endpoint; do not touch the schema'")]
pub struct NoteArgs {
    #[arg(allow_hyphen_values = true)]
    text: String,
    #[command(flatten)]
    which: IdFlag,
}

/// Decide that findings need no fix. Only a person may, and reviewers see the reason
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  loop waive F3 F7 --reason 'Out of scope'\n  loop waive --severity nit --reason 'Later'"
)]
pub struct WaiveArgs {
    #[arg(value_name = "FINDING", required_unless_present = "severity", value_delimiter = ',')]
    findings: Vec<FindingId>,
    /// Every open finding of this severity
    #[arg(long)]
    severity: Option<Severity>,
    #[arg(long, value_name = "TEXT")]
    reason: String,
    #[command(flatten)]
    which: IdFlag,
}

/// Say that the worker is ready for review, in place of its ready line
#[derive(clap::Args)]
#[command(after_help = "Example:\n  loop ready --validation 'cargo test: 41 passed'")]
pub struct ReadyArgs {
    /// What was changed
    #[arg(long, value_name = "TEXT")]
    summary: Option<String>,
    /// The checks that were run, if the worker's answer does not give them
    #[arg(long, value_name = "TEXT")]
    validation: Option<String>,
    #[command(flatten)]
    which: Which,
}

/// Saves the orders, all or none.
pub fn give(store: &Store, orders: impl IntoIterator<Item = Order>) -> Result<Loop> {
    Ok(store.apply(orders.into_iter().map(Input::Order))??)
}

/// Says what was done, and then what the loop waits for, if anything.
pub fn confirm(store: &Store, done: &str, out: Output) -> Result<Exit> {
    let (pid, state) = (store.router(), store.load()?);
    let status = Status::of(&state, pid);
    let next =
        status.next_step.as_ref().or(status.needs_you.as_ref()).map(|step| format!(" {step}")).unwrap_or_default();
    out.print(&status, format!("{done}{next}")).map(|()| Exit::Done)
}

/// The seat whose agent runs this command. If tmux is out of reach, an agent of a seat's runner is taken to be one.
pub async fn seat_of_caller(state: &Loop) -> Option<SeatId> {
    let runners = Runners::load(&state.setup.runners).ok()?;
    let socket = &state.panes().next()?.socket;
    let seat = match Caller::identify(&runners, &Tmux::at(socket)).await {
        Ok(caller) => state.seats.iter().find(|seat| seat.pane().is_some_and(|pane| caller.may_be_in(pane))),
        Err(error) if error.downcast_ref().is_some_and(crate::tmux::TmuxError::is_final) => None,
        Err(_) => state.seats.first(),
    };
    seat.map(|seat| seat.id)
}

pub async fn ensure_person(state: &Loop, act: &str) -> Result<()> {
    if seat_of_caller(state).await.is_some() || std::env::var_os(REVIEWER_VARIABLE).is_some() {
        bail!("only a person may {act}, and an agent of this loop is running this command; ask your person to run it");
    }
    Ok(())
}

pub fn pause(which: &Which, out: Output) -> Result<Exit> {
    let store = which.find()?;
    give(&store, [Order::Pause])?;
    confirm(&store, "Paused. `loop resume` goes on.", out)
}

pub async fn stop(which: &Which, out: Output) -> Result<Exit> {
    let store = which.find()?;
    let state = give(&store, [Order::Stop])?;
    if store.ensure_ours(&state).is_ok() {
        close_opened_panes(&store, &state).await;
        if !state.outbox.is_empty() {
            launch::ensure_router(&store)?;
        }
    }
    confirm(&store, &format!("Stopped loop {}.", state.id), out)
}

pub async fn note(args: &NoteArgs, out: Output) -> Result<Exit> {
    ensure!(!args.text.trim().is_empty(), "the note is empty; give some text");
    let store = args.which.find()?;
    ensure_person(&store.load()?, "add a note").await?;
    give(&store, [Order::Note(redact::credentials(&args.text))])?;
    confirm(&store, "The note goes into the next request.", out)
}

pub async fn waive(args: WaiveArgs, out: Output) -> Result<Exit> {
    ensure!(!args.reason.trim().is_empty(), "the reason is empty; say why, since the reviewers and the record show it");
    let store = args.which.find()?;
    ensure_person(&store.load()?, "waive a finding").await?;
    let reason = redact::credentials(&args.reason);
    let state = give(&store, [Order::Waive { findings: args.findings, severity: args.severity, reason }])?;
    let open = crate::model::text::count(state.blocking().count(), "blocking finding");
    confirm(&store, &format!("Waived; {open} open."), out)
}

pub fn ready(args: &ReadyArgs, out: Output) -> Result<Exit> {
    let store = args.which.find()?;
    let words = |text: &Option<String>| text.as_deref().filter(|text| !text.trim().is_empty()).map(redact::credentials);
    give(&store, [Order::Ready { summary: words(&args.summary), validation: words(&args.validation) }])?;
    confirm(&store, "The worker counts as ready once its turn has ended.", out)
}
