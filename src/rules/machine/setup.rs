//! What is fixed when a loop starts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::self_start::SelfStart;
use crate::model::change::{Base, Checkout, RuleFiles, Snapshot};
use crate::model::headless::Permissions;
use crate::model::id::SeatId;
use crate::model::policy::Policy;
use crate::model::work::{Scope, Work};
use crate::redact::Masked;

/// At the root of a worktree. It holds a link to each loop, and files on their way to agents.
pub const FOLDER: &str = ".loop";

/// What is fixed when a loop starts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Setup {
    pub root: PathBuf,
    pub artifacts: PathBuf,
    pub task: Option<Masked>,
    /// The branch under review when the loop started. `None` on a detached head.
    #[serde(default)]
    pub branch: Option<String>,
    /// The commit that was checked out then.
    #[serde(default)]
    pub head: Option<String>,
    #[serde(default)]
    pub scope: Scope,
    /// Reviewers get the whole change, whatever has passed before.
    #[serde(default)]
    pub is_full: bool,
    /// The worker gets the branch's open findings before any reviewer is asked.
    #[serde(default)]
    pub begins_with_fixes: bool,
    /// The base that the settings name, whatever a flag says.
    #[serde(default)]
    pub usual_base: Option<String>,
    /// Where a pull request left the branch that it is for.
    #[serde(default)]
    pub destination: Option<Base>,
    /// The ref of that branch, or of a remote's branch that the user gave as the base.
    #[serde(default)]
    pub destination_ref: Option<String>,
    /// The name by which a pull request's findings go if its branch is not here, such as `#12`.
    #[serde(default)]
    pub alias: Option<String>,
    /// The branch's whole change when a panel began.
    #[serde(default)]
    pub work: Option<Work>,
    /// The base as a flag or setting named it.
    pub base: Option<String>,
    /// What the change is compared with. The worker's report may move it back, and a rebase or merge forward.
    #[serde(default)]
    pub base_commit: Option<Base>,
    /// The worktree before a panel began.
    #[serde(default)]
    pub snapshot: Option<Snapshot>,
    pub notify_command: Option<String>,
    pub notify_webhook: Option<String>,
    pub notify_desktop: bool,
    pub fingerprint_exclude: Vec<String>,
    /// The commands that must pass before reviewers are asked.
    #[serde(default)]
    pub checks: Vec<String>,
    /// The settings name checks that may not run here, so no finding of a check can close unless that check has run.
    #[serde(default)]
    pub skips_checks: bool,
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
    /// `None` unless a hook started the loop.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub self_start: Option<SelfStart>,
    /// The files that the `rules` setting names.
    #[serde(default)]
    pub more_rules: Vec<String>,
    /// The rule files of the latest review.
    #[serde(default)]
    pub rules: RuleFiles,
    /// What single reviewers concentrate on.
    #[serde(default)]
    pub focus: BTreeMap<SeatId, Masked>,
    /// The flags by which an agent, in starting the loop, made it looser than the settings.
    #[serde(default)]
    pub agent_flags: Vec<String>,
    /// The policy without the agent's flags, by which the loop's findings count for its branch.
    #[serde(default)]
    pub usual_policy: Option<Policy>,
    /// The agent's flags drop or narrow a review that the settings ask for, so the loop gives its branch no pass.
    #[serde(default)]
    pub has_fewer_reviews: bool,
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
    /// The name under which its work is known to other loops.
    pub fn work_branch(&self) -> Option<String> {
        self.alias.clone().or(self.branch.clone())
    }

    /// `codex`, `codex:gpt-5`, `codex, low effort`, or `codex, on security`.
    pub fn reviewer_name(&self, seat: SeatId, runner: &str, model: Option<&str>, effort: Option<&str>) -> String {
        let effort = effort.map(|level| format!(", {level} effort")).unwrap_or_default();
        let model = model.map(|model| format!(":{model}")).unwrap_or_default();
        let focus = self.focus.get(&seat).map(|focus| format!(", on {focus}")).unwrap_or_default();
        format!("{runner}{model}{effort}{focus}")
    }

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
