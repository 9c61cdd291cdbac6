//! Serves a request with a headless agent. All that it knows is on disk, so any router can take any step.

use std::fs;

use anyhow::{Result, ensure};
use chrono::{Local, Utc};

use super::launch;
use super::saved::SavedLoop;
use super::supervisor::RequestFiles;
use crate::agent::headless::FaultKind;
use crate::agent::limit;
use crate::app::consult;
use crate::model::ask::Ask;
use crate::model::seat::Role;
use crate::model::text::fenced;
use crate::model::turn::{Cursor, Ending, Failure, Stage, Turn};
use crate::redact::Masked;
use crate::rules::machine::SeatEvent;
use crate::rules::machine::request::Request;
use crate::rules::protocol::UnderReview;
use crate::rules::protocol::plan::Plan;
use crate::seat::headless::CallResult;
use crate::sys::{files, job};

pub(super) async fn step(saved: &mut SavedLoop, request: &Request) -> Result<()> {
    let (paths, at) = (RequestFiles::of(&saved.store, request.id), Utc::now());
    // The loop's folder may have moved since the cursor was saved.
    let transcript = request.cursor.as_ref().filter(|_| request.stage == Stage::Confirmed).map(|at| &at.transcript);
    let transcript = transcript.cloned().unwrap_or_else(|| paths.reply());
    let cursor =
        |offset| Cursor { transcript: transcript.clone(), offset, prompt: false, assisted: false, backgrounded: false };
    let event = match request.stage {
        Stage::Waiting | Stage::Resetting { .. } if !saved.state.may_send(request, at) => return Ok(()),
        Stage::Waiting | Stage::Resetting { .. } => match write_request(saved, request) {
            Ok(false) => return Ok(()),
            Ok(true) => SeatEvent::Intent(Stage::Pasted { at }),
            Err(error) if files::is_disk_full(&error) => return Err(error),
            Err(error) => SeatEvent::Failed(Failure::Undelivered(format!("{error:#}"))),
        },
        Stage::Pasted { .. } => SeatEvent::Intent(Stage::Entered { at }),
        Stage::Entered { .. } => {
            files::private_folder(&saved.store.folder().join("headless"))?;
            let lock = files::open_own(&paths.lock())?;
            if lock.try_lock().is_ok() && !paths.reservation().exists() && !paths.reply().exists() {
                let mut supervisor = launch::spawn_detached(
                    &saved.store,
                    &["supervise", &request.id.to_string()],
                    &lock,
                    &Default::default(),
                )?;
                std::thread::spawn(move || supervisor.wait());
            }
            SeatEvent::Confirmed(cursor(0))
        }
        Stage::Confirmed
            if request.cursor != Some(cursor(0)) || files::open_own(&paths.lock())?.try_lock().is_err() =>
        {
            return Ok(());
        }
        Stage::Confirmed => {
            let reply = fs::read(paths.reply()).ok();
            let turn = match reply.and_then(|bytes| serde_json::from_slice::<CallResult>(&bytes).ok()) {
                Some(reply) => {
                    if let Some(usd) = reply.envelope.usd {
                        saved.tell(request, SeatEvent::Billed(usd))?;
                    }
                    let turn = Turn::bare(ending_of(&reply), cursor(1));
                    Turn { tokens: reply.envelope.tokens, model: reply.envelope.model, ..turn }
                }
                // The supervisor was killed too, as in a reboot.
                None => {
                    if let Ok(mark) = fs::read_to_string(paths.reservation()) {
                        job::end_orphans(&mark).await;
                    }
                    Turn::bare(Ending::Swallowed, cursor(1))
                }
            };
            saved.end_turn(request, turn);
            return Ok(());
        }
    };
    saved.tell(request, event).map(drop)
}

fn ending_of(reply: &CallResult) -> Ending {
    match reply.envelope.answer.clone() {
        Ok(answer) => Ending::Answered(answer.into()),
        Err(fault) if fault.kind == FaultKind::Cancelled => Ending::Swallowed,
        Err(fault) => limit::ending(fault.message, fault.kind == FaultKind::Limit, &Local::now()),
    }
}

/// Each request is a new conversation, so it carries all that the agent needs to know. False while its text is
/// not ready.
fn write_request(saved: &mut SavedLoop, request: &Request) -> Result<bool> {
    let is_optional = saved.state.seat(request.seat).is_some_and(|seat| seat.role == Role::Optional);
    ensure!(
        !is_optional || !consult::is_disabled(),
        "optional headless seats are disabled by {}",
        consult::KILL_SWITCH
    );
    let Some(mut text) = saved.request_text(request)? else { return Ok(false) };
    let (state, folder) = (&saved.state, saved.store.folder());
    if let Ask::Restate(_) = request.ask {
        let earlier = state
            .exchanges()
            .iter()
            .rfind(|exchange| exchange.lane() == request.lane() && !matches!(exchange.ask, Ask::Restate(_)));
        if let Some((earlier, answer)) = earlier.and_then(|earlier| Some((earlier, earlier.answers.last()?))) {
            let (asked, answer) =
                (fs::read_to_string(folder.join(earlier.file()))?, fs::read_to_string(folder.join(answer))?);
            text = format!("{asked}\n# Your first answer\n\n{}\n\n{text}", fenced(&answer));
        }
    } else if let UnderReview::Plan(Plan { file, .. }) = state.under_review()
        && request.ask != Ask::Confirm
    {
        // Some CLIs will not read a file that git ignores.
        text += &format!(
            "\n## The text of `{file}`\n\n{}\n",
            fenced(&files::read_masked(&state.setup().root.join(file), files::LARGEST_TEXT)?)
        );
    }
    saved.store.keep(&request.file(), &Masked::from(text))?;
    Ok(true)
}
