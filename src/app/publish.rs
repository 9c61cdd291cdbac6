//! Puts a loop's result on its pull request. What is there already decides what is sent, so it can be run again.

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::check::{self, Checker};
use crate::model::change::{Freshness, Snapshot, short};
use crate::model::error::WithKind;
use crate::model::id::FindingId;
use crate::model::text::{count, list};
use crate::render::report::overview::Overview;
use crate::render::report::pull_request::{self, CommitStatus, InlineComment, SUMMARY_MARKER};
use crate::rules::machine::Loop;
use crate::store::Store;
use crate::sys::files;
use crate::sys::gh::{Api, Comment, Gh, PullRequest, PullRequestState, Unprocessable};
use crate::sys::git::{Repo, Trees};

/// What `loop publish` sent, or would send.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Publication {
    pub id: String,
    /// Its URL.
    pub pull_request: String,
    /// The pull request's head, which has the files that were reviewed.
    pub commit: String,
    pub dry_run: bool,
    /// The text of the review that carries the new inline comments.
    pub review: Option<String>,
    /// The new inline comments.
    pub comments: Vec<InlineComment>,
    /// The open findings that had their comment already.
    pub already_commented: Vec<FindingId>,
    /// Why GitHub did not take the inline comments. Their findings are in the summary then.
    pub rejection: Option<String>,
    pub summary: String,
    pub summary_action: SummaryAction,
    pub status: Option<CommitStatus>,
}

/// What happens to the summary comment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SummaryAction {
    Create,
    Update,
    Keep,
}

/// `pull_request` is a number, URL or branch, for a loop whose own is not the one that is meant.
pub async fn publish(store: &Store, pull_request: Option<&str>, dry_run: bool) -> Result<Publication> {
    // Two runs at once would both find that a comment is missing.
    let lock = files::open_own(&store.folder().join("publish.lock"))?;
    lock.lock().context("cannot lock the loop")?;
    let state = store.load()?;
    let subject = ReviewedCode::of(store, &state)?;
    let gh = Gh::new(&subject.repo.root);
    let pull_request = gh.pull_request(pull_request.or_else(|| subject.pull_request_name())).await?;
    let api = gh.api(&pull_request)?;
    subject.ensure_is_head(&pull_request, &api).await?;

    let login = api.login().await?;
    // Anyone can write a comment that begins with our marker.
    let is_ours = |comment: &Comment| comment.user.as_ref().is_some_and(|user| user.login == login);
    let present = api.comments().await?.into_iter().filter(is_ours).find(|it| it.body.starts_with(SUMMARY_MARKER));
    let posted: Vec<_> = api.inline_comments().await?.into_iter().filter(is_ours).collect();
    let patches = api.files().await?.into_iter().filter_map(|file| Some((file.filename, file.patch?))).collect();
    let is_posted =
        |comment: &InlineComment| posted.iter().any(|it| it.body.lines().next() == comment.body.lines().next());
    let (old, new): (Vec<_>, Vec<_>) = pull_request::inline_comments(&state, &patches).into_iter().partition(is_posted);
    let mut publication = Publication {
        id: state.id().to_owned(),
        pull_request: pull_request.url.clone(),
        commit: pull_request.head_commit.clone(),
        dry_run,
        review: (!new.is_empty())
            .then(|| format!("Cross-review: {} on these lines.", count(new.len(), "open finding"))),
        comments: new,
        already_commented: old.iter().map(|comment| comment.finding).collect(),
        rejection: None,
        summary: String::new(),
        summary_action: SummaryAction::Create,
        status: pull_request::status(&state),
    };
    publication.write_summary(&state, present.as_ref())?;
    if !dry_run {
        let sent = publication.send(&api, &state, present.as_ref()).await;
        sent.context("the result is not wholly published; run this again, which posts nothing twice")
            .after_sending()?;
    }
    Ok(publication)
}

impl Publication {
    fn write_summary(&mut self, state: &Loop, present: Option<&Comment>) -> Result<()> {
        let overview =
            Overview::of(state).with(Freshness { changed_since_pass: None, commit: Some(self.commit.clone()) });
        let commented = self.comments.iter().map(|comment| comment.finding).chain(self.already_commented.clone());
        self.summary = pull_request::summary(&overview, &commented.collect::<Vec<_>>())?;
        self.summary_action = match present {
            None => SummaryAction::Create,
            Some(present) if present.body == self.summary => SummaryAction::Keep,
            Some(_) => SummaryAction::Update,
        };
        Ok(())
    }

