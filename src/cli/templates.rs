//! `loop templates`.

use anyhow::{Context, Result};

use super::output::{Exit, Output};
use crate::render::prompt;

/// List the built-in templates of the requests, or print one
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  loop templates\n  loop templates review")]
pub struct TemplatesArgs {
    /// The template to print
    #[arg(value_name = "NAME")]
    name: Option<String>,
}

pub fn run(args: &TemplatesArgs, out: Output) -> Result<Exit> {
    let mut templates = prompt::built_in();
    let text = match &args.name {
        None => templates.keys().cloned().collect::<Vec<_>>().join("\n"),
        Some(name) => {
            templates.retain(|file, _| file == name || file.strip_suffix(".md") == Some(name));
            let source = templates.values().next().cloned();
            source.with_context(|| format!("there is no template `{name}`; `loop templates` lists them"))?
        }
    };
    out.print(&templates, text).map(|()| Exit::Done)
}
