//! `loop publish`.

use anyhow::Result;

use super::output::{Exit, Output, progress};
use crate::app::branch;
use crate::app::publish::{self, Publication, SummaryAction};
use crate::model::change::short;
use crate::model::text::{count, list};

/// Put a loop's result on its GitHub pull request: a summary, inline comments, answers to threads and a commit status
#[derive(clap::Args)]
#[command(after_help = "\
It goes through your `gh`, and only comments: it never approves. Running it again posts nothing twice.
It refuses if the pull request's head is not the files that were reviewed.

Examples:
  loop publish --dry-run
  loop publish
  loop publish abcd --pr 12")]
pub struct PublishArgs {
    /// The loop [default: this branch's latest]
    id: Option<String>,
    /// The pull request's number or URL [default: that of the loop's branch]
    #[arg(long, value_name = "NUMBER|URL")]
    pr: Option<String>,
    /// Show all that would be sent, and send nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: &PublishArgs, out: Output) -> Result<Exit> {
    let publication =
        publish::publish(&branch::find_unambiguous(args.id.as_deref())?, args.pr.as_deref(), args.dry_run).await?;
    if let Some(rejection) = &publication.rejection {
        progress(format!("GitHub did not take the inline comments, so the summary has their findings. {rejection}"));
    }
    out.print(&publication, if args.dry_run { preview(&publication) } else { receipt(&publication) })?;
    Ok(Exit::Done)
}

fn receipt(publication: &Publication) -> String {
    let summary = match publication.summary_action {
        SummaryAction::Create => "posted",
        SummaryAction::Update => "updated",
        SummaryAction::Keep => "unchanged",
    };
    let answers: Vec<_> = publication.answers.iter().map(|it| format!("{} {}", it.finding, it.state.name())).collect();
    let answers = if answers.is_empty() { String::new() } else { format!("\n  Threads answered: {}", list(&answers)) };
    format!(
        "Published loop {} to {}\n  Summary: {summary}\n  Inline comments: {} new, {} there already{answers}\n  Status: {}",
        publication.id,
        publication.pull_request,
        publication.comments.len(),
        publication.already_commented.len(),
        status(publication)
    )
}

fn preview(publication: &Publication) -> String {
    let mut parts =
        vec![format!("Dry run of loop {} for {}. Nothing is sent.", publication.id, publication.pull_request)];
    if let Some(review) = &publication.review {
        parts.push(format!("--- A review with {}\n{review}", count(publication.comments.len(), "inline comment")));
    }
    for comment in &publication.comments {
        let start = if comment.start_line < comment.line { format!("{}-", comment.start_line) } else { String::new() };
        parts.push(format!("--- Inline comment on {}:{start}{}\n{}", comment.path, comment.line, comment.body));
    }
    parts.extend(publication.answers.iter().map(|answer| format!("--- Reply to {}\n{}", answer.url, answer.body)));
    let summary = match publication.summary_action {
        SummaryAction::Create => "as a new comment",
        SummaryAction::Update => "in place of the earlier one",
        SummaryAction::Keep => "which is there already",
    };
    parts.push(format!("--- The summary, {summary}\n{}", publication.summary));
    parts.push(format!("--- Status: {}", status(publication)));
    parts.join("\n\n")
}

fn status(publication: &Publication) -> String {
    if let Some(refusal) = &publication.status_refusal {
        return format!("no status was set, since that takes push access ({refusal})");
    }
    let Some(status) = &publication.status else { return "none, since this kind of review passes nothing".to_owned() };
    format!("{} is {} on {} ({})", status.context, status.state.name(), short(&publication.commit), status.description)
}
