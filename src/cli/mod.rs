//! The command line: a file for each command or family of commands.

mod begin;
mod check;
mod completions;
mod consult;
mod doctor;
mod flags;
mod gate;
mod init;
mod output;
mod panes;
mod peer;
mod plan;
mod prune;
mod report;
mod resume;
mod seating;
mod send;
mod settings;
mod start;
mod status;
mod steer;
#[cfg(test)]
mod tests;
mod verdict;
mod wait;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand};

use self::output::{Exit, Output};
use crate::driver::{self, launch};
use crate::model::id::{RequestId, SeatId};
use crate::model::seat::REVIEWER_VARIABLE;
use crate::runner::Runners;
use crate::store::{Store, catalog};
use crate::{config, demo};

/// Has other AI agents review the work of the one in your tmux pane, until it is clean or you must decide.
#[derive(Parser)]
#[command(name = "loop", version, max_term_width = 110, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print the result as JSON
    #[arg(long, global = true, display_order = 900)]
    json: bool,
}

const AFTER_HELP: &str = "\
Examples:
  loop demo                        See a whole loop, with no account
  loop panes                       Find your agent's pane
  loop start --worker %3 --wait    Have its work reviewed

Exit codes: 0 clean or done, 1 not clean, 2 bad usage or set-up, 3 could not be completed, 4 `wait` timed out.";

#[derive(Subcommand)]
enum Command {
    Start(Box<start::Args>),
    Wait(wait::Args),
    Watch(watch::Args),
    Status(status::Args),
    List(status::ListArgs),
    Report(report::Args),
    Check(check::Args),
    /// Send nothing new until `loop resume`. Answers on their way are still taken
    #[command(after_help = "Example:\n  loop pause")]
    Pause(steer::Which),
    Resume(resume::Args),
    /// End a loop, and close the panes that it opened. No agent is interrupted
    #[command(after_help = "Examples:\n  loop stop\n  loop stop abcd")]
    Stop(steer::Which),
    Extend(resume::ExtendArgs),
    Note(steer::NoteArgs),
    Waive(steer::WaiveArgs),
    Ready(steer::ReadyArgs),
    /// List every tmux pane with its agent and state
    #[command(after_help = "Examples:\n  loop panes\n  loop panes --json")]
    Panes,
    Explain(panes::ExplainArgs),
    Send(send::Args),
    Reset(send::ResetArgs),
    Verdict(verdict::Args),
    Peer(Box<peer::Args>),
    Plan(Box<plan::Args>),
    Consult(Box<consult::Args>),
    Gate(Box<gate::Args>),
    /// Show what is installed and what it can do here. It calls no model
    #[command(after_help = "Example:\n  loop doctor")]
    Doctor,
    /// Run a whole loop with stand-in agents, on a private tmux server and a scratch repository
    #[command(after_help = "Example:\n  loop demo")]
    Demo,
    Init(init::Args),
    /// Show each setting, its value and where that came from. It hides what may be a secret
    #[command(after_help = "Examples:\n  loop config\n  loop config --json")]
    Config,
    Completions(completions::Args),
    Prune(prune::Args),
    #[command(hide = true)]
    Router {
        folder: PathBuf,
    },
    #[command(hide = true)]
    Attend {
        request: RequestId,
        folder: PathBuf,
    },
    #[command(hide = true)]
    StandIn {
        part: demo::Part,
    },
}

pub fn run() -> ExitCode {
    completions::answer_shell();
    let cli = Cli::parse();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(dispatch(cli)));
    result.unwrap_or_else(|error| output::fail(&error)).into()
}

async fn dispatch(cli: Cli) -> Result<Exit> {
    let out = Output { json: cli.json };
    let Some(command) = cli.command else { return watch::run(None, out) };
    match command {
        Command::Watch(args) => watch::run(Some(args), out),
        Command::Start(args) => start::run(*args, out).await,
        Command::Wait(args) => wait::run(args, out).await,
        Command::Status(args) => status::show(&args, out),
        Command::List(args) => status::list(&args, out),
        Command::Report(args) => report::run(&args, out),
        Command::Check(args) => check::run(&args, out),
        Command::Pause(which) => steer::pause(&which, out),
        Command::Resume(args) => resume::resume(args, out).await,
        Command::Stop(which) => steer::stop(&which, out).await,
        Command::Extend(args) => resume::extend(args, out).await,
        Command::Note(args) => steer::note(&args, out).await,
        Command::Waive(args) => steer::waive(args, out).await,
        Command::Ready(args) => steer::ready(&args, out),
        Command::Panes => panes::list(out).await,
        Command::Explain(args) => panes::explain(&args, out).await,
        Command::Send(args) => send::send(&args, out).await,
        Command::Reset(args) => send::reset(&args, out).await,
        Command::Verdict(args) => verdict::run(&args, out),
        Command::Peer(args) => peer::run(*args, out).await,
        Command::Plan(args) => plan::run(*args, out).await,
        Command::Consult(args) => consult::run(*args, out).await,
        Command::Gate(args) => gate::run(*args).await,
        Command::Doctor => doctor::run(out).await,
        Command::Init(args) => init::run(&args, out),
        Command::Config => settings::show(out),
        Command::Completions(args) => completions::print_script(&args),
        Command::Prune(args) => prune::run(&args, out),
        Command::Attend { request, folder } => {
            let _lock = launch::detach()?;
            driver::attendant::attend(Store::at(folder), request).await.map(|()| Exit::Done)
        }
        Command::Demo => demo::run(out.json).await.map(|clean| if clean { Exit::Done } else { Exit::Incomplete }),
        Command::Router { folder } => driver::route(Store::at(folder), launch::detach()?).await.map(|()| Exit::Done),
        Command::StandIn { part } => demo::play(part).map(|()| Exit::Done),
    }
}

/// A reviewer that the loop started bears a variable. One in a pane of the person's is known by its process.
async fn refuse_reviewers() -> Result<()> {
    let refusal = "a reviewer may not start reviews of its own; give your answer instead";
    ensure!(std::env::var_os(REVIEWER_VARIABLE).is_none(), refusal);
    let stores = catalog::current_worktree().map(|root| catalog::in_worktree(&root)).unwrap_or_default();
    for state in stores.iter().filter(|store| store.router().is_some()).filter_map(|store| store.load().ok()) {
        let is_reviewing = |seat| seat != SeatId::WORKER && state.requests.iter().any(|request| request.seat == seat);
        ensure!(!steer::seat_of_caller(&state).await.is_some_and(is_reviewing), refusal);
    }
    Ok(())
}

fn runners() -> Result<Runners> {
    config::runners(&config::user_settings()?.runners)
}
