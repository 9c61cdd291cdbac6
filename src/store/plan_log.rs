//! A plan review's log and raw answers, which stay in the project.

use std::path::Path;

use anyhow::Result;

use crate::files;
use crate::machine::Loop;
use crate::machine::plan::Plan;
use crate::model::seat::Place;
use crate::model::text::printable;

pub const LOG: &str = "PLAN-REVIEW-LOG.md";
pub const FOLDER: &str = ".plan-reviews";

/// Appends the entries that the log lacks. A comment closes each, so a crash can neither lose nor double one.
pub(super) fn publish(state: &Loop, plan: &Plan) -> Result<()> {
    let root = &state.setup.root;
    let mut folders: Vec<_> =
        Path::new(&plan.raw_folder).ancestors().filter(|folder| *folder != Path::new("")).collect();
    folders.reverse();
    folders.into_iter().try_for_each(|folder| files::private_folder(&root.join(folder)))?;
    if !root.join(FOLDER).join(".gitignore").exists() {
        files::replace(&root.join(FOLDER).join(".gitignore"), "*\n")?;
    }
    for (name, answer) in plan.entries.iter().filter_map(|entry| entry.raw.as_ref()) {
        let path = root.join(&plan.raw_folder).join(name);
        if !path.exists() {
            files::replace(&path, answer)?;
        }
    }
    let reviewers = state.reviewers().map(|seat| match &seat.place {
        Place::Headless { model: Some(model) } | Place::Opened { model: Some(model), .. } => {
            format!("\n- {}/{model}", seat.runner)
        }
        _ => format!("\n- {}", seat.runner),
    });
    let heading = format!(
        "# Plan Review Log: {}\n\nMAX_ROUNDS={}\nReviewers:{}",
        plan.title,
        state.policy.max_cycles,
        reviewers.collect::<String>()
    );
    let written =
        String::from_utf8_lossy(&files::read_plain(&root.join(&plan.log_file)).unwrap_or_default()).into_owned();
    let entries = std::iter::once(&heading).chain(plan.entries.iter().map(|entry| &entry.text)).enumerate();
    let closed = entries.map(|(index, text)| (text, format!("<!-- {} {index} -->", state.id)));
    let missing: String = closed
        .filter(|(_, mark)| !written.contains(mark))
        .map(|(text, mark)| format!("{}\n\n{mark}\n\n", printable(text)))
        .collect();
    if missing.is_empty() { Ok(()) } else { files::append_lines(&root.join(&plan.log_file), &missing) }
}
