//! Decides where a reviewer starts and with what, so that it runs nothing that came with the repository.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::agent::Runner;
use crate::agent::effort::EffortChoice;
use crate::agent::launch::{Host, Mode, StartFolder};
use crate::sys::files;
use crate::sys::git::Repo;

/// Of an agent's own settings file.
pub const LARGEST_SETTINGS: u64 = 4 << 20;
/// In a folder of ours, the file that names the directory which is reviewed from there.
const PROJECT_FILE: &str = ".loop-project";

/// How to start one reviewer, in a pane or headless.
#[derive(Debug, Default)]
pub struct LaunchPlan {
    /// The reviewer's working directory.
    pub directory: PathBuf,
    pub arguments: Vec<String>,
    pub variables: BTreeMap<String, String>,
    /// A private folder, if the reviewer needs one, and the files to write there.
    folder: Option<PathBuf>,
    files: BTreeMap<String, String>,
}

impl LaunchPlan {
    /// For a program of which nothing is known.
    pub fn plain(directory: &Path) -> Self {
        Self { directory: directory.to_owned(), ..Self::default() }
    }

    /// Only plans the launch, and writes no file. `variables` is the environment that the reviewer will get.
    pub fn new(
        runner: &Runner,
        mode: Mode,
        effort: Option<&str>,
        directory: &Path,
        variables: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let choice = effort.map(|level| runner.profile.launch.choose_effort(&runner.name, level)).transpose()?;
        let choice = choice.unwrap_or_default();
        // Two reviewers with different settings cannot share a folder.
        let folder = own_folder(&runner.name, mode, effort.filter(|_| choice.file.is_some()), directory)?;
        Self::in_folder(folder, runner, mode, choice, directory, &host(variables))
    }

    fn in_folder(
        folder: PathBuf,
        runner: &Runner,
        mode: Mode,
        effort: EffortChoice,
        directory: &Path,
        host: &Host<'_>,
    ) -> Result<Self> {
        let launch = &runner.profile.launch;
        let root = files::worktree_of(directory).unwrap_or_else(|| directory.to_owned());
        let above = directory.ancestors().skip(1).take_while(|above| above.starts_with(&root));
        let folders: Vec<_> = std::iter::once(directory).chain(above).collect();
        let mut candidates = folders.iter().flat_map(|it| launch.repository_files.iter().map(|name| it.join(name)));
        let found = candidates.find(|path| path.symlink_metadata().is_ok());
        let has_rules = || {
            let is_rule = |path: &String| launch.rule_files.iter().any(|name| Path::new(path).ends_with(name));
            !launch.rule_files.is_empty()
                && Repo::open(&root).and_then(|it| it.paths()).is_ok_and(|it| it.iter().any(is_rule))
        };
        // Commands are meant to run in the repository, so a reviewer with a shell starts elsewhere only if it must.
        let outside = launch
            .outside
            .as_ref()
            .filter(|_| mode == Mode::ReadOnly || found.is_some() || effort.file.is_some() || has_rules());
        if let Some(file) = found {
            let why = format!("{} would run the commands in {}", runner.name, file.display());
            match outside {
                None => bail!("{why}; choose another reviewer, or remove that file"),
                Some(_) if folder.starts_with(&root) => {
                    bail!("{why}; set XDG_STATE_HOME to a folder outside the worktree")
                }
                Some(_) => {}
            }
        }

        let fill = |text: &String| fill(text, directory, &folder);
        let mut start = Self { files: launch.files.clone(), ..Self::plain(directory) };
        let parts = launch.policy(mode).into_iter().chain(outside.map(|it| (it.arguments.as_slice(), &it.variables)));
        start.arguments.extend(launch.always.iter().map(fill));
        start.variables.extend(launch.variables.iter().map(|(name, value)| (name.clone(), fill(value))));
        for (arguments, variables) in parts {
            start.arguments.extend(arguments.iter().map(fill));
            start.variables.extend(variables.iter().map(|(name, value)| (name.clone(), fill(value))));
        }
        let place = if outside.is_some() { StartFolder::Own(&folder) } else { StartFolder::Repository(&folders) };
        let overrides = runner.overrides.map(|find| find(host, mode, place)).unwrap_or_default();
        start.arguments.extend(overrides.arguments);
        start.arguments.extend(effort.arguments);
        start.files.extend(overrides.files);
        if let Some(outside) = outside {
            start.files.extend(outside.files.iter().map(|(path, content)| (path.clone(), fill(content))));
            start.files.extend(effort.file.map(|(path, content)| (path, fill(&content))));
            if let Some(path) = &outside.instructions {
                start.files.insert(path.clone(), instructions(directory));
            }
            start.directory.clone_from(&folder);
        }
        if outside.is_some() || !start.files.is_empty() {
            start.files.insert(PROJECT_FILE.to_owned(), directory.to_string_lossy().into_owned());
            start.folder = Some(folder);
        }
        Ok(start)
    }

    /// Writes the files that the reviewer needs.
    pub fn prepare(&self) -> Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        files::make_parent(folder)?;
        files::private_folder(folder)?;
        self.files.iter().try_for_each(|(path, content)| {
            files::make_parent(&folder.join(path))?;
            files::replace(&folder.join(path), content)
        })
    }
}

/// The folder is the same for every call, since some CLIs find a conversation to resume by their working directory.
fn own_folder(runner: &str, mode: Mode, effort: Option<&str>, directory: &Path) -> Result<PathBuf> {
    let hash =
        blake3::hash(format!("{mode:?}{} {}", effort.unwrap_or_default(), directory.display()).as_bytes()).to_hex();
    Ok(own_folders()?.join(format!("{runner}-{hash:.12}")))
}

