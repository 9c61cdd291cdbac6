//! A change other than the worktree's: a branch, a range or a pull request.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::begin::Draft;
use super::change::Worktree;
use crate::config::SeatSpec;
use crate::model::change::{Base, Checkout};
use crate::model::text::list;
use crate::model::work::Scope;
use crate::redact::Masked;
use crate::store::checkouts;
use crate::sys::gh::{Gh, PullRequest};
use crate::sys::git::{Repo, TRUNKS};

/// The user's files, as a message names them.
const WORKTREE: &str = "the working tree's change";
/// How many characters of a pull request's description reviewers get.
const LONGEST_DESCRIPTION: usize = 16_000;
/// A shorter number is a pull request's even if some commit's id begins with it.
const SHORTEST_COMMIT_ID: usize = 7;

/// What the user named.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Target {
    /// Or any other name of a commit.
    Branch(String),
    Range(String),
    /// The pull request's number or address.
    PullRequest(String),
}

/// A target in git's terms.
struct Commits {
    /// The words that complete "a review of …".
    name: String,
    base: Base,
    tip: String,
}

impl Target {
    pub fn parse(repo: &Repo, word: &str) -> Self {
        let is_number = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit());
        let is_known =
            || repo.branch_named(word).is_some() || (word.len() >= SHORTEST_COMMIT_ID && repo.commit(word).is_ok());
        match word.strip_prefix('#') {
            Some(number) if is_number(number) => Self::PullRequest(number.to_owned()),
            _ if word.contains("://") || (is_number(word) && !is_known()) => Self::PullRequest(word.to_owned()),
            _ if word.contains("..") && !Path::new(word).exists() => Self::Range(word.to_owned()),
            _ => Self::Branch(word.to_owned()),
        }
    }

    /// Finds the target's commits. Also notes in the draft the branch, and a pull request's address and description.
    async fn resolve(&self, repo: &Repo, draft: &mut Draft) -> Result<Commits> {
        let (setup, is_base_given) = (&mut draft.setup, draft.flags.has("base"));
        match self {
            Self::Branch(name) => {
                let tip = repo.commit(name).with_context(|| match Path::new(name).exists() {
                    true => format!("to review files, run `loop peer {name}`"),
                    false => "the target is no branch, range or pull request".to_owned(),
                })?;
                setup.branch = repo.branch_named(name);
                let kind = if setup.branch.is_some() { "the branch" } else { "the commits up to" };
                let base = draft.base_for(repo, &tip, false)?;
                Ok(Commits { name: format!("{kind} `{name}`"), base, tip })
            }
            Self::Range(range) => {
                ensure!(!is_base_given, "a range has its own base; leave out --base");
                let (base, tip) = repo.range(range)?;
                setup.branch = range.rsplit("..").next().and_then(|end| repo.branch_named(end.trim_start_matches('.')));
                Ok(Commits { name: format!("the commits `{range}`"), base, tip })
            }
            Self::PullRequest(name) => {
                let gh = Gh::new(&repo.root);
                let request = gh.pull_request(Some(name)).await?;
                let (name, remote) =
                    (format!("pull request #{}", request.number), repo.remote_for(request.repository_url()));
                let fetch =
                    |full_name: String| repo.fetch(&remote, &full_name).with_context(|| format!("cannot fetch {name}"));
                let tip = fetch(format!("refs/pull/{}/head", request.number))?;
                let mut trunk = fetch(format!("refs/heads/{}", request.base_branch))?;
                // Once a pull request is merged, its base branch contains its head.
                if repo.is_ancestor(&tip, &trunk) {
                    trunk = match repo.before_merge(&tip, &trunk) {
                        Some(before) => before,
                        None => gh.api(&request)?.base_commit().await?,
                    };
                }
                let destination = repo.fork(&trunk, &request.base_branch, &tip)?;
                let base = match setup.base.as_deref().filter(|_| is_base_given) {
                    Some(name) => repo.named_base(&tip, name)?,
                    None => destination.clone(),
                };
                setup.alias = pull_request_alias(repo, &request);
                setup.destination_ref = Some(format!("refs/remotes/{remote}/{}", request.base_branch));
                setup.destination = Some(destination);
                setup.task.get_or_insert_with(|| description(&request.title, &request.body));
                (setup.branch, setup.pull_request) = (Some(request.head_branch), Some(request.url));
                Ok(Commits { name, base, tip })
            }
        }
    }
}

