//! Serves a request with a headless agent. All that it knows is on disk, so any router can take any step.

use std::fs;

use anyhow::{Result, ensure};
use chrono::{Local, Utc};

use super::attendant::Papers;
use super::{Desk, launch};
use crate::gate::{Adapter, Reply, consult};
use crate::machine::News;
use crate::machine::request::{Ask, Request};
use crate::model::seat::Role;
use crate::model::text::fenced;
use crate::model::turn::{Cursor, Ending, Failure, Stage, Tokens, Turn};
use crate::runner::headless::FaultKind;
use crate::runner::limit;
use crate::{change, files, job, prompt, redact};

pub(super) async fn step(desk: &mut Desk, request: &Request) -> Result<()> {
    let (papers, at) = (Papers::of(&desk.store, request.id), Utc::now());
    let cursor =
        |offset| Cursor { transcript: papers.reply(), offset, prompt: false, assisted: false, backgrounded: false };
    let news = match request.stage {
        Stage::Waiting | Stage::Resetting { .. } if !desk.state.may_send(request, at) => return Ok(()),
        Stage::Waiting | Stage::Resetting { .. } => match write_request(desk, request).await {
            Ok(()) => News::Intent(Stage::Pasted { at }),
            Err(error) => News::Failed(Failure::Undelivered(format!("{error:#}"))),
        },
        Stage::Pasted { .. } => News::Intent(Stage::Entered { at }),
        Stage::Entered { .. } => {
            files::private_folder(&desk.store.folder().join("headless"))?;
            let lock = files::open_own(&papers.lock())?;
            if lock.try_lock().is_ok() && !papers.reservation().exists() && !papers.reply().exists() {
                let mut attendant = launch::spawn_detached(&desk.store, &["attend", &request.id.to_string()], &lock)?;
                std::thread::spawn(move || attendant.wait());
            }
            News::Confirmed(cursor(0))
        }
        Stage::Confirmed
            if request.cursor != Some(cursor(0)) || files::open_own(&papers.lock())?.try_lock().is_err() =>
        {
            return Ok(());
        }
        Stage::Confirmed => {
            let (ending, tokens) =
                match fs::read(papers.reply()).ok().and_then(|bytes| serde_json::from_slice::<Reply>(&bytes).ok()) {
                    Some(reply) => {
                        if let Some(usd) = reply.envelope.usd {
                            desk.tell(request, News::Billed(usd))?;
                        }
                        (ending_of(&reply), reply.envelope.tokens)
                    }
                    // The attendant was killed too, as in a reboot.
                    None => {
                        if let Ok(mark) = fs::read_to_string(papers.reservation()) {
                            job::end_orphans(&mark).await;
                        }
                        (Ending::Swallowed, Tokens::default())
                    }
                };
            return desk.tell_turn(request, Turn { ending, background: None, tokens, cursor: cursor(1) }).map(drop);
        }
    };
    desk.tell(request, news).map(drop)
}

fn ending_of(reply: &Reply) -> Ending {
    match reply.envelope.answer.clone() {
        Ok(answer) => Ending::Answered(answer),
        Err(fault) if fault.kind == FaultKind::Limit => {
            Ending::Limited { until: limit::lifts_at(&fault.message, &Local::now()), message: fault.message }
        }
        Err(fault) if fault.kind == FaultKind::Cancelled => Ending::Swallowed,
        Err(fault) => Ending::Failed(fault.message),
    }
}

/// Each request is a new conversation, so it carries all that the agent needs to know.
async fn write_request(desk: &Desk, request: &Request) -> Result<()> {
    let (state, folder) = (&desk.state, desk.store.folder());
    let is_optional = state.seat(request.seat).is_some_and(|seat| seat.role == Role::Optional);
    ensure!(
        !is_optional || !consult::is_disabled(),
        "optional headless seats are disabled by {}",
        consult::KILL_SWITCH
    );
    let mut text = prompt::render(state, request)?;
    if let Ask::Restate(_) = request.ask {
        let earlier = state
            .exchanges
            .iter()
            .rfind(|exchange| exchange.seat == request.seat && !matches!(exchange.ask, Ask::Restate(_)));
        if let Some((earlier, answer)) = earlier.and_then(|earlier| Some((earlier, earlier.answers.last()?))) {
            let (asked, answer) =
                (fs::read_to_string(folder.join(earlier.file()))?, fs::read_to_string(folder.join(answer))?);
            text = format!("{asked}\n# Your first answer\n\n{}\n\n{text}", fenced(&answer));
        }
    } else if let Some(plan) = state.plan() {
        // Some CLIs will not read a file that git ignores.
        text += &format!(
            "\n## The plan\n\n{}\n",
            fenced(&files::read_text(&state.setup.root.join(&plan.file), files::LARGEST_TEXT)?)
        );
    } else if let Some(seat) = state.seat(request.seat).filter(|_| state.reviews_the_change(request))
        && !Adapter::find(&seat.runner, None, &state.setup.grant)?.has_shell()
    {
        text += &change::appendix(&state.setup.root, state.setup.base.as_deref()).await?;
    }
    desk.store.keep(&request.file(), &redact::credentials(&text)).map(drop)
}
