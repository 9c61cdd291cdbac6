//! Every setting, declared once. Its key in a file, its flag, its schema and its row in `loop config` follow from that.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::declaration::FlagGroup::{Limits, Review, Setup};
use super::declaration::{project, settings, user};
use super::seat::SeatSpec;
use super::values::{BlockingSeverity, Focus, TimeLimit, git_ref};
use crate::model::headless::{DEFAULT_BUDGET_USD, OwnCommand, is_budget};
use crate::model::policy::{DEFAULT_MAX_CYCLES, DEFAULT_MAX_PARTS, Policy};
use crate::redact;

// `project()` lets `.loop.toml` set it too. That file may be a stranger's, so whatever runs a command, names an address
// or widens an agent's access is `user()`.
settings! {
    /// A reviewer that must pass the work; with none, new: of the worker's runner
    reviewers: Vec<SeatSpec> = Vec::new(), project().flag(Review, "SEAT").named("reviewer");
    /// A reviewer that is skipped if it fails; its findings block like any other
    optional_reviewers: Vec<SeatSpec> = Vec::new(), project().flag(Review, "SEAT").named("optional-reviewer");
    /// A concern for one reviewer, as in r2=security; one required reviewer must have none
    focus: Vec<Focus> = Vec::new(), project().flag(Review, "rN=TEXT");
    /// More files with rules for reviewers, besides REVIEW.md and those of the agents
    rules: Vec<String> = Vec::new(), project().check(|it| relative_paths(&it.rules));
    /// What the change is compared with; with none, where it left the remote's default branch
    base: Option<String> = None, project().flag(Setup, "REF").check(|it| plain_ref(it.base.as_deref()));
    /// Escalate if findings still block after this many reviews
    max_cycles: NonZeroU32 = DEFAULT_MAX_CYCLES, project().flag(Review, "N");
    /// Deal a large change into at most this many requests for each reviewer, and withhold the rest
    max_parts: NonZeroU32 = DEFAULT_MAX_PARTS, project().flag(Review, "N");
    /// Globs of generated files, of which reviewers get only the name and size
    generated: Vec<String> = Vec::new(), project();
    /// At the cycle limit, have P3s and nits fixed and just those fixes reviewed
    finish: bool = Policy::DEFAULT.finish, project().switch(Review);
    /// Screenshots and other evidence are in scope
    evidence: bool = Policy::DEFAULT.evidence,
        project().off_switch(Review, "Screenshots and other evidence are out of scope");
    /// Let reviewers run tests, not only inspect
    allow_commands: bool = Policy::DEFAULT.allow_commands, user().switch(Review);
    /// The mildest severity that blocks: P0, P1, P2, P3 or nit
    block_on: BlockingSeverity = BlockingSeverity(Policy::DEFAULT.block_on), project().flag(Limits, "SEVERITY");
    /// Nits first raised after this many cycles do not block
    nit_cycles: Option<u32> = None, project().flag(Limits, "N");
    /// How long an agent may show no sign of life
    reply_timeout: TimeLimit = TimeLimit(Policy::DEFAULT.reply_timeout), project().flag(Limits, "D");
    /// How long to wait for you, or for a rate limit, before escalating
    max_wait: TimeLimit = TimeLimit(Policy::DEFAULT.max_wait), project().flag(Limits, "D");
    /// Escalate after this much time in all, not counting pauses
    max_time: Option<TimeLimit> = None, project().flag(Limits, "D");
    /// Escalate after this many tokens in all
    max_tokens: Option<NonZeroU64> = None, project().flag(Limits, "N");
    /// One closing prompt for the worker once the work is clean
    on_clean: Option<String> = None, user().flag(Limits, "TEXT");
    /// Tie each verdict to the content of the files
    fingerprint: bool = Policy::DEFAULT.fingerprint,
        project().off_switch(Review, "Do not tie verdicts to the content of the files");
    /// Globs of files that may change during a review
    fingerprint_exclude: Vec<String> = Vec::new(), project();
    /// A folder of templates that replace the built-in ones
    templates: Option<PathBuf> = None, project();
    /// Where the record goes; with none, .loop/ID
    artifacts: Option<PathBuf> = None, project().flag(Setup, "DIR");
    /// A shell command that gets each notification as JSON on its stdin
    notify_command: Option<String> = None, user().flag(Setup, "CMD");
    /// An http(s) address that gets each notification as a JSON POST, which Slack and Discord accept
    notify_webhook: Option<String> = None, user().flag(Setup, "URL");
    /// Show each notification on the desktop
    notify_desktop: bool = true, user();
    /// The vendors that `loop consult` asks
    consult: Vec<String> = vec!["codex".to_owned(), "agy".to_owned()], user();
    // `gate` has rules of its own for the next two, so their flags are in `cli::flags::PermissionFlags`.
    /// The names of more variables for headless agents
    env: Vec<String> = Vec::new(), user().check(|it| only_names(&it.env));
    /// Claude Code's ceiling in dollars for each headless request
    max_budget_usd: f64 = DEFAULT_BUDGET_USD, user().check(|it| positive(it.max_budget_usd));
    /// Headless reviewers of your own
    headless: BTreeMap<String, OwnCommand> = BTreeMap::new(),
        user().check(|it| it.headless.values().try_for_each(|own| only_names(&own.env)));
    /// Changes to runners' profiles, and runners of your own
    #[schemars(schema_with = "super::schema::runners")]
    runners: toml::Table = toml::Table::new(), user();
}

impl Settings {
    /// The part that the loop's rules go by.
    pub fn policy(&self) -> Policy {
        Policy {
            max_cycles: self.max_cycles.get(),
            finish: self.finish,
            max_parts: self.max_parts.get(),
            evidence: self.evidence,
            allow_commands: self.allow_commands,
            fingerprint: self.fingerprint,
            block_on: self.block_on.0,
            nit_cycles: self.nit_cycles,
            reply_timeout: self.reply_timeout.0,
            max_wait: self.max_wait.0,
            max_time: self.max_time.map(|limit| limit.0),
            max_tokens: self.max_tokens.map(Into::into),
            on_clean: self.on_clean.as_deref().filter(|text| !text.trim().is_empty()).map(redact::credentials),
        }
    }
}

fn plain_ref(name: Option<&str>) -> Result<()> {
    name.map(git_ref).transpose().map(drop).map_err(anyhow::Error::msg)
}

fn only_names(variables: &[String]) -> Result<()> {
    let is_name = |name: &String| !name.is_empty() && !name.contains('=');
    ensure!(variables.iter().all(is_name), "`env` takes only names; set their values in your environment");
    Ok(())
}

fn positive(usd: f64) -> Result<()> {
    ensure!(is_budget(Some(usd)), "give a positive number");
    Ok(())
}

fn relative_paths(paths: &[String]) -> Result<()> {
    let is_inside = |path: &String| !path.starts_with(['/', '~']) && path.split('/').all(|part| part != "..");
    ensure!(paths.iter().all(is_inside), "give each path from the repository's root, such as docs/style.md");
    Ok(())
}
