//! Data goes to stdout and progress to stderr. Neither carries an agent's escape codes, and a closed pipe is no error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::Serialize;

use crate::model::error::{ErrorKind, WithKind};
use crate::model::text::{printable, span};
use crate::redact::Masked;

/// The exit code of a command.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    NotClean = 1,
    /// Bad usage or set-up. Nothing was sent.
    Usage = 2,
    Incomplete = 3,
    TimedOut = 4,
    Interrupted = 130,
    Terminated = 143,
}

impl Exit {
    /// `consult` has been switched off.
    pub const DISABLED: Self = Self::TimedOut;
}

impl From<ErrorKind> for Exit {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Usage => Self::Usage,
            ErrorKind::Incomplete => Self::Incomplete,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// Prints a command's result in the form that was asked for.
#[derive(Debug, Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints the value as JSON or the text for people, whichever was asked for.
    pub fn print(self, value: &impl Serialize, text: impl Display) -> Result<()> {
        let text = if self.json { serde_json::to_string(value)? } else { printable(&text.to_string()) };
        if text.is_empty() {
            return Ok(());
        }
        match writeln!(io::stdout(), "{}", text.strip_suffix('\n').unwrap_or(&text)) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            // A result is printed once the work is done.
            written => written.context("cannot print the result").after_sending(),
        }
    }
}

pub fn progress(line: impl Display) {
    let _ = writeln!(io::stderr(), "{}", printable(&line.to_string()));
}

pub fn erase_clock() {
    if io::stderr().is_terminal() {
        let _ = write!(io::stderr(), "\r\x1b[K");
    }
}

/// Shows how long the work has taken so far, if the user is watching.
pub async fn with_clock<T>(label: &str, work: impl Future<Output = T>) -> T {
    let (began, mut work) = (Instant::now(), std::pin::pin!(work));
    loop {
        if let Ok(result) = tokio::time::timeout(Duration::from_secs(1), &mut work).await {
            erase_clock();
            return result;
        } else if io::stderr().is_terminal() {
            let _ = write!(io::stderr(), "\r\x1b[K{label} ({})", span(began.elapsed()));
        }
    }
}

pub fn fail(error: &anyhow::Error) -> Exit {
    progress(format!("loop: {}", Masked::from(error)));
    ErrorKind::of(error).into()
}

/// Rows in columns as wide as their widest cell.
pub fn table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> String {
    let rows: Vec<_> = std::iter::once(header.map(str::to_owned)).chain(rows).collect();
    let widths: [usize; COLUMNS] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; COLUMNS]| {
        row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>()
    };
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}
