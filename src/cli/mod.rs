//! The command line: a file for each command or family of commands.

mod add;
mod begin;
mod check;
mod completions;
mod consult;
mod doctor;
mod flags;
mod gate;
mod help;
mod init;
mod output;
mod panes;
mod peer;
mod plan;
mod prune;
mod publish;
mod report;
mod resume;
mod review;
#[cfg(test)]
mod schemas;
mod send;
mod settings;
mod start;
mod stats;
mod status;
mod steer;
mod templates;
#[cfg(test)]
mod tests;
mod verdict;
mod wait;
mod waive;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::output::{Exit, Output};
use crate::app::router::{self, launch};
use crate::config::user_runners as runners;
use crate::demo;
use crate::model::id::RequestId;
use crate::store::Store;

/// Has AI agents review your branch, and your own agent fix it, until it is clean.
#[derive(Parser)]
#[command(name = "loop", version, max_term_width = 110, after_help = AFTER_HELP)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print the result as JSON
    #[arg(long, global = true, display_order = 900)]
    json: bool,
    /// List every command
    #[arg(long, display_order = 901)]
    help_all: bool,
}

const AFTER_HELP: &str = "\
`loop demo` shows it all with no account. `loop COMMAND --help` has examples.
Exit codes: 0 clean or done, 1 not clean, 2 bad usage or set-up,
3 could not be completed, 4 `wait` timed out.";

#[derive(Subcommand)]
enum Command {
    Start(Box<start::StartArgs>),
    Review(Box<review::ReviewArgs>),
    Watch(watch::WatchArgs),
    Status(status::StatusArgs),
    Wait(wait::WaitArgs),
    Check(check::CheckArgs),
    /// Send nothing new until `loop resume`. Answers on their way are still taken
    #[command(after_help = "Example:\n  loop pause")]
    Pause(steer::IdArgument),
    Resume(resume::ResumeArgs),
    Extend(resume::ExtendArgs),
    Finish(resume::FinishArgs),
    Accept(waive::AcceptArgs),
    Waive(waive::WaiveArgs),
    Add(add::AddArgs),
    Uphold(resume::UpholdArgs),
    Note(steer::NoteArgs),
    Ready(steer::ReadyArgs),
    /// End a loop, and close the panes that it opened. No agent is interrupted
    #[command(after_help = "Examples:\n  loop stop\n  loop stop abcd")]
    Stop(steer::IdArgument),
    Report(report::ReportArgs),
    Publish(publish::PublishArgs),
    List(status::ListArgs),
    Stats(stats::StatsArgs),
    Peer(Box<peer::PeerArgs>),
    Plan(Box<plan::PlanArgs>),
    Consult(Box<consult::ConsultArgs>),
    Gate(Box<gate::GateArgs>),
    Verdict(verdict::VerdictArgs),
    /// List every tmux pane with its agent and state
    #[command(after_help = "Examples:\n  loop panes\n  loop panes --json")]
    Panes,
    Explain(panes::ExplainArgs),
    Send(send::SendArgs),
    Reset(send::ResetArgs),
    /// Follow a branch from its first review to its merge with stand-in agents, on a private tmux server and a scratch repository
    #[command(after_help = "Example:\n  loop demo")]
    Demo,
    /// Show what is installed and what it can do here. It calls no model
    #[command(after_help = "Example:\n  loop doctor")]
    Doctor,
    Init(init::InitArgs),
    Config(settings::ConfigArgs),
    Templates(templates::TemplatesArgs),
    Completions(completions::CompletionsArgs),
    Prune(prune::PruneArgs),
    #[command(hide = true)]
    Router {
        folder: PathBuf,
    },
    #[command(hide = true)]
    Supervise {
        request: RequestId,
        folder: PathBuf,
    },
    #[command(hide = true)]
    StandIn {
        part: demo::StandInRole,
    },
}

pub fn run() -> ExitCode {
    completions::answer_shell();
    let matches = help::with_daily_commands(CommandLine::command()).try_get_matches();
    let matches = matches.unwrap_or_else(|error| help::without_hidden_commands(error, &CommandLine::command()).exit());
    let cli = CommandLine::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(dispatch(cli)));
    result.unwrap_or_else(|error| output::fail(&error)).into()
}

async fn dispatch(cli: CommandLine) -> Result<Exit> {
    let out = Output { json: cli.json };
    if cli.help_all {
        return Ok(help::with_all_commands(CommandLine::command()).print_help().map(|()| Exit::Done)?);
    }
    let Some(command) = cli.command else { return watch::run(None, out) };
    match command {
        Command::Watch(args) => watch::run(Some(args), out),
        Command::Start(args) => start::run(*args, out).await,
        Command::Wait(args) => wait::run(args, out).await,
        Command::Status(args) => status::show(&args, out),
        Command::List(args) => status::list(&args, out),
        Command::Report(args) => report::run(&args, out),
        Command::Publish(args) => publish::run(&args, out).await,
        Command::Stats(args) => stats::run(&args, out),
        Command::Check(args) => check::run(&args, out),
        Command::Pause(which) => steer::pause(&which, out),
        Command::Resume(args) => resume::resume(args, out).await,
        Command::Stop(which) => steer::stop(&which, out).await,
        Command::Extend(args) => resume::extend(args, out).await,
        Command::Add(args) => add::run(&args, out).await,
        Command::Uphold(args) => resume::uphold(args, out).await,
        Command::Note(args) => steer::note(&args, out).await,
        Command::Waive(args) => waive::run(args, out).await,
        Command::Accept(args) => waive::accept(&args, out).await,
        Command::Finish(args) => resume::finish(args, out).await,
        Command::Review(args) => review::run(*args, out).await,
        Command::Templates(args) => templates::run(&args, out),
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
        Command::Config(args) => settings::run(&args, out),
        Command::Completions(args) => completions::print_script(&args),
        Command::Prune(args) => prune::run(&args, out),
        Command::Supervise { request, folder } => {
            let _lock = launch::detach()?;
            router::supervisor::supervise(Store::at(folder), request).await.map(|()| Exit::Done)
        }
        Command::Demo => demo::run(out.json).await.map(|clean| if clean { Exit::Done } else { Exit::Incomplete }),
        Command::Router { folder } => router::route(Store::at(folder), launch::detach()?).await.map(|()| Exit::Done),
        Command::StandIn { part } => demo::play(part).map(|()| Exit::Done),
    }
}
