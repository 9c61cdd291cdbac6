//! `loop pause`, `stop`, `note` and `ready`.

use anyhow::Result;

use super::output::{Exit, Output};
use crate::app::{branch, steer};
use crate::render::report::status::Status;
use crate::store::Store;

// A loop, for commands that take no other argument.
#[derive(clap::Args)]
pub struct IdArgument {
    /// The loop's id, or its last four letters [default: this branch's latest loop]
    #[arg(value_name = "ID")]
    loop_id: Option<String>,
    /// The loop's id, as a flag
    #[arg(long, conflicts_with = "loop_id")]
    id: Option<String>,
}

impl IdArgument {
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref().or(self.loop_id.as_deref())
    }

    pub fn find(&self) -> Result<Store> {
        branch::find(self.id())
    }
}

#[derive(clap::Args)]
pub struct IdFlag {
    /// The loop's id, or its last four letters [default: this branch's latest loop]
    #[arg(long)]
    id: Option<String>,
}

impl IdFlag {
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    pub fn find(&self) -> Result<Store> {
        branch::find(self.id())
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
    which: IdArgument,
}

/// Says what was done, and then what the loop waits for, if anything.
pub fn confirm(store: &Store, done: &str, out: Output) -> Result<Exit> {
    let (pid, state) = (store.router(), store.load()?);
    confirm_with(&Status::of(&state, pid), done, out)
}

pub fn confirm_with(status: &Status, done: &str, out: Output) -> Result<Exit> {
    let next =
        status.next_step.as_ref().or(status.needs_you.as_ref()).map(|step| format!(" {step}")).unwrap_or_default();
    out.print(status, format!("{done}{next}")).map(|()| Exit::Done)
}

pub fn pause(which: &IdArgument, out: Output) -> Result<Exit> {
    let store = which.find()?;
    steer::pause(&store)?;
    confirm(&store, &format!("Paused. `{}` goes on.", store.load()?.commands().resume), out)
}

pub async fn stop(which: &IdArgument, out: Output) -> Result<Exit> {
    let store = which.find()?;
    let state = steer::stop(&store).await?;
    confirm(&store, &format!("Stopped loop {}.", state.id()), out)
}

pub async fn note(args: &NoteArgs, out: Output) -> Result<Exit> {
    let store = args.which.find()?;
    steer::note(&store, &args.text).await?;
    let done =
        "The note goes into the next request, and into the report, which `loop publish` posts to the pull request.";
    confirm(&store, done, out)
}

pub fn ready(args: &ReadyArgs, out: Output) -> Result<Exit> {
    let store = args.which.find()?;
    steer::ready(&store, args.summary.as_deref(), args.validation.as_deref())?;
    confirm(&store, "The worker counts as ready once its turn has ended.", out)
}
