//! Borrows the terminal, and gives it back however the dashboard ends: by a key, an error, a panic or a signal.

use std::io::{self, Stdout};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{self, DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture};
use crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode};
use crossterm::{cursor, execute};
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::app::Message;

/// How long a key can keep the terminal from being closed or lent.
const KEY_POLL: Duration = Duration::from_millis(100);
/// Crossterm spins through the last millisecond of each poll, so polls are longer while there is no input.
const IDLE_POLL: Duration = Duration::from_secs(1);

/// The user's terminal, while the dashboard has it.
pub struct Terminal {
    /// Never dropped: on a terminal that has closed, ratatui would panic in reporting that it cannot show the cursor.
    screen: ManuallyDrop<ratatui::Terminal<CrosstermBackend<Stdout>>>,
    shown: Buffer,
    /// Set by a signal, by a panic in any thread, and when the terminal is given back.
    closing: Arc<AtomicBool>,
    /// Set once the terminal is given back, as before `start --wait`. From then on a signal ends the process again.
    closed: Arc<AtomicBool>,
    input: Arc<InputGate>,
}

/// Keeps the thread that reads keys from taking keys meant for another program.
#[derive(Default)]
struct InputGate {
    is_shut: AtomicBool,
    reading: Mutex<()>,
}

impl Terminal {
    /// Keys, clicks and resizes go to `messages` until it is dropped.
    pub fn open(messages: Sender<Message>) -> io::Result<Self> {
        let (closing, closed): (Arc<AtomicBool>, Arc<AtomicBool>) = Default::default();
        for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
            signal_hook::flag::register_conditional_default(signal, closed.clone())?;
            signal_hook::flag::register(signal, closing.clone())?;
        }
        let (report, panicked) = (std::panic::take_hook(), closing.clone());
        std::panic::set_hook(Box::new(move |panic| {
            panicked.store(true, Ordering::Relaxed);
            restore();
            report(panic);
        }));
        let screen = ManuallyDrop::new(ratatui::Terminal::new(CrosstermBackend::new(io::stdout()))?);
        let input = Arc::<InputGate>::default();
        let terminal =
            Self { screen, shown: Buffer::default(), closing: closing.clone(), closed, input: input.clone() };
        take_over()?;
        // Nobody waits for this thread, because crossterm never returns from a terminal that has hung up.
        std::thread::spawn(move || {
            let _ = forward_input(&messages, &closing, &input);
            closing.store(true, Ordering::Relaxed);
        });
        Ok(terminal)
    }

    pub fn is_closing(&self) -> bool {
        self.closing.load(Ordering::Relaxed)
    }

    pub fn blank(&self) -> io::Result<Buffer> {
        self.screen.size().map(|size| Buffer::empty(Rect::new(0, 0, size.width, size.height)))
    }

    /// Writes only the cells that have changed, and not one byte if none has.
    pub fn show(&mut self, picture: Buffer) -> io::Result<()> {
        if picture != self.shown {
            // After a resize in between, this picture is out of date, and the next is on its way.
            self.screen.draw(|frame| {
                if frame.area() == picture.area {
                    frame.buffer_mut().clone_from(&picture);
                }
            })?;
            self.shown = picture;
        }
        Ok(())
    }

    /// Makes the next `show` draw everything. A resize may have cut the screen even if the size ends up unchanged.
    pub fn forget(&mut self) -> io::Result<()> {
        self.shown = Buffer::default();
        let area = self.blank()?.area;
        self.screen.resize(area)
    }

    /// Gives the terminal to another program for as long as that runs.
    pub fn lend<T>(&mut self, program: impl FnOnce() -> T) -> io::Result<T> {
        self.input.is_shut.store(true, Ordering::Relaxed);
        let reading = self.input.reading.lock();
        restore();
        let result = program();
        take_over()?;
        drop(reading);
        self.input.is_shut.store(false, Ordering::Relaxed);
        self.forget().map(|()| result)
    }

    pub fn copy(&self, text: &str) -> io::Result<()> {
        execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.closing.store(true, Ordering::Relaxed);
        restore();
        self.closed.store(true, Ordering::Relaxed);
    }
}

fn forward_input(messages: &Sender<Message>, closing: &AtomicBool, gate: &InputGate) -> io::Result<()> {
    let mut last_input = Instant::now();
    while !closing.load(Ordering::Relaxed) {
        if gate.is_shut.load(Ordering::Relaxed) {
            std::thread::sleep(KEY_POLL / 5);
            continue;
        }
        let _reading = gate.reading.lock();
        if event::poll(if last_input.elapsed() < IDLE_POLL { KEY_POLL } else { IDLE_POLL })? {
            last_input = Instant::now();
            if messages.send(Message::Input(event::read()?)).is_err() {
                break;
            }
        }
    }
    Ok(())
}

fn take_over() -> io::Result<()> {
    enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, EnableMouseCapture, EnableBracketedPaste)
}

fn restore() {
    if crossterm::terminal::is_raw_mode_enabled().unwrap_or(true) {
        let _ = execute!(io::stdout(), DisableBracketedPaste, DisableMouseCapture, LeaveAlternateScreen, cursor::Show);
        let _ = disable_raw_mode();
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// The test runs a copy of itself in a private tmux, where the copy has a terminal to break.
    #[test]
    fn an_unchanged_picture_writes_nothing_and_a_panic_gives_the_terminal_back() {
        if std::env::var_os("IS_THE_COPY").is_some() {
            let (sender, _messages) = std::sync::mpsc::channel();
            let mut terminal = Terminal::open(sender).unwrap();
            for mark in ["<first>", "<second>"] {
                terminal.show(terminal.blank().unwrap()).unwrap();
                print!("{mark}");
            }
            panic!("on purpose");
        }
        let scratch = tempfile::tempdir_in("/tmp").unwrap();
        let tmux = |words: &[&str]| {
            let mut tmux = Command::new("tmux");
            tmux.args(["-f", "/dev/null", "-S"]).arg(scratch.path().join("tmux")).current_dir(&scratch).args(words);
            String::from_utf8(tmux.output().unwrap().stdout).unwrap()
        };
        let script = r#"read go; modes=$(stty -g); IS_THE_COPY=1 RUST_BACKTRACE=0 "$0" --nocapture a_panic_gives
            [ "$modes" = "$(stty -g)" ] && echo restored; echo over; exec cat"#;
        let (program, written) = (std::env::current_exe().unwrap(), scratch.path().join("written"));
        tmux(&["new-session", "-d", "-y", "60", "sh", "-c", script, program.to_str().unwrap()]);
        tmux(&["pipe-pane", &format!("cat > {}", written.display()), ";", "send-keys", "Enter"]);
        let (read, began) = (|| std::fs::read_to_string(&written).unwrap_or_default(), std::time::Instant::now());
        while !read().contains("over\r") && began.elapsed() < Duration::from_secs(90) {
            std::thread::sleep(Duration::from_millis(20));
        }
        let screen = tmux(&["display-message", "-p", "#{alternate_on}#{mouse_any_flag}", ";", "capture-pane", "-p"]);
        tmux(&["kill-server"]);
        assert!(read().contains("<first><second>"), "{:?}", read());
        assert!(screen.starts_with("00") && screen.contains("on purpose") && screen.contains("restored"), "{screen}");
    }
}
