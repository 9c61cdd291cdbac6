//! Putting text into a pane, and messages before the user's eyes.

use tmux_interface::{DeleteBuffer, DisplayMessage, IfShell, ListClients, LoadBuffer, PasteBuffer, TmuxCommand};

use super::{PaneInfo, Tmux, TmuxError, literal};
use crate::model::text::{excerpt, printable};

/// tmux draws no pane while it shows a message.
const MESSAGE_MILLISECONDS: usize = 5_000;

impl Tmux {
    /// Pastes the text as data. Returns false, with nothing sent, if the pane is no longer as it was `seen`.
    pub async fn paste(seen: &PaneInfo, text: &str) -> Result<bool, TmuxError> {
        Self::guarded(seen, &printable(text), PasteBuffer::new().bracket_codes().no_replacement()).await
    }

    /// A pasted line feed arrives as the Enter key's one byte. Unlike a key, `synchronize-panes` does not copy it.
    pub async fn press_enter(seen: &PaneInfo) -> Result<bool, TmuxError> {
        Self::guarded(seen, "\n", PasteBuffer::new()).await
    }

    /// `if-shell -F` makes the check and the paste one step of the server's, so no copy-mode can come between them.
    async fn guarded(seen: &PaneInfo, bytes: &str, paste: PasteBuffer<'_>) -> Result<bool, TmuxError> {
        let (tmux, target) = (Self::at(&seen.pane.socket), seen.pane.id.to_string());
        let buffer = format!("loop-{:016x}", fastrand::u64(..));
        let delete = || DeleteBuffer::new().buffer_name(buffer.clone()).build();
        let say = |word| DisplayMessage::new().print().message(word).build();
        let paste = paste.delete().buffer_name(buffer.clone()).target_pane(target.clone()).build();
        let mut check = IfShell::new()
            .not_execute()
            .target_pane(&target)
            .shell_command(guard(seen))
            .command(script(&[paste, say("sent")]))
            .build();
        check.push_param(script(&[delete(), say("refused")]));
        let result = tmux.run(&[LoadBuffer::new().buffer_name(&buffer).path("-").build(), check], Some(bytes)).await;
        if result.is_err() {
            // A buffer that is left behind would be the user's next paste.
            let _ = tmux.run(&[delete()], None).await;
        }
        Ok(result?.trim() == "sent")
    }

    /// Shows a line in the status line of every attached client.
    pub async fn announce(&self, message: &str) -> Result<(), TmuxError> {
        let clients = self.run(&[ListClients::new().format("#{client_name}").build()], None).await?;
        let message = literal(&excerpt(message, 300)).replace('%', "%%");
        for client in clients.lines() {
            // tmux 3.2a takes `-c` for a flag without a value, but finds the client behind `-t`.
            let show = DisplayMessage::new().delay(MESSAGE_MILLISECONDS).message(&message);
            if self.run(&[show.clone().target_client(client).build()], None).await.is_err() {
                self.run(&[show.target_pane(client).build()], None).await?;
            }
        }
        Ok(())
    }
}

/// True while the pane is the same pane, runs the same program, and takes input.
fn guard(seen: &PaneInfo) -> String {
    let pane = &seen.pane;
    let command: String = seen.command.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '*' }).collect();
    format!(
        "#{{m:{}/{}/{}/000/{command},#{{pane_id}}/#{{pane_pid}}/#{{pid}}/#{{pane_dead}}#{{pane_in_mode}}#{{pane_input_off}}/#{{pane_current_command}}}}",
        pane.id, pane.pid, pane.server_pid
    )
}

/// The commands as tmux's own parser reads them. Inside single quotes it expands nothing.
pub(super) fn script(commands: &[TmuxCommand<'_>]) -> String {
    let quote = |word: &str| format!("'{}'", word.replace('\'', r#"'"'"'"#).replace('\n', r#"'"\n"'"#));
    let line =
        |command: &TmuxCommand<'_>| command.to_vec().iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ");
    commands.iter().map(line).collect::<Vec<_>>().join(" ; ")
}

#[cfg(test)]
mod tests {
    use super::super::NewPane;
    use super::*;

    #[tokio::test]
    async fn enter_is_held_back_if_the_pane_has_changed_since_it_was_seen() {
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let tmux = Tmux::at(&folder.path().join("socket"));
        let (environment, command) = (Default::default(), ["sleep", "600"].map(str::to_owned));
        let opening = NewPane { directory: folder.path(), environment: &environment, command: &command };
        let pane = tmux.start_server((40, 10), &opening).await.unwrap();
        let seen = loop {
            match Tmux::look(&pane).await.unwrap().0 {
                seen if seen.command == "sleep" => break seen,
                _ => tokio::task::yield_now().await,
            }
        };
        let as_it_was = Tmux::press_enter(&seen).await;
        let after_an_exit = Tmux::press_enter(&PaneInfo { command: "claude".into(), ..seen.clone() }).await;
        tmux.run(&[tmux_interface::CopyMode::new().target_pane(pane.id.to_string()).build()], None).await.unwrap();
        let in_copy_mode = Tmux::press_enter(&seen).await;
        tmux.stop_server().await.unwrap();
        assert_eq!([as_it_was, after_an_exit, in_copy_mode].map(Result::unwrap), [true, false, false]);
    }
}
