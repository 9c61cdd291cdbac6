//! Writes the log and the raw answers of a plan review into the project.

use std::path::Path;

use anyhow::Result;

use crate::model::text::printable;
use crate::rules::machine::Loop;
use crate::rules::protocol::plan::Plan;
use crate::sys::files;

/// Appends the entries that the log lacks. Each entry ends in a marker comment, so a crash can neither lose nor repeat
/// an entry.
pub(super) fn publish(state: &Loop, plan: &Plan) -> Result<()> {
    let root = &state.setup().root;
    let mut folders: Vec<_> =
        Path::new(&plan.raw_folder).ancestors().filter(|folder| *folder != Path::new("")).collect();
    folders.reverse();
    folders.iter().try_for_each(|folder| files::private_folder(&root.join(folder)))?;
    if let Some(ignore) = folders.first().map(|top| root.join(top).join(".gitignore")).filter(|it| !it.exists()) {
        files::replace(&ignore, "*\n")?;
    }
    for (name, answer) in plan.entries.iter().filter_map(|entry| entry.raw.as_ref()) {
        let path = root.join(&plan.raw_folder).join(name);
        if !path.exists() {
            files::replace(&path, answer)?;
        }
    }
    let written =
        String::from_utf8_lossy(&files::read_plain(&root.join(&plan.log_file)).unwrap_or_default()).into_owned();
    let heading = state.plan_log_heading(plan);
    let entries = std::iter::once(&heading).chain(plan.entries.iter().map(|entry| &entry.text)).enumerate();
    let closed = entries.map(|(index, text)| (text, format!("<!-- {} {index} -->", state.id())));
    let missing: String = closed
        .filter(|(_, mark)| !written.contains(mark))
        .map(|(text, mark)| format!("{}\n\n{mark}\n\n", printable(text)))
        .collect();
    if missing.is_empty() { Ok(()) } else { files::append_lines(&root.join(&plan.log_file), &missing) }
}
