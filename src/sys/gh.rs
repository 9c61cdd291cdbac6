//! The only code that runs GitHub's `gh`. It brings the user's login, host and proxy, so loop never sees a token.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::process::Command;

use super::child::{self, ChildEnd, ChildOutput};
use crate::model::text::excerpt;

const DEADLINE: Duration = Duration::from_mins(2);
const UNREADABLE: &str = "cannot read GitHub's answer";

/// `gh`, run in a worktree, from whose remotes it knows the repository.
pub struct Gh {
    directory: PathBuf,
}

/// A pull request on GitHub.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullRequest {
    pub number: u64,
    /// `https://HOST/OWNER/REPOSITORY/pull/NUMBER`.
    pub url: String,
    #[serde(default)]
    pub title: String,
    #[serde(default)]
    pub body: String,
    pub state: PullRequestState,
    #[serde(rename = "baseRefName")]
    pub base_branch: String,
    #[serde(rename = "headRefName")]
    pub head_branch: String,
    #[serde(rename = "headRefOid")]
    pub head_commit: String,
}

/// Whether a pull request can still be merged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum PullRequestState {
    Open,
    Closed,
    Merged,
}

/// A comment on a pull request, or on one of its lines.
#[derive(Debug, Deserialize)]
pub struct Comment {
    pub id: u64,
    /// Its id in the GraphQL API.
    #[serde(default)]
    pub node_id: String,
    /// The first comment of its thread, if it is a reply.
    pub in_reply_to_id: Option<u64>,
    /// The commit on which an inline comment was written.
    pub original_commit_id: Option<String>,
    pub body: String,
    pub html_url: Option<String>,
    /// `None` for an account that was deleted.
    pub user: Option<Author>,
}

/// The author of a comment.
#[derive(Debug, Deserialize)]
pub struct Author {
    pub login: String,
}

/// A conversation about some lines of a pull request.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReviewThread {
    pub is_resolved: bool,
    /// Its lines have changed since it began.
    pub is_outdated: bool,
    pub path: String,
    pub start_line: Option<u32>,
    pub line: Option<u32>,
    /// In the commit on which it began. `None` if it is about a whole file.
    pub original_line: Option<u32>,
    diff_side: Option<String>,
    comments: Nodes<Node>,
}

#[derive(Debug, Deserialize)]
struct Nodes<T> {
    nodes: Vec<Option<T>>,
}

#[derive(Debug, Deserialize)]
struct Node {
    id: String,
}

/// One file of a pull request's diff.
#[derive(Debug, Deserialize)]
pub struct PullRequestFile {
    pub filename: String,
    /// `None` for a file that is binary or too large.
    pub patch: Option<String>,
}

/// GitHub understood a request, and will not take what it holds.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unprocessable(String);

/// The user may not do this. GitHub gives the same answer for things that the user may not see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Forbidden(String);

/// The API of a pull request's repository.
pub struct Api<'a> {
    gh: &'a Gh,
    host: &'a str,
    /// `OWNER/REPOSITORY`.
    repository: &'a str,
    number: u64,
}

impl PullRequest {
    /// The repository that the pull request would be merged into, which has its head as `refs/pull/NUMBER/head`.
    pub fn repository_url(&self) -> &str {
        self.url.rsplit_once("/pull/").map_or(&self.url, |(repository, _)| repository)
    }
}

impl Comment {
    pub fn login(&self) -> Option<&str> {
        self.user.as_ref().map(|user| user.login.as_str())
    }
}

impl ReviewThread {
    pub fn begins_with(&self, comment: &Comment) -> bool {
        self.comments.nodes.iter().flatten().next().is_some_and(|first| first.id == comment.node_id)
    }

    /// Whether its lines are counted in the base's version of the file.
    pub fn is_on_base(&self) -> bool {
        self.diff_side.as_deref() == Some("LEFT")
    }
}

impl Gh {
    pub fn new(directory: &Path) -> Self {
        Self { directory: directory.to_owned() }
    }

