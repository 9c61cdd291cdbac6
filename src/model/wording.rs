//! What a sentence needs to know about its reader, so that it is written correctly the first time.

use super::id::SeatId;

/// The commands that advice names, each spelled so that it reaches the right loop.
pub struct Commands {
    pub accept: String,
    pub extend: String,
    pub finish: String,
    pub note: String,
    pub report: String,
    pub resume: String,
    pub status: String,
    pub uphold: String,
    pub wait: String,
    pub waive: String,
}

impl Commands {
    /// Give an `id` if a command without one would take another loop.
    pub fn new(id: Option<&str>) -> Self {
        let (argument, flag) = match id {
            Some(id) => (format!(" {id}"), format!(" --id {id}")),
            None => (String::new(), String::new()),
        };
        Self {
            accept: format!("loop accept{argument}"),
            extend: format!("loop extend{flag}"),
            finish: format!("loop finish{argument}"),
            note: format!("loop note{flag}"),
            report: format!("loop report{argument}"),
            resume: format!("loop resume{argument}"),
            status: format!("loop status{argument}"),
            uphold: format!("loop uphold{flag}"),
            wait: format!("loop wait{argument}"),
            waive: format!("loop waive{flag}"),
        }
    }
}

/// What has happened outside a loop that changes the advice for it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Circumstances {
    /// The files differ from those last reviewed, which rules out `accept`.
    pub files_changed: bool,
    /// A later loop has started on the branch, so a command without an id would take that loop.
    pub is_retired: bool,
}

/// Who reads a sentence: the user on this machine, or anyone who sees a published report.
pub trait Audience {
    fn seat_name(&self, seat: SeatId) -> String;

    /// Stored text that the sentence quotes, such as an error or an agent's words.
    fn quote(&self, text: &str) -> String;
}
