//! `loop --help`, which lists the daily commands, and `loop --help-all`, which lists every command under headings.

use std::io::{self, IsTerminal};

use clap::Command;
use clap::error::{ContextKind, ContextValue};

/// The commands that a day with a branch needs. Each line fits 80 columns.
pub const DAILY: [(&str, &str); 13] = [
    ("review", "Have this branch reviewed once, and print the findings"),
    ("panes", "Find your agent's tmux pane"),
    ("start", "Have that agent fix the findings, until the branch is clean"),
    ("watch", "Open the dashboard, as plain `loop` does"),
    ("status", "Show what the loop is doing, and whether it needs you"),
    ("add", "Raise a finding of your own, or take your team's"),
    ("waive", "Decide that a finding needs no fix"),
    ("uphold", "Side with a finding that the agent has disputed"),
    ("resume", "Go on after a pause or an escalation"),
    ("check", "Say whether the branch is clean"),
    ("report", "Print the branch's findings and their cost"),
    ("publish", "Put the result on the pull request"),
    ("init", "Write settings, or install the push guard or an agent's hook"),
];
/// Each heading, with the first command under it. The commands keep the order of their declaration, so each has one.
const HEADINGS: [(&str, &str); 6] = [
    ("Review", "start"),
    ("Steer a loop", "pause"),
    ("Results", "report"),
    ("Other kinds of review", "peer"),
    ("Panes", "panes"),
    ("Set-up and upkeep", "demo"),
];
const WIDEST: usize = 110;

pub fn with_daily_commands(program: Command) -> Command {
    let (header, literal) = (*program.get_styles().get_header(), *program.get_styles().get_literal());
    let rows = DAILY.map(|(name, summary)| format!("  {literal}{name:7}{literal:#}  {summary}\n"));
    with_list(program, &format!("\n{header}Every day:{header:#}\n{}", rows.concat()))
}

/// Clap has only one heading for commands.
pub fn with_all_commands(program: Command) -> Command {
    let terminal = io::stdout().is_terminal().then(crossterm::terminal::size).and_then(Result::ok);
    let width = terminal.map_or(WIDEST, |(columns, _)| usize::from(columns).clamp(40, WIDEST));
    let (header, literal) = (*program.get_styles().get_header(), *program.get_styles().get_literal());
    let visible = || program.get_subcommands().filter(|command| !command.is_hide_set());
    let longest = visible().map(|command| command.get_name().len()).max().unwrap_or(0);
    let (mut list, indent) = (String::new(), " ".repeat(longest + 4));
    for command in visible() {
        let (name, about) = (command.get_name(), command.get_about().map(ToString::to_string).unwrap_or_default());
        if let Some((heading, _)) = HEADINGS.iter().find(|(_, first)| *first == name) {
            list += &format!("\n{header}{heading}:{header:#}\n");
        }
        let about = textwrap::wrap(&about, width - indent.len()).join(&format!("\n{indent}"));
        list += &format!("  {literal}{name:longest$}{literal:#}  {about}\n");
    }
    with_list(program, &list)
}

/// Clap suggests hidden commands too.
pub fn without_hidden_commands(mut error: clap::Error, program: &Command) -> clap::Error {
    if let Some(ContextValue::Strings(mut names)) = error.get(ContextKind::SuggestedSubcommand).cloned() {
        names.retain(|name| !program.find_subcommand(name).is_some_and(Command::is_hide_set));
        error.remove(ContextKind::SuggestedSubcommand);
        if !names.is_empty() {
            error.insert(ContextKind::SuggestedSubcommand, ContextValue::Strings(names));
        }
    }
    error
}

fn with_list(program: Command, list: &str) -> Command {
    let header = *program.get_styles().get_header();
    program.help_template(format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n{list}\n{header}Options:{header:#}\n{{options}}{{after-help}}"
    ))
}
