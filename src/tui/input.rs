//! Turns keys, pastes and the mouse into movement, text and actions.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;
use tui_input::{Input, InputRequest};

use super::app::{App, Dialog, InputKind, MouseTarget, Page};
use super::keys::Action;
use super::picker::neighbour;
use super::task::{LoopTask, Task};
use super::text::clean;
use crate::model::review::Severity;

const PAGE: isize = 10;
const WHEEL: isize = 3;
const SEVERITIES: [Severity; 5] = [Severity::P0, Severity::P1, Severity::P2, Severity::P3, Severity::Nit];

impl App {
    pub(super) fn handle(&mut self, event: Event) -> Option<Task> {
        let task = match event {
            Event::Key(key) if key.is_release() => None,
            Event::Key(key) if key.code == KeyCode::Char('c') && is_control(key) => self.act(Action::Quit),
            Event::Key(key) => match self.dialog.take() {
                Some(dialog) => self.answer(dialog, key),
                None => self.press(key),
            },
            Event::Mouse(mouse) if self.dialog.is_none() => self.point(mouse),
            // A paste outside a text box is ignored, so that its letters give no orders.
            Event::Paste(text) => {
                if let Some(Dialog::Input(_, input)) = &mut self.dialog {
                    for letter in clean(&text).replace('\n', " ").chars() {
                        input.handle(InputRequest::InsertChar(letter));
                    }
                }
                None
            }
            _ => None,
        };
        if let Some(Dialog::Input(InputKind::Filter, input)) = &self.dialog {
            self.search(input.value().to_owned());
        }
        task.filter(|_| !std::mem::replace(&mut self.busy, true))
    }

    fn press(&mut self, key: KeyEvent) -> Option<Task> {
        let picks = self.page == Page::Picker;
        if let Some(rows) = movement(key) {
            if self.page == Page::Changes {
                self.move_cursor(rows)
            } else if self.reading || !self.unconfirmed_answers().is_empty() {
                self.listing().scroll_detail(rows)
            } else {
                self.listing_mut().step(rows)
            }
            return None;
        }
        let action = match key.code {
            _ if key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) => return None,
            KeyCode::Char('q') => Action::Quit,
            KeyCode::Char('?') => Action::Help,
            KeyCode::Right | KeyCode::Char('l') if picks => Action::Change(1),
            KeyCode::Left | KeyCode::Char('h') if picks => Action::Change(-1),
            KeyCode::Tab if self.tabs().is_empty() => return self.press(KeyCode::Down.into()),
            KeyCode::BackTab if self.tabs().is_empty() => return self.press(KeyCode::Up.into()),
            KeyCode::Right | KeyCode::Char('l') if self.page == Page::Seats => return self.press(KeyCode::Down.into()),
            KeyCode::Left | KeyCode::Char('h') if self.page == Page::Seats => return self.press(KeyCode::Up.into()),
            KeyCode::BackTab => Action::NextTab(-1),
            KeyCode::Char(digit @ '1'..='9') => Action::Show(*self.tabs().get(digit as usize - '1' as usize)?),
            code => self.bindings().iter().find(|binding| binding.key == code)?.action,
        };
        self.act(action)
    }

    /// The caller has taken the dialog out of `self`, so the dialog closes unless an arm puts it back.
    fn answer(&mut self, dialog: Dialog, key: KeyEvent) -> Option<Task> {
        match (dialog, key.code) {
            (Dialog::Help, _) => {
                self.help.scroll_detail(movement(key)?);
                self.dialog = Some(Dialog::Help);
            }
            (Dialog::Refusal(_), _) if !self.busy => self.dialog = self.submitted.take(),
            (Dialog::Input(InputKind::Filter, _), KeyCode::Esc) => self.search(String::new()),
            (Dialog::Input(InputKind::Filter, _), KeyCode::Enter) | (_, KeyCode::Esc) => {}
            // While a task runs the dialog stays open, so that what the user has typed is not lost.
            (dialog @ (Dialog::Stop(_) | Dialog::Input(..)), KeyCode::Enter) | (dialog @ Dialog::Stop(_), _)
                if self.busy =>
            {
                self.dialog = Some(dialog);
            }
            (Dialog::Stop(id), KeyCode::Char('y')) => return Some(Task::OnLoop(id, LoopTask::Stop)),
            (Dialog::Stop(_) | Dialog::Refusal(_) | Dialog::Warning(_), _) => {}
            (Dialog::Input(kind, input), KeyCode::Enter) if !input.value().trim().is_empty() => {
                self.cursor.anchor = None;
                let task = submit(kind.clone(), input.value().trim().to_owned());
                self.submitted = Some(Dialog::Input(kind, input));
                return task;
            }
            (Dialog::Input(mut kind, input), KeyCode::Tab | KeyCode::BackTab) => {
                if let InputKind::Finding { severity, .. } = &mut kind {
                    let step = if key.code == KeyCode::Tab { 1 } else { -1 };
                    *severity = neighbour(&SEVERITIES, severity, step).unwrap_or(*severity);
                }
                self.dialog = Some(Dialog::Input(kind, input));
            }
            (Dialog::Input(kind, mut input), _) => {
                edit(&mut input, key);
                self.dialog = Some(Dialog::Input(kind, input));
            }
        }
        None
    }

    fn search(&mut self, query: String) {
        if query != self.listing().query {
            self.listing_mut().query = query;
            self.relist();
            if self.page == Page::Changes && !self.listing().query.is_empty() {
                self.begin_search();
            }
        }
    }

    fn point(&mut self, mouse: MouseEvent) -> Option<Task> {
        let under = self.targets.iter().rfind(|(area, _)| area.contains(Position::new(mouse.column, mouse.row)));
        let target = under.map(|(_, target)| *target);
        let rows = match (mouse.kind, target) {
            (MouseEventKind::ScrollUp, _) => -1,
            (MouseEventKind::ScrollDown, _) => 1,
            (MouseEventKind::Down(MouseButton::Left), Some(MouseTarget::Button(action))) => return self.act(action),
            (MouseEventKind::Down(MouseButton::Left), Some(MouseTarget::Row(position))) => {
                self.listing_mut().select(position);
                return None;
            }
            (MouseEventKind::Down(MouseButton::Left), Some(MouseTarget::Line(line))) => {
                self.cursor.line = line;
                return None;
            }
            _ => return None,
        };
        match target {
            Some(MouseTarget::Detail | MouseTarget::Line(_)) if self.page == Page::Changes => {
                self.move_cursor(rows * WHEEL)
            }
            Some(MouseTarget::Detail) => self.listing().scroll_detail(rows * WHEEL),
            _ => self.listing_mut().step(rows),
        }
        None
    }
}

