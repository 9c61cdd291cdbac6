//! The dashboard without a terminal: states from the machine's simulation, keys in, pictures and errands out.

mod keys;
mod screens;
mod terminals;

use std::sync::Arc;

use crossterm::event::{Event as Input, KeyCode};
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::app::{App, Message};
use super::errand::Errand;
use super::text::preview;
use super::theme::Theme;
use super::view;
use super::world::{Discovery, Loops, Pane, Paper, Watched, Worktree};
use crate::machine::News;
use crate::machine::tests::{PASS, R1, R2, Sim, WORKER, issues, seat};
use crate::model::event::{Event, EventKind};
use crate::model::id::PaneId;
use crate::model::policy::Policy;
use crate::model::seat::{PaneState, Place, Role};
use crate::model::turn::{Activity, Failure, Hold};

const FINDINGS: [&str; 3] = [
    "[P1] [src/stats.rs:14] An empty list divides by zero, and the report passes a filtered list that can be empty.",
    "[P2] [src/export.rs:40] 空のリストも失敗します 🦀 and the error is swallowed.",
    "[nit] [src/stats.rs:9] The function has no comment.",
];

/// Three findings from two reviewers are with the worker.
fn fixing() -> Sim {
    let mut sim = Sim::new(&[Role::Required, Role::Optional], Policy::default());
    sim.state.setup.task = Some("Add a mean to the report".into());
    sim.worker_ready("");
    sim.deliver(R1);
    sim.wait(40);
    sim.answer(R1, &issues(&FINDINGS[..2]));
    sim.answer(R2, &issues(&FINDINGS[2..]));
    sim.deliver(WORKER);
    sim.wait(75);
    sim
}

/// In the second cycle a reviewer insists on F2, which the worker disputed.
fn escalated() -> Sim {
    let mut sim = fixing();
    sim.content += 1;
    sim.worker_ready("- F1: fixed - it returns None\n- F2: disputed - the caller logs that error\n- F3: fixed - added");
    sim.answer(R1, &issues(&["[P2] [src/export.rs:40] F2 still stands: the caller drops the error on line 52."]));
    sim.answer(R2, PASS);
    sim
}

fn at_a_dialog() -> Sim {
    let mut sim = Sim::reviewing(Policy::default());
    sim.news(R1, News::Activity(Activity::Held(Hold::Dialog)));
    sim.wait(5);
    sim
}

fn clean() -> Sim {
    let mut sim = Sim::reviewing(Policy::default());
    sim.answer(R1, PASS);
    sim
}

fn named(mut sim: Sim, project: &str, letters: &str) -> Sim {
    (sim.state.id, sim.state.setup.root) = (format!("260101-000000-{letters}"), format!("/src/{project}").into());
    sim
}

fn discovery() -> Discovery {
    let pane = |id, program: &str, state, project: Option<&str>| Pane {
        id: PaneId(id),
        identity: seat(R1, Role::Required, id).pane().unwrap().clone(),
        position: format!("dev:1.{id}"),
        program: program.into(),
        state,
        worktree: project.map(|name| Worktree { root: format!("/src/{name}").into(), ..Worktree::default() }),
        serves: None,
    };
    let panes = vec![
        pane(0, "zsh", PaneState::Shell, None),
        pane(1, "codex", PaneState::Idle, Some("web")),
        pane(2, "claude", PaneState::Busy, Some("api")),
        pane(3, "codex", PaneState::Idle, Some("api")),
    ];
    Discovery { panes, runners: vec!["claude".into(), "codex".into()], here: Some("/src/api".into()), fault: None }
}

/// A dashboard, and a person at its keys.
struct Desk {
    app: App,
    errands: Vec<Errand>,
}

impl Desk {
    fn listing(sims: &[Sim]) -> Self {
        let mut desk = Self { app: App::watching(None), errands: Vec::new() };
        desk.update(sims);
        desk
    }

    fn opened(sim: Sim) -> Self {
        Self::listing(&[sim]).keys("\n")
    }

    /// Does the feed's part.
    fn update(&mut self, sims: &[Sim]) {
        let watch = |sim: &Sim| {
            let event = |kind, message: &str| Event { at: sim.now, kind, cycle: 1, message: message.into() };
            let events = vec![event(EventKind::Started, "started"), event(EventKind::Verdict, "r1 says ISSUES")];
            Arc::new(Watched::new(sim.state.clone(), sim.state.is_running().then_some(1), events))
        };
        self.app.now = sims.iter().map(|sim| sim.now).max().unwrap_or_default();
        self.app.take(Message::Loops(Loops { all: sims.iter().map(watch).collect(), faults: Vec::new() }));
        self.serve_interest();
    }

