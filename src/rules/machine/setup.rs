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

impl Setup {
    /// The folder that holds the files under review.
    pub fn files(&self) -> &Path {
        self.checkout.as_ref().map_or(&self.root, |checkout| &checkout.folder)
    }
}
