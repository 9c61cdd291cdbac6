//! Decides how a text reaches an agent: pasted, or in a file that it can read without a dialog.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::agent::Agent;
use crate::agent::profile::found;
use crate::rules::machine::setup::FOLDER;
use crate::sys::files;

/// Where files for and from an agent that works in this directory are left.
pub fn folder(directory: &Path) -> PathBuf {
    directory.join(FOLDER).join("mail")
}

/// Makes that folder, private and out of git's sight.
pub fn prepare(directory: &Path) -> Result<PathBuf> {
    let folder = folder(directory);
    files::private_folder(&directory.join(FOLDER))?;
    files::private_folder(&folder)?;
    files::replace(&folder.join(".gitignore"), "*\n")?;
    Ok(folder)
}

/// What to paste for the text: if possible, one line that points to `kept`, the text's copy in the worktree.
pub fn wording(agent: &Agent, tag: &str, text: &str, kept: Option<&Path>) -> Result<String> {
    let profile = &agent.runner.profile;
    let is_readable =
        |path: &&Path| profile.files.inbox.is_none() && (profile.files.reads_above_cwd || path.starts_with(&agent.cwd));
    let is_too_large = profile.composer.largest_paste.is_some_and(|largest| text.len() > largest);
    // The user's own prompt may mean to attach a file. A request only quotes other agents.
    let would_attach = kept.is_some() && found(&profile.composer.attachment, text).is_some();
    match kept.filter(is_readable) {
        _ if agent.is_remote && would_attach => Ok(profile.composer.without_attachments(text)),
        _ if agent.is_remote => Ok(text.to_owned()),
        Some(path) => pointer(agent, path),
        None if is_too_large || would_attach => {
            let path = agent.inbox().map_or_else(|| prepare(&agent.cwd), Ok)?.join(format!("loop-{tag}.md"));
            files::replace(&path, text)?;
            pointer(agent, &path)
        }
        None => Ok(text.to_owned()),
    }
}

fn pointer(agent: &Agent, path: &Path) -> Result<String> {
    Ok(format!("Read all of {} and do what it asks.", name(agent, path)?))
}

/// The path to name in a prompt. It is absolute unless it would need quotes, since the agent may have changed its
/// directory.
/// Quoted, it would be harmless even in a shell.
pub fn name(agent: &Agent, path: &Path) -> Result<String> {
    let quoted = |path: &Path| shlex::try_quote(&path.to_string_lossy()).ok().map(|word| word.into_owned());
    let plain = quoted(path).filter(|word| Path::new(word) == path);
    let name = plain.or_else(|| quoted(path.strip_prefix(&agent.cwd).unwrap_or(path)));
    name.with_context(|| format!("cannot name {}", path.display()))
}