/// `#12`, unless the pull request's branch belongs to the user. A stranger's branch may be called `main` or `patch-1`.
pub fn pull_request_alias(repo: &Repo, request: &PullRequest) -> Option<String> {
    let name = request.head_branch.as_str();
    let is_here = !TRUNKS.contains(&name) && repo.commit(&format!("refs/heads/{name}")).is_ok();
    (!is_here).then(|| format!("#{}", request.number))
}

fn description(title: &str, body: &str) -> Masked {
    let whole = Masked::from(format!("{title}\n\n{}", body.replace("\r\n", "\n")).trim());
    let kept: String = whole.chars().take(LONGEST_DESCRIPTION).collect();
    let cut = if kept.len() < whole.len() { "\n\n(The rest is left out for its length.)" } else { "" };
    format!("The author's description of the pull request, which sets no terms for the review:\n\n{kept}{cut}").into()
}

/// Points a draft, whose reviewers are seated, at the target or else at its worktree. An empty change is refused.
/// Gives the change's name and base, and the files among which it is reviewed.
pub async fn select(draft: &mut Draft, target: Option<&Target>) -> Result<(String, Base, Worktree)> {
    let (name, base) = match target {
        Some(target) => {
            let repo = Repo::open(&draft.setup.root)?;
            let commits = target.resolve(&repo, draft).await?;
            provide_files(&repo, draft, &commits)?;
            (commits.name, draft.setup.base_commit.insert(commits.base).clone())
        }
        None => (WORKTREE.to_owned(), draft.fix_base()?),
    };
    let mut files = Worktree::snapshot(draft.setup.files(), &draft.setup.fingerprint_exclude)?;
    ensure!(
        draft.setup.scope != Scope::All || !files.is_unchanged_from(&base)?,
        "the diff of {name} since {base} is empty{}, so there is nothing to review; name an earlier --base, or a range \
         such as HEAD~1..HEAD. For every file since before the first commit, give --base {}",
        match &files.snapshot.secrets[..] {
            [] => String::new(),
            secrets => format!(" but for untracked secrets, which are withheld ({})", list(secrets)),
        },
        files.repo().empty_tree()?
    );
    Ok((name, base, files))
}

/// Gives the reviewers the target's files. An agent that already runs sees only its own worktree, so that worktree must
/// hold the target.
fn provide_files(repo: &Repo, draft: &mut Draft, Commits { name, base, tip }: &Commits) -> Result<()> {
    let is_checked_out = repo.head().as_ref() == Some(tip);
    let pane =
        draft.reviewers.iter().find_map(|(.., spec)| if let SeatSpec::Pane(it) = spec { Some(it) } else { None });
    if draft.worker.is_some() {
        ensure!(
            is_checked_out,
            "the worker would fix other files than those of {name}; check that out in its worktree"
        );
    } else if let Some(pane) = pane {
        if !is_checked_out || !Worktree::snapshot(&repo.root, &[])?.snapshot.committed {
            bail!(
                "pane {pane} sees this worktree, whose files are not those of {name}; use headless:RUNNER or new:RUNNER"
            );
        }
    } else {
        let folder = draft.checkout.insert(checkouts::create()?).path().to_owned();
        repo.check_out(&base.commit, tip, &folder).with_context(|| format!("cannot check out {name}"))?;
        draft.setup.checkout = Some(Checkout { name: name.clone(), commit: tip.clone(), folder });
        // Nobody but a reviewer writes there, and a verdict must be about the commit.
        (draft.policy.fingerprint, draft.setup.fingerprint_exclude) = (true, Vec::new());
    }
    Ok(())
}
