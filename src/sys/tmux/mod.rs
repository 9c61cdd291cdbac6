//! The only code that calls tmux. `tmux_interface` builds the arguments and tokio runs them.

mod client;
mod layout;
mod query;
mod send;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tmux_interface::TmuxCommand;

pub use self::layout::NewPane;
pub use self::query::PaneInfo;
use super::child::{self, ChildEnd, ChildOutput};
use crate::model::id::PaneId;

const DEADLINE: Duration = Duration::from_secs(15);
const OLDEST: &str = "3.2a";

/// Why a call to tmux failed.
#[derive(Debug, thiserror::Error)]
pub enum TmuxError {
    #[error("tmux is not installed, or not on PATH; install tmux {OLDEST} or newer")]
    NotInstalled,
    #[error("this is tmux {0}, and loop needs {OLDEST} or newer; upgrade it and restart the server")]
    TooOld(String),
    #[error("no tmux server is running ({0}); start tmux, and your agent in a pane of it")]
    NoServer(String),
    #[error(
        "a sandbox keeps this command from tmux ({0}); run it again outside the sandbox \
         (in Codex, ask for escalated permissions), or ask the user to run it in a shell"
    )]
    Sandboxed(String),
    #[error("there is no pane `{0}`; `loop panes` lists them")]
    NoPane(String),
    #[error("pane {0} was closed")]
    Closed(PaneId),
    #[error("pane {0} is another pane now, since it or the tmux server was restarted")]
    Replaced(PaneId),
    #[error("tmux did not answer within {} s; see whether its server hangs", DEADLINE.as_secs())]
    Hung,
    #[error("tmux failed: {0}")]
    Failed(String),
    #[error("cannot run tmux")]
    Io(#[from] std::io::Error),
}

impl TmuxError {
    /// The pane will not come back, so trying again is useless.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::NoServer(_) | Self::Closed(_) | Self::Replaced(_))
    }
}

/// One tmux server.
#[derive(Debug, Clone)]
pub struct Tmux {
    socket: Option<PathBuf>,
}

impl Tmux {
    /// The server that a plain `tmux` would reach from here.
    pub fn ambient() -> Self {
        Self { socket: None }
    }

    pub fn at(socket: &Path) -> Self {
        Self { socket: Some(socket.to_owned()) }
    }

    /// The installed version, if it is recent enough.
    pub async fn version() -> Result<String, TmuxError> {
        let mut ask = TmuxCommand::new();
        ask.push_flag("-V");
        let version = Self::ambient().run(&[ask], None).await?.trim().trim_start_matches("tmux ").to_owned();
        check_version(&version).map(|()| version)
    }

    /// Runs the commands as one chain, which the server takes without a pause, and returns what they print.
    async fn run(&self, commands: &[TmuxCommand<'_>], input: Option<&str>) -> Result<String, TmuxError> {
        let mut process = self.command();
        for (index, command) in commands.iter().enumerate() {
            process.args((index > 0).then_some(";"));
            process.args(command.to_vec().iter().map(|word| protect(word)));
        }
        let ran = child::run(process.stdout(Stdio::piped()).stderr(Stdio::piped()), input, DEADLINE).await;
        match ran {
            Ok(ChildOutput { end, stdout, .. }) if end.is_success() => Ok(stdout),
            Ok(ChildOutput { end: ChildEnd::TimedOut, .. }) => Err(TmuxError::Hung),
            Ok(ChildOutput { stderr, .. }) => Err(classify(stderr.trim())),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Err(TmuxError::NotInstalled),
            Err(error) => Err(error.into()),
        }
    }

    fn command(&self) -> tokio::process::Command {
        let mut command = tokio::process::Command::new("tmux");
        // Without a UTF-8 locale, as under cron, tmux would print tabs and non-ASCII letters as `_`.
        command.arg("-u");
        if let Some(socket) = &self.socket {
            command.arg("-S").arg(socket);
        }
        command
    }
}

/// tmux takes a `;` at the end of an argument as the end of the command.
fn protect(word: &str) -> String {
    word.strip_suffix(';').map_or_else(|| word.to_owned(), |start| format!("{start}\\;"))
}

/// Keeps tmux from expanding the text as a format, which can run `#(commands)`.
fn literal(text: &str) -> String {
    text.replace('#', "##")
}

fn classify(message: &str) -> TmuxError {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    if says(&["Operation not permitted", "Read-only file system"]) {
        TmuxError::Sandboxed(message.to_owned())
    } else if says(&["no server running", "error connecting to", "server exited", "lost server"]) {
        TmuxError::NoServer(message.to_owned())
    } else if says(&["can't find", "no current target"]) {
        TmuxError::NoPane(message.rsplit(": ").next().unwrap_or_default().to_owned())
    } else {
        TmuxError::Failed(message.to_owned())
    }
}

/// A version that has no number, as on OpenBSD or from git, is taken to be recent.
fn check_version(version: &str) -> Result<(), TmuxError> {
    let parse = |version: &str| {
        let (major, rest) = version.trim_start_matches("next-").split_once('.')?;
        let (minor, patch) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
        Some((major.parse::<u32>().ok()?, minor.parse::<u32>().ok()?, patch.to_owned()))
    };
    match parse(version) {
        Some(found) if Some(&found) < parse(OLDEST).as_ref() => Err(TmuxError::TooOld(version.to_owned())),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_tmux_is_refused_by_name() {
        for old in ["2.9a", "3.1c", "3.2"] {
            assert!(check_version(old).unwrap_err().to_string().contains(old));
        }
        for recent in ["3.2a", "3.10", "next-3.7", "openbsd-7.6", "master"] {
            assert!(check_version(recent).is_ok(), "{recent}");
        }
    }

    #[test]
    fn a_blocked_socket_is_told_from_a_missing_server() {
        assert!(matches!(classify("error connecting to /s (Operation not permitted)"), TmuxError::Sandboxed(_)));
        assert!(matches!(classify("error connecting to /s (No such file or directory)"), TmuxError::NoServer(_)));
    }
}