fn own_folders() -> Result<PathBuf> {
    Ok(files::state_folder()?.join("reviewers"))
}

/// Deletes the reviewers' folders for directories that are gone. Errors are ignored, since a leftover is only clutter.
pub fn remove_unused_folders() {
    let is_unused = |folder: &PathBuf| {
        let project = std::fs::read_to_string(folder.join(PROJECT_FILE));
        project.is_ok_and(|project| Path::new(&project).try_exists().is_ok_and(|exists| !exists))
    };
    let Ok(home) = own_folders() else { return };
    for folder in files::entries(&home).filter(is_unused) {
        let _ = std::fs::remove_dir_all(folder);
    }
}

fn instructions(directory: &Path) -> String {
    format!(
        "The project is in {}, and your working directory is outside it. Relative paths in a request are below the project. \
         Give your tools absolute paths there, and change to it before you run a command. \
         In your answer, name each file by its path relative to the project.",
        directory.display()
    )
}

/// Fills in all placeholders in one pass, so that braces in a path are not filled in again.
fn fill(text: &str, directory: &Path, folder: &Path) -> String {
    let quoted = serde_json::Value::from(directory.to_string_lossy()).to_string();
    let values = [
        ("directory}", directory.to_string_lossy().into_owned()),
        ("escaped_directory}", quoted[1..quoted.len() - 1].to_owned()),
        ("files}", folder.to_string_lossy().into_owned()),
        ("instructions}", instructions(directory)),
    ];
    let mut pieces = text.split('{');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |filled, piece| {
        let value = values.iter().find_map(|(name, value)| Some(format!("{value}{}", piece.strip_prefix(name)?)));
        filled + &value.unwrap_or_else(|| format!("{{{piece}"))
    })
}

/// This process's variables, less any that are not text.
pub fn own_variables() -> BTreeMap<String, String> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

/// The user's files as a CLI with these variables finds them.
pub fn host(variables: &BTreeMap<String, String>) -> Host<'_> {
    Host {
        variables,
        reader: |path| files::read_text(path, LARGEST_SETTINGS).unwrap_or_default(),
        has_entries: |folder| files::entries(folder).next().is_some(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CODEX_CONFIG: &str = "[mcp_servers.'my.files']\ncommand = 'serve'";

    /// A worktree with these files, and the start of a reviewer in its folder `sub`.
    fn plan(runner: &str, mode: Mode, present: &[&str]) -> (tempfile::TempDir, Result<LaunchPlan>) {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join(r#"a "{files}" b"#);
        for name in [".git/HEAD", "sub/a.py"].iter().chain(present) {
            files::make_parent(&root.join(name)).unwrap();
            std::fs::write(root.join(name), "").unwrap();
        }
        let host = Host { variables: &BTreeMap::new(), reader: |_| CODEX_CONFIG.to_owned(), has_entries: |_| false };
        let runner = Runner::headless(runner).unwrap();
        let start = LaunchPlan::in_folder(
            scratch.path().join("own"),
            &runner,
            mode,
            EffortChoice::default(),
            &root.join("sub"),
            &host,
        );
        (scratch, start)
    }

    #[test]
    fn a_cli_that_would_load_the_repositorys_settings_starts_outside_it() {
        let cases = [
            ("gemini", ".env"),
            ("grok", ".mcp.json"),
            ("copilot", ".github/hooks/a.json"),
            ("opencode", "opencode.jsonc"),
        ];
        for (runner, file) in cases {
            let is_outside = |mode, present: &[&str]| plan(runner, mode, present).1.unwrap().directory.ends_with("own");
            assert!(is_outside(Mode::ReadOnly, &[]), "{runner}");
            for mode in [Mode::WithCommands, Mode::Full] {
                assert!(is_outside(mode, &[file]) && !is_outside(mode, &["README.md"]), "{runner}");
            }
        }
    }

    #[test]
    fn a_cli_that_cannot_be_held_is_refused_with_the_file() {
        let error = plan("cursor", Mode::ReadOnly, &[".cursor/hooks.json"]).1.unwrap_err().to_string();
        assert!(error.contains(".cursor/hooks.json"), "{error}");
        assert!(plan("cursor", Mode::ReadOnly, &[".cursor/rules/style.mdc"]).1.is_ok());
    }

    #[test]
    fn an_odd_path_stays_one_string_in_a_settings_file() {
        let (_scratch, start) = plan("opencode", Mode::ReadOnly, &[]);
        let start = start.unwrap();
        start.prepare().unwrap();
        let text = std::fs::read_to_string(start.directory.join("opencode.json")).unwrap();
        let settings: serde_json::Value = serde_json::from_str(&text).unwrap();
        let allowed = settings["agent"]["loop"]["permission"]["external_directory"].as_object().unwrap();
        assert!(allowed.keys().next().unwrap().ends_with(r#"/a "{files}" b/sub/*"#));
    }

    #[test]
    fn codex_distrusts_every_folder_up_to_the_root_and_only_full_access_keeps_the_users_servers() {
        let table = |mode, name: &str| {
            let arguments = plan("codex", mode, &[]).1.unwrap().arguments;
            let setting: toml::Table = arguments.iter().find(|it| it.starts_with(name))?.parse().unwrap();
            setting[name].as_table().cloned()
        };
        assert_eq!(table(Mode::Full, "projects").unwrap().len(), 2);
        assert_eq!(table(Mode::Full, "mcp_servers"), None);
        assert_eq!(table(Mode::ReadOnly, "mcp_servers").unwrap()["my.files"]["enabled"].as_bool(), Some(false));
    }
}
