//! Looking at panes. It polls and never attaches, because a client would fire the user's hooks.

use std::collections::BTreeMap;
use std::path::PathBuf;

use tmux_interface::{CapturePane, DisplayMessage, ListPanes, ShowEnvironment, TmuxCommand};

use super::{Tmux, TmuxError, check_version};
use crate::agent::screen::Caret;
use crate::model::seat::PaneRef;

/// Paths may hold tabs and line feeds, and some versions of tmux escape control characters.
const SEPARATOR: &str = "\u{241f}|";
const TERMINATOR: &str = "\u{241e}|\n";
const FIELDS: [&str; 24] = [
    "version",
    "socket_path",
    "pid",
    "start_time",
    "pane_id",
    "pane_pid",
    "session_name",
    "window_index",
    "pane_index",
    "window_id",
    "window_zoomed_flag",
    "pane_tty",
    "pane_current_command",
    "pane_title",
    "pane_width",
    "pane_height",
    "cursor_x",
    "cursor_y",
    "cursor_flag",
    "pane_dead",
    "pane_in_mode",
    "pane_input_off",
    // The pane options with which the user says what the process tree does not give away.
    "@loop-runner",
    "@loop-answers",
];
/// How far back an answer is looked for on a screen.
const HISTORY_ROWS: &str = "-10000";

/// What tmux says of a pane.
#[derive(Debug, Clone)]
pub struct PaneInfo {
    pub pane: PaneRef,
    /// `session:window.pane`, for people. It changes with every split.
    pub position: String,
    pub window: String,
    pub zoomed: bool,
    pub tty: PathBuf,
    pub command: String,
    pub title: String,
    pub width: u16,
    pub height: u16,
    pub caret: Caret,
    pub dead: bool,
    pub in_mode: bool,
    pub input_off: bool,
    pub named_runner: Option<String>,
    pub named_answers: Option<String>,
    pub tmux_version: String,
}

fn format() -> String {
    let fields: Vec<_> = FIELDS.iter().map(|field| format!("#{{{field}}}")).collect();
    fields.join(SEPARATOR) + TERMINATOR.trim_end()
}

fn parse(row: &str) -> Result<PaneInfo, TmuxError> {
    let values: Vec<_> = row.split(SEPARATOR).collect();
    check_version(values.first().unwrap_or(&""))?;
    let text = |name: &str| FIELDS.iter().position(|&field| field == name).and_then(|at| values.get(at)).copied();
    let flag = |name| text(name).map(|value| value != "0");
    let option = |name| text(name).filter(|value| !value.is_empty()).map(str::to_owned);
    let info = || {
        Some(PaneInfo {
            pane: PaneRef {
                socket: text("socket_path")?.into(),
                server_pid: text("pid")?.parse().ok()?,
                server_started: text("start_time")?.parse().ok()?,
                id: text("pane_id")?.parse().ok()?,
                pid: text("pane_pid")?.parse().ok()?,
            },
            position: format!("{}:{}.{}", text("session_name")?, text("window_index")?, text("pane_index")?),
            window: text("window_id")?.to_owned(),
            zoomed: flag("window_zoomed_flag")?,
            tty: text("pane_tty")?.into(),
            command: text("pane_current_command")?.to_owned(),
            title: text("pane_title")?.to_owned(),
            width: text("pane_width")?.parse().ok()?,
            height: text("pane_height")?.parse().ok()?,
            caret: Caret {
                x: text("cursor_x")?.parse().ok()?,
                y: text("cursor_y")?.parse().ok()?,
                visible: flag("cursor_flag")?,
            },
            dead: flag("pane_dead")?,
            in_mode: flag("pane_in_mode")?,
            input_off: flag("pane_input_off")?,
            named_runner: option("@loop-runner"),
            named_answers: option("@loop-answers"),
            tmux_version: text("version")?.to_owned(),
        })
    };
    let whole = info().filter(|_| values.len() == FIELDS.len());
    whole.ok_or_else(|| TmuxError::Failed(format!("it described a pane in an unexpected form: {row:?}")))
}

fn capture(target: &str) -> TmuxCommand<'_> {
    CapturePane::new().stdout().escape_sequences().target_pane(target).build()
}

