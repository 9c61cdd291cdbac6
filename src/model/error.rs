//! The kinds of error. Each has its own exit code.

use anyhow::{Error, Result};

/// What a failed command leaves behind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// Bad usage or set-up. Nothing was sent, so the command can be run again at no cost.
    Usage,
    /// Something may have been sent: a prompt to an agent, or a comment to a pull request.
    Incomplete,
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct AfterSending(Error);

impl ErrorKind {
    pub fn of(error: &Error) -> Self {
        if error.is::<AfterSending>() { Self::Incomplete } else { Self::Usage }
    }
}

/// Gives a result's error its kind. An error without one is [`ErrorKind::Usage`].
pub trait WithKind<T> {
    /// Marks the error as [`ErrorKind::Incomplete`]. Its message stays the same.
    fn after_sending(self) -> Result<T>;
}

impl<T, E: Into<Error>> WithKind<T> for Result<T, E> {
    fn after_sending(self) -> Result<T> {
        self.map_err(|error| AfterSending(error.into()).into())
    }
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    #[test]
    fn a_kind_outlasts_added_context_and_changes_no_message() {
        let plain = || anyhow!("no room").context("cannot save");
        let marked = Err::<(), _>(plain()).after_sending().unwrap_err().context("in the gate");
        assert_eq!((ErrorKind::of(&plain()), ErrorKind::of(&marked)), (ErrorKind::Usage, ErrorKind::Incomplete));
        assert_eq!(format!("{marked:#}"), "in the gate: cannot save: no room");
    }
}
