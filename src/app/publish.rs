//! Puts a loop's result on its pull request. What is there already decides what is sent, so it can be run again.

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::answers;
use super::branch::{missing, other_loops, speaks_for};
use super::check::{Checker, committed};
use super::destination::Destination;
use super::target::pull_request_alias;
use crate::model::change::short;
use crate::model::error::WithKind;
use crate::model::id::FindingId;
use crate::model::text::{count, list};
use crate::model::work::Work;
use crate::render::report::answer::ThreadAnswer;
use crate::render::report::overview::Overview;
use crate::render::report::pull_request::{self, CommitStatus, InlineComment, SUMMARY_MARKER};
use crate::render::report::story::Story;
use crate::rules::machine::Loop;
use crate::rules::standing::check::CheckResult;
use crate::rules::standing::findings::is_same;
use crate::rules::standing::{Candidate, History};
use crate::store::Store;
use crate::sys::files;
use crate::sys::gh::{Api, Comment, Forbidden, Gh, PullRequest, PullRequestState, Unprocessable};
use crate::sys::git::TRUNKS;

/// What `loop publish` sent, or would send.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Publication {
    pub id: String,
    /// The pull request's URL.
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
    /// The new replies in the threads that `loop add --pr` took.
    pub answers: Vec<ThreadAnswer>,
    pub summary: String,
    pub summary_action: SummaryAction,
    pub status: Option<CommitStatus>,
    /// Why no status was set, if the user has no push access.
    pub status_refusal: Option<String>,
}

/// What happens to the summary comment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SummaryAction {
    Create,
    Update,
    Keep,
}

/// `pull_request` is a number, URL or branch. Without it, the loop's own pull request is meant.
pub async fn publish(store: &Store, pull_request: Option<&str>, dry_run: bool) -> Result<Publication> {
    // Two runs at once would both find that a comment is missing.
    let lock = files::open_own(&store.folder().join("publish.lock"))?;
    lock.lock().context("cannot lock the loop")?;
    let state = store.load()?;
    let mut reviewed = Reviewed::of(store, &state)?;
    let gh = Gh::new(&reviewed.checker.judge.repo().root);
    let name = pull_request.map(str::to_owned).or_else(|| reviewed.pull_request_name());
    let pull_request = gh.pull_request(name.as_deref()).await?;
    let (api, (story, candidate)) = (gh.api(&pull_request)?, reviewed.story(&pull_request)?);
    let missing = missing(&mut reviewed.checker.judge, &candidate, &state)?;
    let state = state.clone().with_open(missing);

    let login = api.login().await?;
    // Anyone can write a comment that begins with our marker.
    let is_ours = |comment: &Comment| comment.login() == Some(&login);
    let present = api.comments().await?.into_iter().filter(is_ours).find(|it| it.body.starts_with(SUMMARY_MARKER));
    let inline = api.inline_comments().await?;
    let answers = answers::owed(&mut reviewed.checker, &candidate, &inline, &login)?;
    let posted: Vec<_> = inline.into_iter().filter(is_ours).collect();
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
        answers,
        summary: String::new(),
        summary_action: SummaryAction::Create,
        status: story.check.as_ref().and_then(|check| pull_request::status(&state, check)),
        status_refusal: None,
    };
    publication.write_summary(&state, &story, present.as_ref())?;
    if !dry_run {
        let sent = publication.send(&api, &state, &story, present.as_ref()).await;
        sent.context("the result is not wholly published; run this again, which posts nothing twice")
            .after_sending()?;
    }
    Ok(publication)
}

impl Publication {
    fn write_summary(&mut self, state: &Loop, story: &Story, present: Option<&Comment>) -> Result<()> {
        let overview = Overview::of(state).with(story);
        let commented = self.comments.iter().map(|comment| comment.finding).chain(self.already_commented.clone());
        self.summary = pull_request::summary(&overview, &commented.collect::<Vec<_>>())?;
        self.summary_action = match present {
            None => SummaryAction::Create,
            Some(present) if present.body == self.summary => SummaryAction::Keep,
            Some(_) => SummaryAction::Update,
        };
        Ok(())
    }

