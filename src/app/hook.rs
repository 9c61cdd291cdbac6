//! Installs and removes the end-of-turn hook that starts a loop, beside the user's own hooks.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstRootNode};
use serde_json::Value;

use crate::agent::Runner;
use crate::agent::profile::Hook;
use crate::seat::headless::find_program;
use crate::seat::launch::LARGEST_SETTINGS;
use crate::sys::files;

/// These words tell our hook from the user's own hooks.
const ARGUMENTS: &str = "start --if-needed --from-hook";
/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// One of the agent's files, given as its profile gives them.
pub fn path_of(runner: &Runner, file: &str) -> Result<PathBuf> {
    let (files, home) = (&runner.profile.files, etcetera::home_dir().context("there is no home folder; set HOME")?);
    let set = |name: &str| std::env::var_os(name).filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let in_config = file.strip_prefix("~/.config/").and_then(|rest| Some(set("XDG_CONFIG_HOME")?.join(rest)));
    Ok(in_config.unwrap_or_else(|| match file.strip_prefix("~/") {
        Some(below_home) => home.join(below_home),
        None => files.folder(set, &home).join(file),
    }))
}

/// Adds or removes the hook. Returns the hook's file, and whether the file had to change.
pub fn set(runner: &Runner, is_wanted: bool) -> Result<(PathBuf, bool)> {
    let hook = runner.profile.files.hook.as_ref().with_context(|| {
        format!("loop knows of no end-of-turn hook in {}; have it run `loop start --if-needed` instead", runner.name)
    })?;
    let path = path_of(runner, &hook.file)?;
    // The settings may be a link into the user's dotfiles, which must stay one.
    let real = behind_links(&path)?;
    let before = real.exists().then(|| files::read_with_line_ends(&real, LARGEST_SETTINGS)).transpose()?;
    let entry = is_wanted.then(|| entry(hook)).transpose()?;
    let after = match &hook.event {
        Some(event) => edit(before.as_deref(), event, entry.as_deref())
            .with_context(|| format!("cannot change {}; fix it, or add the hook by hand", path.display()))?,
        None => {
            let is_ours = before.as_ref().is_none_or(|text| text.contains(ARGUMENTS));
            ensure!(is_ours, "{} is a file of your own; rename it", path.display());
            entry.map(|entry| entry + "\n")
        }
    };
    let changes = after != before;
    if changes {
        save(&real, after.as_deref())?;
    }
    Ok((path, changes))
}

/// The file that a path leads to, even if that file does not exist yet.
fn behind_links(path: &Path) -> Result<PathBuf> {
    let mut real = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(target) = real.read_link() else { return Ok(real) };
        real.pop();
        real.push(target);
    }
    bail!("{} is a link that leads in a circle; point it at a file", path.display())
}

fn entry(hook: &Hook) -> Result<String> {
    let program = match find_program("loop") {
        Some(_) => "loop".to_owned(),
        None => shlex::try_quote(&std::env::current_exe()?.to_string_lossy())?.into_owned(),
    };
    // Some agents take a hook's output or its failure as a reason to go on.
    Ok(hook.entry.replace("{command}", &Value::from(format!("{program} {ARGUMENTS} >/dev/null || true")).to_string()))
}

/// The settings with this entry, or none, in place of ours. Comments and layout stay.
fn edit(text: Option<&str>, event: &str, entry: Option<&str>) -> Result<Option<String>> {
    let root = CstRootNode::parse(text.unwrap_or_default(), &ParseOptions::default())?;
    let list = root.object_value().and_then(|it| it.object_value("hooks")).and_then(|it| it.array_value(event));
    let is_ours = |item: &CstNode| item.to_string().contains(ARGUMENTS);
    let mut ours = list.as_ref().map(|list| list.elements()).unwrap_or_default();
    ours.retain(is_ours);
    if ours.is_empty() == entry.is_none() {
        return Ok(text.map(str::to_owned));
    }
    let hooks = root.object_value_or_create().and_then(|it| it.object_value_or_create("hooks"));
    let hooks = hooks.context("`hooks` is no object")?;
    let list = hooks.array_value_or_create(event).with_context(|| format!("`hooks.{event}` is no list"))?;
    for item in ours {
        // The user may have added commands of their own to our group.
        let group = item.as_object().and_then(|it| it.array_value("hooks")).map(|it| it.elements()).unwrap_or_default();
        match group.iter().all(is_ours) {
            true => item.remove(),
            false => group.into_iter().filter(is_ours).for_each(CstNode::remove),
        }
    }
    if let Some(entry) = entry {
        list.append(input(serde_json::from_str(entry)?));
    } else if let Some(empty) = hooks.get(event).filter(|_| list.elements().is_empty()) {
        empty.remove();
        let section = root.object_value().and_then(|it| it.get("hooks")).filter(|_| hooks.properties().is_empty());
        if let Some(section) = section {
            section.remove();
        }
    }
    Ok(Some(root.to_string()))
}

fn input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(map) => CstInputValue::Object(map.into_iter().map(|(key, it)| (key, input(it))).collect()),
    }
}

fn save(path: &Path, text: Option<&str>) -> Result<()> {
    let Some(text) = text else {
        return fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()));
    };
    // The file may hold a key, so it must never be more readable than it was.
    let permissions = path.metadata().map(|it| it.permissions());
    files::make_parent(path)?;
    files::replace_privately(path, text)?;
    permissions.into_iter().try_for_each(|permissions| Ok(fs::set_permissions(path, permissions)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENTRY: &str = r#"{"hooks": [{"command": "loop start --if-needed --from-hook"}]}"#;

    #[test]
    fn the_hook_comes_and_goes_beside_the_users_own() {
        let own = "{\n  // Mine.\n  \"hooks\": {\n    \"Stop\": [\n      {\"hooks\": [{\"command\": \"say done\"}]}\n    ]\n  }\n}\n";
        let added = edit(Some(own), "Stop", Some(ENTRY)).unwrap().unwrap();
        assert!(added.contains("// Mine.") && added.contains("say done") && added.contains(ARGUMENTS));
        assert_eq!(edit(Some(&added), "Stop", Some(ENTRY)).unwrap().unwrap(), added);
        assert_eq!(edit(Some(&added), "Stop", None).unwrap().unwrap(), own);
        let added = edit(Some(&own.replace('\n', "\r\n")), "Stop", Some(ENTRY)).unwrap().unwrap();
        assert_eq!(added.matches('\n').count(), added.matches("\r\n").count());
    }

    #[test]
    fn settings_of_another_shape_are_left_alone() {
        assert_eq!(edit(None, "Stop", None).unwrap(), None);
        for text in ["{", "[]", r#"{"hooks": []}"#, r#"{"hooks": {"Stop": "x"}}"#] {
            assert!(edit(Some(text), "Stop", Some(ENTRY)).is_err(), "{text}");
        }
    }
}