    /// The pull request with that number, URL or branch, or else the pull request of the current branch.
    pub async fn pull_request(&self, name: Option<&str>) -> Result<PullRequest> {
        let fields = "number,url,title,body,state,baseRefName,headRefName,headRefOid";
        let arguments: Vec<_> = ["pr", "view", "--json", fields, "--"].into_iter().chain(name).collect();
        let ran = run(self.command().args(arguments), None).await?;
        ensure!(ran.end.is_success(), "cannot find the pull request: {}", complaint(&ran));
        serde_json::from_str(&ran.stdout).context("cannot read what `gh pr view` printed; upgrade gh")
    }

    pub fn api<'a>(&'a self, pull_request: &'a PullRequest) -> Result<Api<'a>> {
        let address = pull_request.repository_url().split_once("://").and_then(|(_, rest)| rest.split_once('/'));
        let (host, repository) = address.context("gh names no address for the pull request; upgrade gh")?;
        Ok(Api { gh: self, host, repository, number: pull_request.number })
    }

    fn command(&self) -> Command {
        let mut command = Command::new("gh");
        command.current_dir(&self.directory).stdout(Stdio::piped()).stderr(Stdio::piped());
        // These two would colour the JSON.
        command.env_remove("GH_FORCE_TTY").env_remove("CLICOLOR_FORCE");
        command.envs([("GH_PROMPT_DISABLED", "1"), ("GH_NO_UPDATE_NOTIFIER", "1")]);
        command
    }
}