    fn serve_interest(&mut self) {
        let interest = self.app.interest();
        let screen = |id| preview(&format!("\x1b[32m● The agent in {id} is talking.\x1b[0m\n\n\n\n❯ \n\n"));
        self.app.take(Message::Previews(interest.panes.iter().map(|it| (it.clone(), Ok(screen(it.id)))).collect()));
        let names = interest.papers.into_iter().flat_map(|(_, names)| names);
        self.app
            .take(Message::Papers(names.map(|name| Paper { text: format!("# Text\n\nof {name}"), name }).collect()));
        if interest.discovery && self.app.picker.found.is_none() {
            self.app.take(Message::Discovered(discovery()));
        }
    }

    fn input(&mut self, input: Input) {
        self.errands.extend(self.app.take(Message::Input(input)));
        self.serve_interest();
    }

    /// A line feed is Enter, a tab is Tab and an escape is Esc.
    fn keys(mut self, keys: &str) -> Self {
        for key in keys.chars() {
            let code = match key {
                '\n' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                '\x1b' => KeyCode::Esc,
                letter => KeyCode::Char(letter),
            };
            self.input(Input::Key(code.into()));
        }
        self
    }

    fn picture(&mut self, theme: &Theme, (width, height): (u16, u16)) -> Buffer {
        let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
        self.app.targets = view::draw(&self.app, theme, &mut buffer);
        buffer
    }

    fn screen(&mut self, size: (u16, u16)) -> String {
        let picture = self.picture(&Theme::DARK, size);
        let mut terminal = ratatui::Terminal::new(TestBackend::new(size.0, size.1)).unwrap();
        terminal.draw(|frame| *frame.buffer_mut() = picture).unwrap();
        terminal.backend().to_string()
    }

    fn shows(&mut self, words: &str) -> bool {
        self.screen((140, 36)).contains(words)
    }

    /// The command lines that were asked for.
    fn commands(&self) -> Vec<String> {
        let line = |errand: &Errand| match errand {
            Errand::Order { arguments, .. } | Errand::Start(arguments) => arguments.join(" "),
            other => format!("{other:?}"),
        };
        self.errands.iter().map(line).collect()
    }
}

/// Every screen, by name.
fn screens() -> Vec<(&'static str, Desk)> {
    let many = [named(clean(), "docs", "clnn"), named(fixing(), "api", "fixx"), named(at_a_dialog(), "web", "dlgg")];
    let mut no_agents = Desk::listing(&[]);
    no_agents.app.take(Message::Discovered(Discovery { panes: discovery().panes[..1].to_vec(), ..discovery() }));
    let mut unusual = fixing();
    unusual.state.seats[1].fallback = Some("its answers are read from the screen".into());
    unusual.state.seats[2].place = Place::Headless { model: None };
    let mut lost = Sim::reviewing(Policy::default());
    lost.news(R1, News::Failed(Failure::Lost("pane %1 was closed".into())));
    let mut refused = Desk::opened(escalated());
    refused.app.take(Message::Refused("the last cycle is spent; run `loop extend`".into()));
    vec![
        ("loops", Desk::listing(&many)),
        ("no_agents", no_agents),
        ("picker", Desk::listing(&[]).keys("jjl")),
        ("seats", Desk::opened(fixing())),
        ("seats_headless_and_weaker", Desk::opened(unusual).keys("j")),
        ("seats_needing_you", Desk::opened(at_a_dialog())),
        ("findings", Desk::opened(escalated()).keys("2j")),
        ("finding_read", Desk::opened(escalated()).keys("\n")),
        ("events", Desk::opened(fixing()).keys("3")),
        ("exchanges", Desk::opened(fixing()).keys("4j")),
        ("escalation", Desk::opened(escalated())),
        ("escalation_for_a_lost_seat", Desk::opened(lost)),
        ("waive", Desk::opened(escalated()).keys("wOut of scope")),
        ("stop", Desk::opened(fixing()).keys("x")),
        ("refusal", refused),
        ("help", Desk::opened(fixing()).keys("?")),
    ]
}
