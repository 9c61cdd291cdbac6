//! Every setting, declared once. Its key in a file, its flag, its schema, its row in `loop config` and its
//! way into a new loop follow from that.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::declaration::FlagGroup::{Limits, Review, Setup};
use super::declaration::{project, settings, user};
use super::seat::SeatSpec;
use super::values::{BlockingSeverity, Effort, Focus, Prompt, TimeLimit, git_ref};
use crate::model::headless::{DEFAULT_BUDGET_USD, OwnCommand, is_budget};
use crate::model::policy::{DEFAULT_MAX_CYCLES, DEFAULT_MAX_PARTS, Policy};
use crate::model::price::{Price, Prices};

// `project()` lets `.loop.toml` set it too. That file may be a stranger's, so whatever runs a command, names an address
// or widens an agent's access is `user()`. The exception is `checks`, which needs the user's approval.
settings! {
    /// A reviewer that must pass the work; with none, new: of the worker's runner
    reviewers: Vec<SeatSpec> = Vec::new(), project().flag(Review, "SEAT").named("reviewer")
        .looser_if(|usual, chosen| usual.reviewers.iter().any(|seat| !chosen.reviewers.contains(seat)));
    /// A reviewer that is skipped if it fails; its findings block like any other
    optional_reviewers: Vec<SeatSpec> = Vec::new(), project().flag(Review, "SEAT").named("optional-reviewer");
    /// A concern for one reviewer, as in r2=security; one required reviewer must have none
    focus: Vec<Focus> = Vec::new(), project().flag(Review, "rN=TEXT")
        .looser_if(|usual, chosen| chosen.focus.iter().any(|focus| !usual.focus.contains(focus)));
    /// The reasoning effort of one new: or headless: reviewer, as in r1=low
    effort: Vec<Effort> = Vec::new(), project().flag(Review, "rN=LEVEL").looser_if(|usual, chosen| {
        usual.effort.iter().chain(&chosen.effort).any(|it| Effort::is_lowered(it.seat, &usual.effort, &chosen.effort))
    });
    /// More files with rules for reviewers, besides REVIEW.md and those of the agents
    rules: Vec<String> = Vec::new(), project().check(|it| relative_paths(&it.rules)) => setup.more_rules;
    /// Shell commands that must pass before reviewers are asked; a project's run once `loop config --trust` approves them
    checks: Vec<String> = Vec::new(), project().check(|it| not_blank(&it.checks)) => setup.checks;
    /// How long one check may run
    check_timeout: TimeLimit = TimeLimit(Policy::DEFAULT.check_timeout), project() => policy.check_timeout;
    /// What the change is compared with; with none, where it left the remote's default branch
    base: Option<String> = None, project().flag(Setup, "REF").check(|it| plain_ref(it.base.as_deref())) => setup.base;
    /// Escalate if findings still block after this many reviews
    max_cycles: NonZeroU32 = DEFAULT_MAX_CYCLES, project().flag(Review, "N") => policy.max_cycles;
    /// Deal a large change into at most this many requests for each reviewer, and withhold the rest
    max_parts: NonZeroU32 = DEFAULT_MAX_PARTS, project().flag(Review, "N") => policy.max_parts;
    /// Globs of generated files, of which reviewers get only the name and size
    generated: Vec<String> = Vec::new(), project() => setup.generated;
    /// At the cycle limit, have P3s and nits fixed and just those fixes reviewed
    finish: bool = Policy::DEFAULT.finish, project().switch(Review)
        .looser_if(|usual, chosen| !usual.finish && chosen.finish) => policy.finish;
    /// Screenshots and other evidence are in scope
    evidence: bool = Policy::DEFAULT.evidence,
        project().off_switch(Review, "Screenshots and other evidence are out of scope")
        .looser_if(|usual, chosen| usual.evidence && !chosen.evidence) => policy.evidence;
    /// Let reviewers run tests, not only inspect
    allow_commands: bool = Policy::DEFAULT.allow_commands, user().switch(Review)
        .looser_if(|usual, chosen| !usual.allow_commands && chosen.allow_commands) => policy.allow_commands;
    /// The mildest severity that blocks: P0, P1, P2, P3 or nit
    block_on: BlockingSeverity = BlockingSeverity(Policy::DEFAULT.block_on), project().flag(Limits, "SEVERITY")
        .looser_if(|usual, chosen| chosen.block_on.0 < usual.block_on.0) => policy.block_on;
    /// Nits first raised after this many cycles do not block
    nit_cycles: Option<u32> = None, project().flag(Limits, "N")
        .looser_if(|usual, chosen| chosen.nit_cycles.unwrap_or(u32::MAX) < usual.nit_cycles.unwrap_or(u32::MAX))
        => policy.nit_cycles;
    /// How long an agent may show no sign of life
    reply_timeout: TimeLimit = TimeLimit(Policy::DEFAULT.reply_timeout), project().flag(Limits, "D")
        => policy.reply_timeout;
    /// How long to wait for you, or for a rate limit, before escalating
    max_wait: TimeLimit = TimeLimit(Policy::DEFAULT.max_wait), project().flag(Limits, "D") => policy.max_wait;
    /// Escalate after this much time in all, not counting pauses
    max_time: Option<TimeLimit> = None, project().flag(Limits, "D") => policy.max_time;
    /// Escalate after this many tokens in all
    max_tokens: Option<NonZeroU64> = None, project().flag(Limits, "N") => policy.max_tokens;
    /// Let an agent's end-of-turn hook start loops
    self_start: bool = true, project();
    /// How long a loop that started by itself waits for no new prompt to come
    quiet_time: TimeLimit = TimeLimit(Duration::from_mins(2)), project();
    /// One closing prompt for the worker once the work is clean
    on_clean: Option<Prompt> = None, user().flag(Limits, "TEXT") => policy.on_clean;
    /// Tie each verdict to the content of the files
    fingerprint: bool = Policy::DEFAULT.fingerprint,
        project().off_switch(Review, "Do not tie verdicts to the content of the files")
        .looser_if(|usual, chosen| usual.fingerprint && !chosen.fingerprint) => policy.fingerprint;
    /// Globs of files that may change during a review
    fingerprint_exclude: Vec<String> = Vec::new(), project() => setup.fingerprint_exclude;
    /// A folder of templates that replace the built-in ones
    templates: Option<PathBuf> = None, project();
    /// Where the record goes; with none, .loop/ID
    artifacts: Option<PathBuf> = None, project().flag(Setup, "DIR");
    /// A shell command that gets each notification as JSON on its stdin
    notify_command: Option<String> = None, user().flag(Setup, "CMD") => setup.notify_command;
    /// An http(s) address that gets each notification as a JSON POST, which Slack and Discord accept
    notify_webhook: Option<String> = None, user().flag(Setup, "URL") => setup.notify_webhook;
    /// Show each notification on the desktop
    notify_desktop: bool = true, user() => setup.notify_desktop;
    /// The vendors that `loop consult` asks
    consult: Vec<String> = vec!["codex".to_owned(), "agy".to_owned()], user();
    // `gate` has rules of its own for the next two, so their flags are in `cli::flags::PermissionFlags`.
    /// The names of more variables for headless agents
    env: Vec<String> = Vec::new(), user().check(|it| only_names(&it.env));
    /// Claude Code's ceiling in dollars for each headless request
    max_budget_usd: f64 = DEFAULT_BUDGET_USD, user().check(|it| positive(it.max_budget_usd));
    /// Dollars for a million tokens, by model or runner, to estimate what an agent does not report
    prices: Prices = Prices::new(), user().check(|it| real_prices(&it.prices));
    /// Headless reviewers of your own
    headless: BTreeMap<String, OwnCommand> = BTreeMap::new(),
        user().check(|it| it.headless.values().try_for_each(|own| only_names(&own.env)));
    /// Changes to runners' profiles, and runners of your own
    #[schemars(schema_with = "super::schema::runners")]
    runners: toml::Table = toml::Table::new(), user() => setup.runners;
}

fn plain_ref(name: Option<&str>) -> Result<()> {
    name.map(git_ref).transpose().map(drop).map_err(anyhow::Error::msg)
}

fn only_names(variables: &[String]) -> Result<()> {
    let is_name = |name: &String| !name.is_empty() && !name.contains('=');
    ensure!(variables.iter().all(is_name), "`env` takes only names; set their values in your environment");
    Ok(())
}

fn not_blank(commands: &[String]) -> Result<()> {
    ensure!(commands.iter().all(|command| !command.trim().is_empty()), "a check is empty; give a command");
    Ok(())
}

fn positive(usd: f64) -> Result<()> {
    ensure!(is_budget(Some(usd)), "give a positive number");
    Ok(())
}

fn real_prices(prices: &Prices) -> Result<()> {
    ensure!(prices.values().all(Price::is_valid), "give each price as a number from 0 up");
    Ok(())
}

fn relative_paths(paths: &[String]) -> Result<()> {
    let is_inside = |path: &String| !path.starts_with(['/', '~']) && path.split('/').all(|part| part != "..");
    ensure!(paths.iter().all(is_inside), "give each path from the repository's root, such as docs/style.md");
    Ok(())
}
