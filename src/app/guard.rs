//! Installs `loop check` as git's pre-push hook, beside any hook that is there.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::sys::files;
use crate::sys::git::Repo;

const HOOK: &str = include_str!("../../templates/init/pre-push");
/// Tells the hook from another.
const SIGNATURE: &str = "# The push guard. `loop init --hook pre-push` wrote this file";
/// For a hook of the user's own. It gives the list of refs back to the commands that follow.
const OWN_LINES: &str = r#"refs=$(cat)
[ -z "$refs" ] || printf '%s\n' "$refs" | loop check --pushing-to "$1" || exit
exec <<EOF
$refs
EOF"#;
const LEFTHOOK: &str = r#"  pre-push:
    commands:
      loop:
        run: refs=$(cat); [ -z "$refs" ] || printf '%s\n' "$refs" | loop check --pushing-to {1}
        use_stdin: true"#;
const PRE_COMMIT: &str = "  - repo: local
    hooks:
      - {id: loop, name: loop, entry: loop check, language: system, stages: [pre-push], pass_filenames: false, always_run: true}
Then run `pre-commit install --hook-type pre-push`. It tells its hooks of only the first ref of a push";

/// The hook, once it is in place.
pub struct Installed {
    pub path: PathBuf,
    pub has_changed: bool,
    /// What else the user should know.
    pub notes: Vec<String>,
}

pub fn install(repo: &Repo) -> Result<Installed> {
    crate::sys::git::ensure_version()?;
    let path = repo.hooks_folder()?.join("pre-push");
    let present = fs::read(&path).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let other = present.as_deref().filter(|text| !text.contains(SIGNATURE) && !is_only_check(text));
    refuse_managed(repo, &path, other)?;
    let program = std::env::current_exe().context("cannot find loop's own program")?;
    let (hook, mut notes) =
        (HOOK.replace("'LOOP_PROGRAM'", &shlex::try_quote(&program.to_string_lossy())?), Vec::new());
    if let Some(text) = other {
        let moved = path.with_extension("before-loop");
        ensure!(
            moved.symlink_metadata().is_err(),
            "{} is in the way; merge it into {}",
            moved.display(),
            path.display()
        );
        // A link is made first, so that no push finds the repository without its hook.
        fs::hard_link(&path, &moved)
            .with_context(|| format!("cannot keep {} as {}", path.display(), moved.display()))?;
        notes.push(format!("The hook that was there is now {}, and still runs.", moved.display()));
        if text.contains("loop check") {
            notes.push("Take `loop check` out of that one.".to_owned());
        }
    }
    let has_changed = present.as_ref() != Some(&hook);
    if has_changed {
        files::make_parent(&path)?;
        files::replace(&path, &hook)?;
    }
    let mode = path.metadata()?.permissions().mode();
    fs::set_permissions(&path, fs::Permissions::from_mode(mode | 0o111))
        .with_context(|| format!("cannot make {} executable", path.display()))?;
    if path.parent() != Some(&repo.common_dir.join("hooks")) {
        let marker = repo.common_dir.join("loop/guarded");
        files::make_parent(&marker)?;
        files::replace(&marker, "")?;
        notes.push("Other repositories may share that folder of hooks. Only this one is guarded.".to_owned());
    }
    if repo.root.join(".jj").is_dir() {
        notes.push("`jj git push` runs no hook, so run `loop check` before it.".to_owned());
    }
    Ok(Installed { path, has_changed, notes })
}

/// Whether the hook does nothing but run `loop check`, so that ours can take its place.
fn is_only_check(hook: &str) -> bool {
    let mut commands = hook.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    commands.all(|line| line.trim_start_matches("exec ").starts_with("loop check") && !line.contains([';', '&']))
}

/// A manager rewrites the hooks that it keeps, and a hook that the project shares must not name this machine's paths.
fn refuse_managed(repo: &Repo, path: &Path, other: Option<&str>) -> Result<()> {
    let says = |words: &str| other.is_some_and(|text| text.contains(words));
    let names = ["lefthook.yml", "lefthook.yaml", ".lefthook.yml", ".lefthook.yaml", "lefthook.toml", "lefthook.json"];
    let lefthook = names.into_iter().find(|name| repo.root.join(name).exists());
    if path.iter().any(|part| part == ".husky") {
        bail!("husky keeps this repository's hooks; put these lines first in .husky/pre-push:\n{OWN_LINES}");
    } else if lefthook.is_some() || says("lefthook") {
        bail!("lefthook keeps this repository's hooks; add this to {}:\n{LEFTHOOK}", lefthook.unwrap_or(names[0]));
    } else if says("pre-commit.com") || says("pre_commit") {
        bail!("pre-commit keeps this hook; add this under `repos` in .pre-commit-config.yaml:\n{PRE_COMMIT}");
    }
    let is_in_project = path.starts_with(&repo.root) && !path.starts_with(&repo.common_dir);
    // A script that goes by its own name would not work under another.
    if is_in_project || says("basename") || says("${0##") {
        bail!("{} stays as it is; put these lines first in it:\n{OWN_LINES}", path.display());
    }
    Ok(())
}