    async fn send(&mut self, api: &Api<'_>, state: &Loop, present: Option<&Comment>) -> Result<()> {
        if let Some(review) = &self.review {
            match api.review(&self.commit, review, self.comments.iter().map(review_comment).collect()).await {
                Err(error) if error.is::<Unprocessable>() => {
                    (self.review, self.comments, self.rejection) = (None, Vec::new(), Some(error.to_string()));
                    self.write_summary(state, present)?;
                }
                sent => sent?,
            }
        }
        let link = match present.filter(|_| self.summary_action == SummaryAction::Keep) {
            Some(kept) => kept.html_url.clone(),
            None => api.write_comment(present.map(|comment| comment.id), &self.summary).await?.html_url,
        };
        if let Some(status) = &self.status {
            let mut status = json!(status);
            status["target_url"] = json!(link);
            api.set_status(&self.commit, &status).await?;
        }
        Ok(())
    }
}

fn review_comment(comment: &InlineComment) -> serde_json::Value {
    let mut value = json!({"path": comment.path, "line": comment.line, "side": "RIGHT", "body": comment.body});
    // GitHub refuses a range of one line.
    if comment.start_line < comment.line {
        (value["start_line"], value["start_side"]) = (json!(comment.start_line), json!("RIGHT"));
    }
    value
}

/// The files that a loop's result is about.
struct ReviewedCode<'a> {
    store: &'a Store,
    state: &'a Loop,
    repo: Repo,
    snapshot: Snapshot,
}

impl<'a> ReviewedCode<'a> {
    fn of(store: &'a Store, state: &'a Loop) -> Result<Self> {
        let id = state.id();
        ensure!(!state.is_running() || state.has_passed(), "loop {id} is still running; run `loop wait {id}` first");
        ensure!(state.policy().fingerprint, "loop {id} is not tied to the files; review again with the fingerprint on");
        let of_panel = state
            .setup()
            .panel_tree
            .clone()
            .map(|tree| Snapshot { tree, ..state.snapshot().cloned().unwrap_or_default() });
        let snapshot = state.round().map_or(of_panel, |round| round.snapshot.clone()).filter(|_| state.reviews_code());
        let snapshot = snapshot.with_context(|| format!("loop {id} has reviewed no code; run `loop review` first"))?;
        let repo = store.repository(state);
        let repo = repo.with_context(|| format!("the worktree of loop {id} is gone; run this in its repository"))?;
        Ok(Self { store, state, repo, snapshot })
    }

    /// `None` for the branch that is checked out, which may have been made for the work after its review.
    fn pull_request_name(&self) -> Option<&'a str> {
        let setup = self.state.setup();
        let is_checked_out =
            || self.repo.tree("HEAD").is_ok_and(|tree| self.differences(&tree).is_ok_and(|it| it.is_empty()));
        let branch = || setup.branch.as_deref().filter(|_| setup.branch != self.repo.branch() && !is_checked_out());
        setup.pull_request.as_deref().or_else(branch)
    }

    fn differences(&self, tree: &str) -> Result<Vec<String>> {
        check::changed_since(&mut Trees::new(&self.repo)?, self.store, self.state, &self.snapshot, tree)
    }

    /// Refuses unless the loop has the last word on all that the pull request would merge.
    async fn ensure_is_head(&self, pull_request: &PullRequest, api: &Api<'_>) -> Result<()> {
        let PullRequest { number, head_commit, base_branch, .. } = pull_request;
        let id = self.state.id();
        ensure!(
            pull_request.state == PullRequestState::Open,
            "pull request {number} is closed; name another with --pr"
        );
        let tree = match self.repo.tree(head_commit) {
            Ok(tree) => tree,
            Err(_) => api.tree_of(head_commit).await?,
        };
        // A tree that was never fetched cannot be compared, but its id shows that it is another.
        let differences = self.differences(&tree).ok();
        if differences.as_ref().is_none_or(|paths| !paths.is_empty()) {
            bail!(
                "the head of pull request {number}, {}, is not what loop {id} reviewed{}. Commit and push the reviewed \
                 work, or run `loop review {number}`",
                short(head_commit),
                differences.map(|paths| format!("; it differs in {}", list(&paths))).unwrap_or_default()
            );
        }
        let passed = self.state.passed_snapshot().is_some();
        let latest = Checker::new(&self.repo, None)?.decided(&tree).filter(|check| check.passes() != passed);
        if let Some(other) = latest.and_then(|check| check.id).filter(|other| other != id) {
            bail!("loop {other} has the latest verdict on these files, and it differs; run `loop publish {other}`");
        }
        // Before the first commit, the base is the empty tree, which leaves nothing out.
        let base = self.state.setup().base_commit.as_ref().filter(|base| self.repo.commit(&base.commit).is_ok());
        let is_of_this = self.state.setup().pull_request.as_ref() == Some(&pull_request.url);
        if let Some(base) =
            base.filter(|base| passed && !is_of_this && !self.repo.branch_holds(base_branch, &base.commit))
        {
            bail!(
                "loop {id} passed only the changes since {base}, and `{base_branch}` as last fetched lacks that commit, \
                 so part of pull request {number} is not reviewed; run `loop review {number}`"
            );
        }
        Ok(())
    }
}
