//! Opening and closing panes.

use std::collections::BTreeMap;
use std::path::Path;

use tmux_interface::{KillPane, KillServer, NewSession, NewWindow, SetOption, SourceFile, SplitWindow, TmuxCommand};

use super::send::script;
use super::{PaneInfo, Tmux, TmuxError, literal};
use crate::model::seat::PaneRef;

/// The least in which an agent's interface is still comfortable.
const MIN_WIDTH: u16 = 60;
const MIN_HEIGHT: u16 = 20;

/// A program to run in a new pane.
pub struct NewPane<'a> {
    pub directory: &'a Path,
    pub environment: &'a BTreeMap<String, String>,
    pub command: &'a [String],
}

impl NewPane<'_> {
    fn complete<'a>(&self, mut command: TmuxCommand<'a>) -> TmuxCommand<'a> {
        command.push_flag("-P").push_option("-F", "#{pane_id}");
        command.push_option("-c", literal(&self.directory.to_string_lossy()));
        for (name, value) in self.environment {
            command.push_option("-e", format!("{name}={value}"));
        }
        // tmux hands a lone word to a shell, and runs several as they are.
        for word in ["--", "env"].into_iter().map(str::to_owned).chain(self.command.iter().cloned()) {
            command.push_param(word);
        }
        command
    }
}

impl Tmux {
    /// Opens a pane next to another without taking the focus, or in a new window where there is no room.
    pub async fn open_beside(neighbour: &PaneInfo, opening: &NewPane<'_>) -> Result<PaneRef, TmuxError> {
        let split = SplitWindow::new().detached().target_pane(neighbour.pane.id.to_string());
        let command = match neighbour {
            // A split would undo the user's zoom.
            PaneInfo { zoomed: false, width, .. } if *width > 2 * MIN_WIDTH => split.horizontal().build(),
            PaneInfo { zoomed: false, height, .. } if *height > 2 * MIN_HEIGHT => split.vertical().build(),
            _ => NewWindow::new().detached().after().window_name("review").target_window(&neighbour.window).build(),
        };
        Self::open(neighbour, command, opening).await
    }

    /// Opens a pane in a new window of the neighbour's session. No other window changes its size or its number.
    pub async fn open_apart(neighbour: &PaneInfo, opening: &NewPane<'_>) -> Result<PaneRef, TmuxError> {
        let session = neighbour.position.rsplit_once(':').map_or("", |(session, _)| session);
        let window = NewWindow::new().detached().window_name("review").target_window(format!("={session}:"));
        Self::open(neighbour, window.build(), opening).await
    }

    async fn open(neighbour: &PaneInfo, command: TmuxCommand<'_>, opening: &NewPane<'_>) -> Result<PaneRef, TmuxError> {
        let tmux = Self::at(&neighbour.pane.socket);
        // The command goes through stdin, since the environment may hold a key and arguments show in `ps`.
        let line = script(&[opening.complete(command)]) + "\n";
        let id = tmux.run(&[SourceFile::new().path("-").build()], Some(&line)).await?;
        // If the agent fails to start, its last words stay on the screen.
        let keep = SetOption::new().pane().target_pane(id.trim()).option("remain-on-exit").value("on").build();
        tmux.run(&[keep], None).await?;
        Ok(tmux.resolve(id.trim()).await?.pane)
    }

    /// Closes the pane if it is still the same one.
    pub async fn close(pane: &PaneRef) -> Result<(), TmuxError> {
        match Self::look(pane).await {
            Err(error) if error.is_final() => return Ok(()),
            other => other?,
        };
        Self::at(&pane.socket).run(&[KillPane::new().target_pane(pane.id.to_string()).build()], None).await.map(drop)
    }

    /// Starts a server of its own at this socket, which reads no configuration, and returns its one pane.
    pub async fn start_server(&self, size: (usize, usize), opening: &NewPane<'_>) -> Result<PaneRef, TmuxError> {
        let mut start = TmuxCommand::new();
        start.push_option("-f", "/dev/null");
        start.push_cmd(opening.complete(NewSession::new().detached().width(size.0).height(size.1).build()));
        let id = self.run(&[start], None).await?;
        Ok(self.resolve(id.trim()).await?.pane)
    }

    pub async fn stop_server(&self) -> Result<(), TmuxError> {
        self.run(&[KillServer::new().build()], None).await.map(drop)
    }
}