fn is_control(key: KeyEvent) -> bool {
    key.modifiers.contains(KeyModifiers::CONTROL)
}

fn movement(key: KeyEvent) -> Option<isize> {
    Some(match key.code {
        KeyCode::Up | KeyCode::Char('k') => -1,
        KeyCode::Down | KeyCode::Char('j') => 1,
        KeyCode::PageUp => -PAGE,
        KeyCode::PageDown => PAGE,
        KeyCode::Char('u') if is_control(key) => -PAGE,
        KeyCode::Char('d') if is_control(key) => PAGE,
        KeyCode::Home | KeyCode::Char('g') => isize::MIN,
        KeyCode::End | KeyCode::Char('G') => isize::MAX,
        _ => return None,
    })
}

fn edit(input: &mut Input, key: KeyEvent) {
    input.handle(match (key.code, is_control(key)) {
        (KeyCode::Char(letter), false) => InputRequest::InsertChar(letter),
        (KeyCode::Backspace, _) | (KeyCode::Char('h'), _) => InputRequest::DeletePrevChar,
        (KeyCode::Delete, _) => InputRequest::DeleteNextChar,
        (KeyCode::Left, _) => InputRequest::GoToPrevChar,
        (KeyCode::Right, _) => InputRequest::GoToNextChar,
        (KeyCode::Home | KeyCode::Char('a'), _) => InputRequest::GoToStart,
        (KeyCode::End | KeyCode::Char('e'), _) => InputRequest::GoToEnd,
        (KeyCode::Char('w'), _) => InputRequest::DeletePrevWord,
        (KeyCode::Char('u'), _) => InputRequest::DeleteLine,
        _ => return,
    });
}

fn submit(kind: InputKind, words: String) -> Option<Task> {
    match kind {
        InputKind::Filter => None,
        InputKind::Note { id } => Some(Task::OnLoop(id, LoopTask::Note(words))),
        InputKind::Waiver { id, findings } => Some(Task::OnLoop(id, LoopTask::Waive { findings, reason: words })),
        InputKind::Finding { id, branch, root, place, severity } => {
            Some(Task::OnLoop(id, LoopTask::Add { branch, root, place, severity, text: words }))
        }
        InputKind::Acceptance { id } => Some(Task::OnLoop(id, LoopTask::Accept { reason: words })),
    }
}
