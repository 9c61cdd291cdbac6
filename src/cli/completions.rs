//! `loop completions`, and the answers that its script asks `loop` for at each Tab.

use anyhow::Result;
use clap::{Arg, Command, CommandFactory};
use clap_complete::env::{Bash, EnvCompleter, Fish, Zsh};
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate as Candidate};

use super::output::{Exit, Output};
use super::{CommandLine, runners};
use crate::agent::headless;
use crate::app::branch;
use crate::app::installed::OTHER;
use crate::config;
use crate::model::review::Severity;
use crate::model::text::excerpt;
use crate::render::prompt;
use crate::seat::pane::discover::PaneSurvey;
use crate::store::catalog;
use crate::sys::tmux::Tmux;

/// Set by the script, to the name of its shell.
const VARIABLE: &str = "LOOP_COMPLETE";
const PROGRAM: &str = "loop";
const LONGEST_HELP: usize = 60;

/// Print the script that completes commands, flags, live panes, runners and loop ids
#[derive(clap::Args)]
#[command(after_help = "\
Examples, for your shell's start-up file:
  eval \"$(loop completions bash)\"
  source <(loop completions zsh)
  loop completions fish | source")]
pub struct CompletionsArgs {
    shell: Shell,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub fn print_script(args: &CompletionsArgs) -> Result<Exit> {
    let (shell, addition): (&dyn EnvCompleter, _) = match args.shell {
        Shell::Bash => (&Bash, include_str!("completions.bash")),
        Shell::Zsh => (&Zsh, ""),
        Shell::Fish => (&Fish, ""),
    };
    let mut script = Vec::new();
    shell.write_registration(VARIABLE, PROGRAM, PROGRAM, PROGRAM, &mut script)?;
    Output { json: false }.print(&(), String::from_utf8(script)? + addition).map(|()| Exit::Done)
}

/// If a shell is asking for completions, prints them and ends the process. Otherwise only reads one variable.
pub fn answer_shell() {
    CompleteEnv::with_factory(|| with_candidates(CommandLine::command())).var(VARIABLE).complete();
}

fn with_candidates(command: Command) -> Command {
    let name = command.get_name().to_owned();
    let complete = |arg: Arg| match candidates_for(&name, &arg) {
        Some(candidates) => arg.add(ArgValueCandidates::new(candidates)),
        None => arg,
    };
    command.mut_args(complete).mut_subcommands(with_candidates)
}

/// Chooses by the value's name in the help, so a new flag that takes a PANE completes with no change here.
fn candidates_for(command: &str, arg: &Arg) -> Option<fn() -> Vec<Candidate>> {
    Some(match (command, arg.get_value_names()?.first()?.as_str()) {
        ("explain", "PANE") => || panes(|_| true),
        (_, "PANE") => agent_panes,
        (_, "SEAT" | "[rN=]SEAT") => seats,
        ("gate", "RUNNER") | (_, "CLI") => || headless_runners().into_iter().map(Candidate::new).collect(),
        (_, "RUNNER") => || pane_runners().into_iter().map(Candidate::new).collect(),
        (_, "HOOK") => hooks,
        ("templates", "NAME") => || prompt::built_in().into_keys().map(Candidate::new).collect(),
        ("gate", "ID") => return None,
        (_, "ID" | "ID|FILE") => loops,
        (_, "FINDING") => findings,
        ("waive", "SEVERITY") => || Severity::ALL.map(|it| Candidate::new(it.name())).into(),
        (_, "SEVERITY") => blocking_severities,
        _ => return None,
    })
}

fn described(value: String, help: &str) -> Candidate {
    Candidate::new(value).help(Some(excerpt(help, LONGEST_HELP).into()))
}

/// A fault gives no candidates, since a message would land in the middle of the user's line.
fn panes(wanted: fn(&PaneSurvey) -> bool) -> Vec<Candidate> {
    let survey = || -> Result<_> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(PaneSurvey::all(&runners()?, &Tmux::ambient()))
    };
    let describe = |survey: PaneSurvey| {
        let info = &survey.info;
        let program = survey.agent.as_ref().map_or(&info.command, |(agent, _)| &agent.runner.name);
        let help = format!("{program} in {}, {}", info.position, survey.reading().state);
        // A hidden candidate is offered once nothing else fits what was typed.
        [described(info.pane.id.to_string(), &help), described(info.position.clone(), &help).hide(true)]
    };
    let is_plain = |candidate: &Candidate| {
        // Bash inserts a candidate unquoted, and a session can have any name.
        candidate.get_value().to_string_lossy().chars().all(|c| c.is_alphanumeric() || "%:._-".contains(c))
    };
    survey().unwrap_or_default().into_iter().filter(wanted).flat_map(describe).filter(is_plain).collect()
}

fn agent_panes() -> Vec<Candidate> {
    panes(|survey| survey.agent.is_ok())
}

fn seats() -> Vec<Candidate> {
    let with_other = |runners: Vec<String>| runners.into_iter().chain([OTHER.to_owned()]);
    let new = with_other(pane_runners()).map(|name| format!("new:{name}"));
    let headless = with_other(headless_runners()).map(|name| format!("headless:{name}"));
    agent_panes().into_iter().chain(new.chain(headless).map(Candidate::new)).collect()
}

fn pane_runners() -> Vec<String> {
    runners().iter().flat_map(|runners| runners.iter()).map(|runner| runner.name.clone()).collect()
}

fn hooks() -> Vec<Candidate> {
    let runners = runners();
    let hooked = runners.iter().flat_map(|runners| runners.iter()).filter(|runner| runner.profile.files.hook.is_some());
    ["pre-push"].into_iter().chain(hooked.map(|runner| runner.name.as_str())).map(Candidate::new).collect()
}

fn headless_runners() -> Vec<String> {
    let own = config::user_settings().unwrap_or_default().headless.into_keys();
    headless::all().map(|cli| cli.name.to_owned()).chain(own).collect()
}

fn loops() -> Vec<Candidate> {
    let stores = catalog::current_worktree().map_or_else(catalog::everywhere, |root| catalog::in_worktree(&root));
    // A stranger's branch can carry a `.loop` folder, with any names in it.
    let is_plain = |id: &str| id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let states = stores.iter().filter_map(|store| store.load().ok()).filter(|state| is_plain(state.id()));
    states
        .map(|state| described(state.id().to_owned(), &format!("{} {}", state.protocol().name(), state.status())))
        .collect()
}

fn findings() -> Vec<Candidate> {
    let Ok(state) = branch::find(None).and_then(|store| store.load()) else { return Vec::new() };
    state.blocking().map(|finding| described(finding.id.to_string(), &finding.latest().remark.text)).collect()
}

fn blocking_severities() -> Vec<Candidate> {
    let names = Severity::ALL.into_iter().map(Severity::name);
    names.filter(|name| config::blocking_severity(name).is_ok()).map(Candidate::new).collect()
}
