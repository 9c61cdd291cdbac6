//! `loop --help`, with the commands under headings. Clap has only one heading for them.

use std::io::{self, IsTerminal};

use clap::Command;

/// Each heading, with the first command under it. The commands keep the order of their declaration, so each has one.
pub const HEADINGS: [(&str, &str); 6] = [
    ("Every day", "start"),
    ("Steer a loop", "pause"),
    ("Results", "report"),
    ("Other kinds of review", "peer"),
    ("Panes", "panes"),
    ("Set-up and upkeep", "demo"),
];
pub const WIDEST: usize = 110;

pub fn with_headings(program: Command) -> Command {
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
    program.help_template(format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n{list}\n{header}Options:{header:#}\n{{options}}{{after-help}}"
    ))
}