impl Api<'_> {
    /// The account whose token `gh` uses. The REST API would not answer this for the token of a GitHub Actions job.
    pub async fn login(&self) -> Result<String> {
        let answer = self.call("POST", "graphql", Some(&json!({"query": "query { viewer { login } }"}))).await?;
        let login = answer["data"]["viewer"]["login"].as_str();
        Ok(login.context("GitHub does not say who you are; see `gh auth status`")?.to_owned())
    }

    /// The commit of its base branch that the pull request was last compared with.
    pub async fn base_commit(&self) -> Result<String> {
        let answer = self.call("GET", &self.path(&format!("pulls/{}", self.number)), None).await?;
        Ok(answer["base"]["sha"].as_str().context("GitHub names no base commit; give one with --base")?.to_owned())
    }

    pub async fn files(&self) -> Result<Vec<PullRequestFile>> {
        self.list(&format!("pulls/{}/files", self.number)).await
    }

    /// The comments in the pull request's conversation, oldest first.
    pub async fn comments(&self) -> Result<Vec<Comment>> {
        self.list(&format!("issues/{}/comments", self.number)).await
    }

    pub async fn inline_comments(&self) -> Result<Vec<Comment>> {
        self.list(&format!("pulls/{}/comments", self.number)).await
    }

    /// Only the GraphQL API says which threads are resolved. Their words are in [`Self::inline_comments`].
    pub async fn threads(&self) -> Result<Vec<ReviewThread>> {
        let query = "query($owner: String!, $name: String!, $number: Int!, $after: String) { \
            repository(owner: $owner, name: $name) { pullRequest(number: $number) { \
            reviewThreads(first: 100, after: $after) { pageInfo { hasNextPage endCursor } nodes { \
            isResolved isOutdated path startLine line originalLine diffSide comments(first: 1) { nodes { id } } } } } } }";
        let (owner, name) = self.repository.split_once('/').context("gh names no repository; upgrade gh")?;
        let (mut threads, mut after) = (Vec::new(), Value::Null);
        loop {
            let variables = json!({"owner": owner, "name": name, "number": self.number, "after": after});
            let answer = self.call("POST", "graphql", Some(&json!({"query": query, "variables": variables}))).await?;
            let page = &answer["data"]["repository"]["pullRequest"]["reviewThreads"];
            threads.extend(Nodes::<ReviewThread>::deserialize(page).context(UNREADABLE)?.nodes.into_iter().flatten());
            if page["pageInfo"]["hasNextPage"] != true {
                return Ok(threads);
            }
            ensure!(page["pageInfo"]["endCursor"] != after, UNREADABLE);
            after = page["pageInfo"]["endCursor"].clone();
        }
    }

    /// Whether the account may push. A comment's `author_association` would not tell, since a member may have only read
    /// access. GitHub may refuse this to a user who has no write access either.
    pub async fn can_write(&self, login: &str) -> Result<bool> {
        // An app, such as `dependabot[bot]`, is no collaborator.
        if !login.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Ok(false);
        }
        let answer = self.call("GET", &self.path(&format!("collaborators/{login}/permission")), None).await?;
        Ok(matches!(answer["permission"].as_str(), Some("admin" | "write")))
    }

    /// Replies in the thread that begins with that comment.
    pub async fn reply(&self, comment: u64, body: &str) -> Result<()> {
        let path = self.path(&format!("pulls/{}/comments/{comment}/replies", self.number));
        self.call("POST", &path, Some(&json!({"body": body}))).await.map(drop)
    }

    /// Adds a comment to the conversation, or replaces the text of the one with that id.
    pub async fn write_comment(&self, id: Option<u64>, body: &str) -> Result<Comment> {
        let (method, path) = match id {
            Some(id) => ("PATCH", format!("issues/comments/{id}")),
            None => ("POST", format!("issues/{}/comments", self.number)),
        };
        let answer = self.call(method, &self.path(&path), Some(&json!({"body": body}))).await?;
        serde_json::from_value(answer).context(UNREADABLE)
    }

    /// Adds inline comments, all or none, as one review that neither approves nor requests changes.
    pub async fn review(&self, commit: &str, body: &str, comments: Vec<Value>) -> Result<()> {
        let review = json!({"commit_id": commit, "event": "COMMENT", "body": body, "comments": comments});
        self.call("POST", &self.path(&format!("pulls/{}/reviews", self.number)), Some(&review)).await.map(drop)
    }

    pub async fn set_status(&self, commit: &str, status: &Value) -> Result<()> {
        self.call("POST", &self.path(&format!("statuses/{commit}")), Some(status)).await.map(drop)
    }

    fn path(&self, below: &str) -> String {
        format!("repos/{}/{below}", self.repository)
    }

    fn command(&self, path: &str) -> Command {
        let mut command = self.gh.command();
        command.env("GH_HOST", self.host).args(["api", path]);
        command
    }

    async fn call(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Value> {
        let mut command = self.command(path);
        command.args(["--method", method, "--include"]).args(body.map(|_| "--input=-"));
        let ran = run(&mut command, body.map(Value::to_string).as_deref()).await?;
        let failure = || format!("{method} {path} failed: {}", complaint(&ran));
        ensure!(ran.stdout.split_whitespace().nth(1) != Some("422"), Unprocessable(failure()));
        // A rate limit has the status of a refusal too.
        let is_refused = matches!(ran.stdout.split_whitespace().nth(1), Some("403" | "404"));
        ensure!(!is_refused || ran.stderr.contains("rate limit"), Forbidden(failure()));
        ensure!(ran.end.is_success(), failure());
        serde_json::from_str(ran.stdout.split_once("\n\r\n").context(UNREADABLE)?.1).context(UNREADABLE)
    }

    async fn list<T: DeserializeOwned>(&self, below: &str) -> Result<Vec<T>> {
        let path = self.path(below);
        let ran = run(self.command(&format!("{path}?per_page=100")).arg("--paginate"), None).await?;
        ensure!(ran.end.is_success(), "GET {path} failed: {}", complaint(&ran));
        // Some versions print one array, and others one for each page.
        let pages: Result<Vec<Vec<T>>, _> = serde_json::Deserializer::from_str(&ran.stdout).into_iter().collect();
        Ok(pages.context(UNREADABLE)?.into_iter().flatten().collect())
    }
}

async fn run(command: &mut Command, input: Option<&str>) -> Result<ChildOutput> {
    let ran = child::run(command, input, DEADLINE).await;
    ran.context("cannot run gh; install GitHub's CLI (https://cli.github.com) and run `gh auth login`")
}

fn complaint(ran: &ChildOutput) -> String {
    match ran.end {
        ChildEnd::TimedOut => format!("gh gave no answer within {} seconds", DEADLINE.as_secs()),
        _ => format!("gh says: {}", excerpt(ran.stderr.trim_start_matches("gh: "), 500)),
    }
}
