//! Takes answers from an agent whose transcript cannot be read: from a file or from its screen, and only whole.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::agent::{Agent, Observation};
use super::mailbox;
use crate::agent::frame::{Frame, Framed};
use crate::agent::limit;
use crate::agent::profile::Answers;
use crate::model::seat::PaneState;
use crate::model::turn::{Cursor, Ending, Turn};
use crate::sys::files;

const ANSWER_SUFFIX: &str = ".answer.md";
/// How long an agent must rest, with nothing new on its screen, before it is taken to have no whole answer.
const GIVEN_UP_AFTER: Duration = Duration::from_secs(4);

/// Says why an agent's answers do not come from its transcript.
#[derive(Debug, Clone)]
pub struct Fallback {
    through_file: bool,
    /// The cause and its consequence, in words for the user.
    pub why: String,
}

impl Fallback {
    /// `None` for answers that come from the transcript.
    pub fn of(answers: Answers, cause: &str) -> Option<Self> {
        let source = match answers {
            Answers::Transcript => return None,
            Answers::File => "a file that it writes, or its screen",
            Answers::Screen => "its screen",
        };
        let why = format!("{cause}, so its answers are read from {source}, and its tokens are not counted");
        Some(Self { through_file: answers == Answers::File, why })
    }

    /// A fallback to the screen, for an agent whose transcript turned out to be unusable or that may write no file.
    pub fn through_screen(why: String) -> Self {
        Self { through_file: false, why }
    }
}

fn answer_file(agent: &Agent, frame: &Frame) -> PathBuf {
    mailbox::folder(&agent.cwd).join(format!("{}{ANSWER_SUFFIX}", frame.code))
}

/// Adds to a prompt how to answer it, if the agent needs telling.
pub fn instruct(agent: &Agent, tag: &str, prompt: String) -> Result<String> {
    let Some(fallback) = &agent.fallback else { return Ok(prompt) };
    let frame = Frame::of(tag);
    let file = || mailbox::prepare(&agent.cwd).and_then(|_| mailbox::name(agent, &answer_file(agent, &frame)));
    let file = fallback.through_file.then(file).transpose()?;
    let gap = if prompt.trim_end().contains('\n') { "\n\n" } else { " " };
    Ok(format!("{}{gap}{}", prompt.trim_end(), frame.instruction(file.as_deref())))
}

/// The cursor for a prompt that only the screen has confirmed. The cursor names the answer's file, even before that
/// file exists.
pub fn cursor(agent: &Agent, frame: &Frame) -> Cursor {
    Cursor { transcript: answer_file(agent, frame), offset: 0, prompt: true, assisted: false, backgrounded: false }
}

/// The frame that such a cursor waits for.
pub fn frame_at(cursor: &Cursor) -> Option<Frame> {
    Some(Frame { code: cursor.transcript.file_name()?.to_str()?.strip_suffix(ANSWER_SUFFIX)?.to_owned() })
}

/// If the agent has begun an answer file, that file is the answer, even if incomplete. Otherwise the screen is the
/// answer.
pub fn answer(agent: &Agent, frame: &Frame, look: &Observation) -> Framed {
    match written(&answer_file(agent, frame)) {
        Some(text) => frame.find(&text, &None),
        None => frame.find(&look.history, &agent.runner.profile.markers.margin),
    }
}

fn written(path: &Path) -> Option<String> {
    path.symlink_metadata().ok().filter(|file| file.is_file())?;
    files::read_text(path, files::LARGEST_TEXT).ok().filter(|text| !text.trim().is_empty())
}

/// Waits for the answers to one request.
pub struct FallbackWatch {
    frame: Frame,
    /// Since when the agent has been at rest, and what it showed then.
    resting: Option<(Instant, String)>,
}

impl FallbackWatch {
    pub fn at(cursor: &Cursor) -> Option<Self> {
        Some(Self { frame: frame_at(cursor)?, resting: None })
    }

    /// The turn that has ended, if any. An incomplete answer is returned as an empty answer, which is no verdict.
    ///
    /// The cursor's offset counts turns in its upper half, and keeps a hash of the last answer in the lower, so that
    /// not even a restart takes one answer twice.
    pub fn turn(&mut self, agent: &Agent, look: &Observation, cursor: &mut Cursor) -> Option<Turn> {
        let pulse = &look.reading.pulse;
        let unchanged = self.resting.take().filter(|(_, shown)| shown == pulse);
        self.resting = look.is_at_rest().then(|| unchanged.unwrap_or_else(|| (Instant::now(), pulse.clone())));
        let rested = self.resting.as_ref()?.0.elapsed();
        let (ending, hash) = match answer(agent, &self.frame, look) {
            Framed::Whole(text) => Some((hash(&text), text))
                .filter(|(hash, _)| cursor.prompt || *hash != cursor.offset as u32)
                .map(|(hash, text)| (Ending::Answered(text.into()), hash))?,
            _ if cursor.prompt && rested >= GIVEN_UP_AFTER => (without_answer(look), 0),
            _ => return None,
        };
        // Only the user can have started a turn after the first.
        cursor.assisted = !std::mem::take(&mut cursor.prompt);
        cursor.offset = ((cursor.offset >> 32) + 1) << 32 | u64::from(hash);
        Some(Turn::bare(ending, cursor.clone()))
    }
}

/// Blind to white space, which moves when the pane is resized.
fn hash(answer: &str) -> u32 {
    let [a, b, c, d, ..] = *blake3::hash(answer.split_whitespace().collect::<String>().as_bytes()).as_bytes();
    u32::from_le_bytes([a, b, c, d])
}

fn without_answer(look: &Observation) -> Ending {
    let message = look.reading.evidence.clone();
    match look.reading.state {
        PaneState::Error => limit::ending(message, false, &chrono::Local::now()),
        _ => Ending::Answered(Default::default()),
    }
}