    async fn send(&mut self, api: &Api<'_>, state: &Loop, story: &Story, present: Option<&Comment>) -> Result<()> {
        if let Some(review) = &self.review {
            match api.review(&self.commit, review, self.comments.iter().map(review_comment).collect()).await {
                Err(error) if error.is::<Unprocessable>() => {
                    (self.review, self.comments, self.rejection) = (None, Vec::new(), Some(error.to_string()));
                    self.write_summary(state, story, present)?;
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
            match api.set_status(&self.commit, &status).await {
                Err(error) if error.is::<Forbidden>() => {
                    (self.status, self.status_refusal) = (None, Some(error.to_string()))
                }
                set => set?,
            }
        }
        // These come last, so that a thread which takes no reply does not hold back the status.
        for answer in &self.answers {
            api.reply(answer.comment, &answer.body).await?;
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

/// A loop whose result can be published.
struct Reviewed<'a> {
    state: &'a Loop,
    work: Work,
    checker: Checker,
}

impl<'a> Reviewed<'a> {
    fn of(store: &Store, state: &'a Loop) -> Result<Self> {
        let id = state.id();
        ensure!(!state.is_running() || state.has_passed(), "loop {id} is still running; run `loop wait {id}` first");
        ensure!(state.policy().fingerprint, "loop {id} is not tied to the files; review again with the fingerprint on");
        let repo = store.repository(state);
        let repo = repo.with_context(|| format!("the worktree of loop {id} is gone; run this in its repository"))?;
        let checker = Checker::open(&repo)?;
        let work = checker
            .judge
            .book
            .entries
            .iter()
            .find(|entry| entry.id == id)
            .and_then(|entry| entry.works.last().cloned());
        let work = work.with_context(|| format!("loop {id} has reviewed no code; run `loop review` first"))?;
        Ok(Self { state, work, checker })
    }

    /// The name by which `gh` finds the pull request. `None` means the current branch, which may have been made for the
    /// work after its review.
    fn pull_request_name(&mut self) -> Option<String> {
        let (setup, repo) = (self.state.setup(), self.checker.judge.repo().clone());
        let current = repo.branch();
        let mut is_checked_out = || {
            let Some((candidate, _)) =
                repo.head().and_then(|head| self.checker.commit_candidate(&head, current.as_deref()).ok())
            else {
                return false;
            };
            let is_renamed = self.checker.judge.lineage(&candidate).was_called(setup.branch.as_ref(), self.work.at);
            let is_topic =
                setup.branch.as_ref().is_some_and(|name| !TRUNKS.contains(&name.as_str()) && repo.commit(name).is_ok());
            is_renamed
                || (!is_topic
                    && is_same(&candidate, self.state.id(), &self.work, &setup.excluded(), &mut self.checker.judge))
        };
        setup
            .pull_request
            .clone()
            .or_else(|| setup.branch.clone().filter(|_| setup.branch != current && !is_checked_out()))
    }

    /// The change that the pull request would merge, by its base as it is now.
    fn candidate(&self, request: &PullRequest) -> Result<(Candidate, Destination)> {
        let (repo, PullRequest { number, head_commit, base_branch, .. }) = (self.checker.judge.repo(), request);
        let remote = repo.remote_for(request.repository_url());
        if repo.commit(head_commit).is_err() {
            repo.fetch(&remote, &format!("refs/pull/{number}/head")).with_context(|| {
                format!("the head of pull request {number} is not here, so it is not what was reviewed; run `loop review {number}`")
            })?;
        }
        // A base that is out of date can only make the change larger.
        let last_fetched = |error| repo.commit(&format!("refs/remotes/{remote}/{base_branch}")).or(Err(error));
        let trunk = repo.fetch(&remote, &format!("refs/heads/{base_branch}")).or_else(last_fetched);
        let trunk =
            trunk.with_context(|| format!("cannot fetch `{base_branch}`, the base of pull request {number}"))?;
        let destination = Destination::at(repo.fork(&trunk, base_branch, head_commit)?);
        let branch = pull_request_alias(repo, request).is_none().then_some(request.head_branch.as_str());
        let candidate = destination.candidate(branch, &committed(head_commit, repo.tree(head_commit)?));
        Ok((Candidate { alias: Some(format!("#{number}")), ..candidate }, destination))
    }

    /// How the pull request stands. Refuses unless this loop decides that standing.
    fn story(&mut self, request: &PullRequest) -> Result<(Story, Candidate)> {
        let (state, id, number) = (self.state, self.state.id(), request.number);
        ensure!(request.state == PullRequestState::Open, "pull request {number} is closed; name another with --pr");
        let (candidate, destination) = self.candidate(request)?;
        let (check, judge) = (self.checker.check(&candidate, &destination)?, &mut self.checker.judge);
        let is_head = is_same(&candidate, id, &self.work, &state.setup().excluded(), judge);
        if let Some(other) = check.id.as_ref().filter(|other| *other != id && check.result == CheckResult::Rejected)
            && !speaks_for(judge, &candidate, state)
        {
            bail!("loop {other} has open findings on pull request {number}; run `loop publish {other}`");
        } else if let Some(other) =
            check.id.as_ref().filter(|other| *other != id && check.passes() && !state.has_passed())
        {
            bail!("loop {other} has passed pull request {number}; run `loop publish {other}`");
        } else if check.result == CheckResult::Unreadable {
            bail!("{}", check.notes.join(" "));
        } else if !is_head && check.result != CheckResult::Clean {
            let differences =
                judge.changed(&self.work.tree, &candidate.tree, &state.setup().excluded()).unwrap_or_default();
            bail!(
                "the head of pull request {number}, {}, is not what loop {id} reviewed; it differs in {}. Commit and push \
                 the reviewed work, or run `loop review {number}`",
                short(&request.head_commit),
                list(&differences)
            );
        } else if state.has_passed() && state.round().is_some() && !check.passes() && check.findings.is_empty() {
            bail!(
                "part of pull request {number} is not reviewed: no pass covers its changes to {} since {}; run `loop review {number}`",
                list(&check.changed),
                candidate.base
            );
        }
        let loops = other_loops(&mut self.checker, &candidate, id)?;
        Ok((Story { check: Some(check), commit: Some(request.head_commit.clone()), loops }, candidate))
    }
}
