//! Makes a stand-in look, to the router, like one of the real CLIs: the same composer and the same files.
//! So the router needs no special case for it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use chrono::Utc;
use serde_json::{Value, json};

/// Which real CLI a stand-in imitates.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CliKind {
    Claude,
    Codex,
}

/// The screen and the files of one stand-in.
pub struct ImitatedCli {
    model: CliKind,
    home: PathBuf,
    conversation: String,
    busy: bool,
    /// Shown above the composer.
    pub lines: Vec<String>,
    pub draft: String,
    drawn: String,
}

impl ImitatedCli {
    pub fn new(model: CliKind) -> io::Result<Self> {
        let variable = if model == CliKind::Claude { "CLAUDE_CONFIG_DIR" } else { "CODEX_HOME" };
        // Without its own home, the stand-in would write among a real agent's files.
        let home = std::env::var_os(variable).ok_or_else(|| io::Error::other(format!("{variable} is not set")))?;
        let mut disguise = Self {
            model,
            home: home.into(),
            conversation: String::new(),
            busy: false,
            lines: Vec::new(),
            draft: String::new(),
            drawn: String::new(),
        };
        disguise.new_conversation()?;
        Ok(disguise)
    }

    pub fn new_conversation(&mut self) -> io::Result<()> {
        self.conversation = format!("{:032x}", fastrand::u128(..));
        self.lines.clear();
        if self.model == CliKind::Codex {
            self.open(&format!("thread-writer-locks/{}.lock", self.conversation))?;
        }
        self.set_busy(false)
    }

    pub fn set_busy(&mut self, busy: bool) -> io::Result<()> {
        self.busy = busy;
        if self.model == CliKind::Claude {
            let status = json!({"sessionId": self.conversation, "status": if busy { "busy" } else { "idle" }});
            let name = format!("sessions/{}.json", std::process::id());
            write!(self.open(&format!("{name}.new"))?, "{status}")?;
            fs::rename(self.home.join(format!("{name}.new")), self.home.join(name))?;
        }
        Ok(())
    }

    pub fn accept(&mut self, prompt: &str) -> io::Result<()> {
        self.lines.extend([String::new(), format!("> {}", prompt.trim())]);
        self.set_busy(true)?;
        self.record(match self.model {
            CliKind::Claude => json!({"type": "user", "message": {"content": prompt}}),
            CliKind::Codex => {
                let item = json!({"type": "UserMessage", "content": [{"text": prompt}]});
                json!({"type": "event_msg", "payload": {"type": "item_completed", "item": item}})
            }
        })
    }

    pub fn answer(&mut self, text: &str) -> io::Result<()> {
        self.lines.push(String::new());
        self.lines.extend(text.lines().map(str::to_owned));
        let records = match self.model {
            CliKind::Claude => vec![
                json!({"type": "assistant", "message": {"stop_reason": "end_turn", "content": [{"type": "text", "text": text}]}}),
                json!({"type": "system", "subtype": "turn_duration"}),
            ],
            CliKind::Codex => {
                vec![json!({"type": "event_msg", "payload": {"type": "task_complete", "last_agent_message": text}})]
            }
        };
        self.set_busy(false)?;
        records.into_iter().try_for_each(|record| self.record(record))
    }

    pub fn record(&self, mut record: Value) -> io::Result<()> {
        record["timestamp"] = Utc::now().to_rfc3339().into();
        let name = match self.model {
            CliKind::Claude => format!("projects/stand-in/{}.jsonl", self.conversation),
            CliKind::Codex => format!("sessions/0/0/0/rollout-0-{}.jsonl", self.conversation),
        };
        self.open(&name)?.write_all(format!("{record}\n").as_bytes())
    }

    fn open(&self, name: &str) -> io::Result<File> {
        let path = self.home.join(name);
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        File::options().create(true).append(true).open(path)
    }

    /// Draws the screen if it or its size has changed. `ghost` is a dim suggestion for an empty composer.
    pub fn draw(&mut self, banner: &str, ghost: &str) -> io::Result<()> {
        let frame = self.frame(banner, ghost);
        if frame != self.drawn {
            io::stdout().write_all(frame.as_bytes())?;
            self.drawn = frame;
        }
        io::stdout().flush()
    }

