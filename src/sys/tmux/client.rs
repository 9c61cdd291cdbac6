//! The user's side of tmux: their terminals, their focus and their clipboard.

use std::path::PathBuf;

use tmux_interface::{ListClients, TmuxCommand};

use super::{Tmux, TmuxError};
use crate::model::seat::PaneRef;

/// A terminal that is attached to the server.
#[derive(Debug)]
pub struct Client {
    pub tty: PathBuf,
    /// The client's `$TERM`, and the name that its terminal gives when asked.
    pub terminal: String,
    pub over_ssh: bool,
}

fn command<'a>(name: &'a str, words: &[&'a str]) -> TmuxCommand<'a> {
    let mut command = TmuxCommand::new();
    command.name(name);
    for &word in words {
        command.push_param(word);
    }
    command
}

impl Tmux {
    /// A control client is a program and no terminal, so it is left out.
    pub async fn clients(&self) -> Result<Vec<Client>, TmuxError> {
        // tmux copies SSH_CONNECTION into the session each time that a client attaches.
        let format =
            "#{client_control_mode} #{?SSH_CONNECTION,1,0} #{client_tty} #{client_termname} #{client_termtype}";
        let rows = self.run(&[ListClients::new().format(format).build()], None).await?;
        let client = |row: &str| match row.splitn(4, ' ').collect::<Vec<_>>()[..] {
            ["0", ssh, tty, terminal] if !tty.is_empty() => {
                Some(Client { tty: tty.into(), terminal: terminal.to_owned(), over_ssh: ssh == "1" })
            }
            _ => None,
        };
        Ok(rows.lines().filter_map(client).collect())
    }

    /// Makes the pane its session's active one. Returns whether the caller's own client now shows it.
    pub async fn jump_to(pane: &PaneRef) -> Result<bool, TmuxError> {
        Self::look(pane).await?;
        let (tmux, target) = (Self::at(&pane.socket), pane.id.to_string());
        tmux.run(&[command("select-window", &["-t", &target]), command("select-pane", &["-t", &target])], None).await?;
        // From outside the server, tmux would move whichever client was last used.
        let inside = std::env::var("TMUX").is_ok_and(|it| it.starts_with(&format!("{},", pane.socket.display())));
        Ok(inside && tmux.run(&[command("switch-client", &["-t", &target])], None).await.is_ok())
    }

    /// Puts the text in a paste buffer and, where tmux may, on the terminal's clipboard.
    pub async fn copy(&self, text: &str) -> Result<(), TmuxError> {
        self.run(&[command("load-buffer", &["-w", "-"])], Some(text)).await.map(drop)
    }

    /// For a server of loop's own: gives the pane most of the window, and stacks the others beside it or below.
    pub async fn feature(pane: &PaneRef, (columns, rows): (u16, u16)) -> Result<(), TmuxError> {
        let (target, width, height) = (pane.id.to_string(), columns.to_string(), rows.to_string());
        let layout = if columns >= 130 { "main-vertical" } else { "main-horizontal" };
        let arrange = format!("select-layout {layout}");
        let commands = [
            command("set-option", &["-g", "status", "off"]),
            command("set-option", &["-g", "mouse", "on"]),
            command("set-option", &["-g", "escape-time", "10"]),
            command("set-option", &["-gw", "main-pane-width", "70%"]),
            // tmux applies the other panes' height only if the main pane leaves room for them.
            command("set-option", &["-gw", "main-pane-height", "1"]),
            command("set-option", &["-gw", "other-pane-height", "8"]),
            command("swap-pane", &["-s", &target, "-t", ":0.0"]),
            command("resize-window", &["-t", &target, "-x", &width, "-y", &height]),
            command("select-layout", &["-t", &target, layout]),
            // `resize-window` has fixed the size, which is to follow the terminal's.
            command("set-option", &["-wu", "-t", &target, "window-size"]),
            command("set-hook", &["-g", "client-resized", &arrange]),
            command("select-pane", &["-t", &target]),
        ];
        Self::at(&pane.socket).run(&commands, None).await.map(drop)
    }

    /// Hands this terminal to the server until the client leaves.
    pub async fn attach(&self) -> Result<(), TmuxError> {
        let left = self.command().arg("attach-session").env_remove("TMUX").status().await?;
        if left.success() { Ok(()) } else { Err(TmuxError::Failed("it could not use this terminal".to_owned())) }
    }

    /// Gives the terminal back without tmux's own parting line.
    pub async fn detach(&self) -> Result<(), TmuxError> {
        self.run(&[command("detach-client", &["-E", "true"])], None).await.map(drop)
    }
}
