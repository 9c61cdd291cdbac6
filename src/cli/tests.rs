//! What the command line says of itself is true.

use std::collections::BTreeSet;
use std::fs;

use clap::{CommandFactory, Parser};
use regex::Regex;

use super::{CommandLine, help, init};

/// Each command that the user can see, with the words that name it.
fn visible(words: &str, command: &clap::Command) -> Vec<(String, clap::Command)> {
    let below = command.get_subcommands().filter(|below| !below.is_hide_set());
    let below = below.flat_map(|below| visible(&format!("{words} {}", below.get_name()), below));
    std::iter::once((words.to_owned(), command.clone())).chain(below).collect()
}

/// Each call of `loop` in the shell lines, up to an operator or a description.
fn calls(lines: &str) -> Vec<String> {
    let (call, lines) = (Regex::new(r"(?m)(?:^|[ (])(loop(?: [^ |&<>)\n]+)*)").unwrap(), lines.replace("\\\n    ", ""));
    call.captures_iter(&lines).map(|found| found[1].to_owned()).collect()
}

#[track_caller]
fn assert_parses(call: &str) {
    if let Err(error) = CommandLine::try_parse_from(shlex::split(call).unwrap()) {
        panic!("`{call}` does not parse: {error}");
    }
}

#[test]
fn every_command_has_an_example_of_itself_and_every_example_parses() {
    for (words, command) in visible("loop", &CommandLine::command()).into_iter().skip(1) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let section = help.split("\n\n").find(|section| section.starts_with("Example")).unwrap_or_default();
        let calls = calls(section);
        assert!(calls.iter().any(|call| call.starts_with(&words)), "`{words} --help` has no example");
        calls.iter().for_each(|call| assert_parses(call));
    }
}

#[test]
fn the_help_fits_a_small_terminal_and_leads_to_every_command() {
    let daily = help::with_daily_commands(CommandLine::command()).term_width(80).render_help().to_string();
    assert!(daily.lines().count() <= 30 && daily.lines().all(|line| line.len() <= 80), "{daily}");
    assert!(daily.contains("--help-all"));
    assert!(help::DAILY.iter().all(|(name, _)| CommandLine::command().find_subcommand(name).is_some()));
    let all = help::with_all_commands(CommandLine::command()).render_help().to_string();
    for command in CommandLine::command().get_subcommands().filter(|command| !command.is_hide_set()) {
        assert!(all.contains(&format!("\n  {} ", command.get_name())), "{}", command.get_name());
    }
}

#[test]
fn the_skill_teaches_each_protocol_with_commands_that_parse() {
    let taught: Vec<_> = init::SKILL.split('`').skip(1).step_by(2).filter(|code| code.starts_with("loop ")).collect();
    taught.iter().for_each(|call| assert_parses(call));
    for command in ["start", "ready", "peer", "plan", "consult"] {
        assert!(taught.iter().any(|call| call.starts_with(&format!("loop {command} "))), "{command}");
    }
}

#[test]
fn every_command_that_reports_has_a_schema_and_no_other_does() {
    let reports =
        |(words, command): &(String, clap::Command)| !command.has_subcommands() && words != "loop completions";
    let commands = visible("loop", &CommandLine::command()).into_iter().filter(reports);
    let wanted: BTreeSet<_> =
        commands.map(|(words, _)| words["loop ".len()..].replace(' ', "-") + ".schema.json").collect();
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/schemas/output")).unwrap();
    assert_eq!(files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect::<BTreeSet<_>>(), wanted);
}

#[test]
fn a_misspelt_command_leads_to_no_hidden_one() {
    let advice = |word| {
        let error = CommandLine::command().try_get_matches_from(["loop", word]).unwrap_err();
        help::without_hidden_commands(error, &CommandLine::command()).to_string()
    };
    assert!(advice("stat").contains("'stats'") && !advice("stat").contains("stand-in"), "{}", advice("stat"));
    assert!(!advice("supervisor").contains("'supervise'"));
}
