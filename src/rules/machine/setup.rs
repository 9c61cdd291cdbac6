//! What is fixed when a loop starts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::model::change::{Base, Checkout, RuleFiles, Snapshot};
use crate::model::headless::Permissions;
use crate::model::id::SeatId;

/// At the root of a worktree. It holds a link to each loop, and files on their way to agents.
pub const FOLDER: &str = ".loop";

/// What is fixed when a loop starts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Setup {
    pub root: PathBuf,
    pub artifacts: PathBuf,
    pub task: Option<String>,
    /// The branch under review when the loop started. `None` on a detached head.
    #[serde(default)]
    pub branch: Option<String>,
    /// The base as a flag or setting named it.
    pub base: Option<String>,
    /// What the change is compared with. The worker's report may move it back, and nothing moves it forward.
    #[serde(default)]
    pub base_commit: Option<Base>,
    /// The worktree before a panel began.
    #[serde(default)]
    pub snapshot: Option<Snapshot>,
    /// The tree whose code a panel judges.
    #[serde(default)]
    pub panel_tree: Option<String>,
    pub notify_command: Option<String>,
    pub notify_webhook: Option<String>,
    pub notify_desktop: bool,
    pub fingerprint_exclude: Vec<String>,
    /// Globs of generated files.
    #[serde(default)]
    pub generated: Vec<String>,
    /// The settings and templates that came from the worktree, whose author may be a stranger.
    pub worktree_overrides: Vec<String>,
    pub templates: BTreeMap<String, String>,
    /// The user's changes to the runners' profiles, and runners of their own.
    pub runners: toml::Table,
    #[serde(rename = "grant")]
    pub permissions: Permissions,
    /// Where the review runs, if it is about other files than the worktree's.
    #[serde(default)]
    pub checkout: Option<Checkout>,
    /// The address of the pull request under review.
    #[serde(default)]
    pub pull_request: Option<String>,
    /// The worktree's tree when `--if-needed` started the loop.
    #[serde(default)]
    pub first_tree: Option<String>,
    /// The files that the `rules` setting names.
    #[serde(default)]
    pub more_rules: Vec<String>,
    /// Those of the latest review.
    #[serde(default)]
    pub rules: RuleFiles,
    /// What single reviewers concentrate on.
    #[serde(default)]
    pub focus: BTreeMap<SeatId, String>,
    /// The flags by which an agent, in starting the loop, made it looser than the settings.
    #[serde(default)]
    pub agent_flags: Vec<String>,
}

/// What loop writes into the folder for artifacts: a record and its older copies, and files being replaced.
pub const RECORD_FILES: [&str; 6] = [
    "CROSS-REVIEW-LOOP.json",
    "CROSS-REVIEW-LOOP.schema.json",
    "CROSS-REVIEW-LOOP.[0-9]*.json",
    "cross-review-loop.md",
    "cross-review-loop.[0-9]*.md",
    ".loop-tmp-*",
];

impl Setup {
    /// The globs for the loop's own record, which changes while it runs and holds each reviewer's findings.
    pub fn record_globs(&self) -> Vec<String> {
        let folder = self.artifacts.strip_prefix(&self.root).ok().filter(|folder| !folder.starts_with(FOLDER));
        let Some(folder) = folder else { return Vec::new() };
        RECORD_FILES.iter().map(|name| format!("{}/{name}", globset::escape(&folder.to_string_lossy()))).collect()
    }

    /// The globs for the files that may change during a review and after it.
    pub fn excluded(&self) -> Vec<String> {
        [self.fingerprint_exclude.clone(), self.record_globs()].concat()
    }

    /// The folder that holds the files under review.
    pub fn files(&self) -> &Path {
        self.checkout.as_ref().map_or(&self.root, |checkout| &checkout.folder)
    }
}