    fn frame(&self, banner: &str, ghost: &str) -> String {
        let size = rustix::termios::tcgetwinsize(io::stdout());
        let (width, height) =
            size.map_or((80, 24), |size| (usize::from(size.ws_col).max(12), usize::from(size.ws_row).max(8)));
        let wrap = |text: &str| -> Vec<String> {
            let rows = |line: &str| {
                line.chars().collect::<Vec<_>>().chunks(width - 4).map(String::from_iter).collect::<Vec<_>>()
            };
            text.split('\n').flat_map(|line| if line.is_empty() { vec![String::new()] } else { rows(line) }).collect()
        };
        let (prompt, title) = match self.model {
            CliKind::Claude => ("❯\u{a0}", "stand-in"),
            CliKind::Codex => ("› ", if self.busy { "⠧ stand-in" } else { "stand-in" }),
        };
        let typed = wrap(&self.draft);
        let typed = &typed[typed.len().saturating_sub(height / 2)..];
        let said = wrap(&self.lines.join("\n"));
        let room = height - typed.len() - 4;
        let mut rows = vec![format!("\x1b[7m {} \x1b[0m", wrap(banner).swap_remove(0))];
        rows.extend(said[said.len().saturating_sub(room)..].iter().map(|row| format!("  {row}")));
        rows.resize(room + 1, String::new());
        let ghost = if self.draft.is_empty() { ghost } else { "" };
        let footer = if self.busy { "  working, esc to interrupt" } else { "  idle" };
        rows.extend([
            "─".repeat(width),
            format!("{prompt}{}\x1b[2m{ghost}\x1b[0m", typed.join("\r\n  ")),
            "─".repeat(width),
            footer.to_owned(),
        ]);
        let column = 3 + typed.last().map_or(0, |row| row.chars().count());
        format!("\x1b]2;{title}\x07\x1b[H\x1b[2J{}\x1b[{};{column}H\x1b[?25h", rows.join("\r\n"), height - 2)
    }
}

/// What a stand-in reads from its terminal.
#[derive(Debug, PartialEq, Eq)]
pub enum Key {
    Text(String),
    Enter,
    Quit,
    /// No key came for a moment, in which the pane may have been resized.
    Lull,
}

/// Puts the terminal in raw mode with bracketed paste, and returns a way to wait for the next key.
pub fn keyboard() -> io::Result<impl Fn() -> Key> {
    let mut modes = rustix::termios::tcgetattr(io::stdin())?;
    modes.make_raw();
    rustix::termios::tcsetattr(io::stdin(), rustix::termios::OptionalActions::Now, &modes)?;
    io::stdout().write_all(b"\x1b[?1049h\x1b[?2004h")?;
    let (sender, keys) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = io::stdin().lock().bytes().map_while(Result::ok);
        while read_key(&mut bytes).is_some_and(|key| sender.send(key).is_ok()) {}
    });
    Ok(move || match keys.recv_timeout(Duration::from_millis(100)) {
        Ok(key) => key,
        Err(RecvTimeoutError::Timeout) => Key::Lull,
        Err(RecvTimeoutError::Disconnected) => Key::Quit,
    })
}

fn read_key(bytes: &mut impl Iterator<Item = u8>) -> Option<Key> {
    let mut pending = Vec::new();
    loop {
        pending.push(bytes.next()?);
        let pasted = pending.strip_prefix(b"\x1b[200~");
        match (pending.as_slice(), pasted.and_then(|rest| rest.strip_suffix(b"\x1b[201~"))) {
            (b"\r", _) => return Some(Key::Enter),
            (b"\x03" | b"\x04", _) => return Some(Key::Quit),
            (_, Some(text)) => return Some(Key::Text(String::from_utf8_lossy(text).into_owned())),
            (&[byte], _) if byte != 0x1b => return Some(Key::Text(byte.escape_ascii().to_string())),
            _ if pasted.is_none() && !b"\x1b[200~".starts_with(&pending) => {
                return Some(Key::Text(pending.escape_ascii().to_string()));
            }
            _ => {}
        }
    }
}