impl Tmux {
    pub async fn panes(&self) -> Result<Vec<PaneInfo>, TmuxError> {
        let rows = self.run(&[ListPanes::new().all().format(format()).build()], None).await?;
        let mut panes = rows.split_terminator(TERMINATOR).map(parse).collect::<Result<Vec<_>, _>>()?;
        // A pane is listed once for each session that its window is linked to.
        panes.sort_by_key(|info| info.pane.id);
        panes.dedup_by_key(|info| info.pane.id);
        Ok(panes)
    }

    /// Turns any target into the one pane that it means now.
    pub async fn resolve(&self, target: &str) -> Result<PaneInfo, TmuxError> {
        // An empty target would mean the active pane.
        let found =
            if target.trim().is_empty() { Err(TmuxError::NoPane(String::new())) } else { self.describe(target).await };
        match found {
            Err(TmuxError::NoPane(_)) => Err(TmuxError::NoPane(target.to_owned())),
            other => Ok(other?.0),
        }
    }

    /// The pane and its screen with attributes, both from one moment.
    pub async fn look(pane: &PaneRef) -> Result<(PaneInfo, String), TmuxError> {
        match Self::at(&pane.socket).describe(&pane.id.to_string()).await {
            Err(TmuxError::NoPane(_)) => Err(TmuxError::Closed(pane.id)),
            Ok((info, _)) if info.pane != *pane => Err(TmuxError::Replaced(pane.id)),
            other => other,
        }
    }

    /// The pane's text with what has scrolled off it, and with the lines that tmux wrapped joined again.
    pub async fn history(pane: &PaneRef) -> Result<String, TmuxError> {
        let capture = CapturePane::new().stdout().join().start_line(HISTORY_ROWS).target_pane(pane.id.to_string());
        let text = Self::at(&pane.socket).run(&[capture.build()], None).await?;
        Ok(text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n"))
    }

    /// The variables that a new pane beside this one inherits: the server's, and over them the session's.
    pub async fn inherited_variables(pane: &PaneRef) -> Result<BTreeMap<String, String>, TmuxError> {
        let show = || ShowEnvironment::new().as_shell_commands();
        let shows = [show().global().build(), show().target_session(pane.id.to_string()).build()];
        Ok(parse_variables(&Self::at(&pane.socket).run(&shows, None).await?))
    }

    /// `display-message` answers a bad target with the active pane. `capture-pane` fails on it, and ends the chain.
    async fn describe(&self, target: &str) -> Result<(PaneInfo, String), TmuxError> {
        let display = DisplayMessage::new().print().target_pane(target).message(format()).build();
        let output = self.run(&[display, capture(target)], None).await?;
        let (row, screen) = output.split_once(TERMINATOR).unwrap_or((&output, ""));
        Ok((parse(row)?, screen.to_owned()))
    }
}

/// Reads lines of `NAME="value"; export NAME;` and `unset NAME;`.
fn parse_variables(script: &str) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    let mut words = shlex::Shlex::new(script).map(|word| word.strip_suffix(';').unwrap_or(&word).to_owned());
    while let Some(word) = words.next() {
        if let Some((name, value)) = word.split_once('=') {
            variables.insert(name.to_owned(), value.to_owned());
        } else if word == "unset" {
            variables.remove(&words.next().unwrap_or_default());
        }
    }
    variables
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_with_the_wrong_number_of_fields_is_an_error() {
        let row = "3.3a,/s,1,2,%3,4,dev,0,1,@0,0,/dev/pts/1,bash,title,80,24,0,0,1,0,0,0,,".replace(',', SEPARATOR);
        assert_eq!(parse(&row).unwrap().position, "dev:0.1");
        assert!(parse(&format!("{row}{SEPARATOR}")).is_err());
        assert!(parse(&row.replace(SEPARATOR, "_")).is_err());
    }

    #[test]
    fn a_later_variable_replaces_or_removes_an_earlier_one() {
        let script = r#"A="1"; export A;
B="2"; export B;
C="it's
unset A; \"\$x\";"; export C;
A="3"; export A;
unset B;
"#;
        let expected = [("A", "3"), ("C", "it's\nunset A; \"$x\";")].map(|(name, value)| (name.into(), value.into()));
        assert_eq!(parse_variables(script), expected.into());
    }
}
