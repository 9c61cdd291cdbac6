//! The dashboard without a terminal: states from the machine's simulation, keys in, pictures and tasks out.

mod keys;
mod reviewing;
mod screens;
mod terminals;

use std::sync::Arc;

use crossterm::event::{Event as Input, KeyCode};
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::app::{App, Message};
use super::branches::Surveyed;
use super::detail::{ExchangeFile, LoopDetail};
use super::discovery::{Discovery, FoundPane, WorktreeDefaults};
use super::task::{LoopTask, Task};
use super::text::preview;
use super::theme::Theme;
use super::view;
use crate::app::survey::Survey;
use crate::model::coverage::{Omission, Unshown};
use crate::model::event::{Event, EventKind};
use crate::model::id::PaneId;
use crate::model::policy::Policy;
use crate::model::seat::{PaneState, Place, Role};
use crate::model::turn::{Activity, Failure, Hold};
use crate::rules::machine::Loop;
use crate::rules::machine::SeatEvent;
use crate::rules::machine::tests::{PASS, R1, R2, Sim, WORKER, issues, seat};
use crate::rules::standing::check::{Check, CheckResult};
use crate::store::Store;
use crate::store::summary::{LoopList, LoopSummary};

const FINDINGS: [&str; 3] = [
    "[P1] [src/stats.rs:14] An empty list divides by zero, and the report passes a filtered list that can be empty.",
    "[P2] [src/export.rs:40] 空のリストも失敗します 🦀 and the error is swallowed.",
    "[nit] [src/stats.rs:9] The function has no comment.",
];

/// Three findings from two reviewers are with the worker.
fn fixing() -> Sim {
    let mut sim = Sim::new(&[Role::Required, Role::Optional], Policy::default());
    sim.state.setup_mut().task = Some("Add a mean to the report".into());
    sim.state.setup_mut().branch = Some("add-mean".into());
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

/// The last cycle has left three minor findings, two of them at one place.
fn nits() -> Sim {
    let mut sim = Sim::new(&[Role::Required, Role::Required], Policy { max_cycles: 1, ..Policy::default() });
    sim.worker_ready("");
    sim.answer(
        R1,
        &issues(&["[nit] [src/stats.rs:4] The cast hides a loss.", "[P3] [src/stats.rs:1] Say what is empty."]),
    );
    sim.answer(R2, &issues(&["[nit] [./src/stats.rs:4-5] Name the length."]));
    sim
}

/// One grave finding with a long path, among three nits.
fn many_nits() -> Sim {
    let mut sim = Sim::reviewing(Policy { max_cycles: 1, ..Policy::default() });
    let grave = "[P1] [services/billing/invoices/export/formats/spreadsheet/totals.rs:140] The total overflows.";
    sim.answer(R1, &issues(&["[nit] [a.rs:1] A name.", "[nit] [b.rs:1] A comma.", grave, "[nit] [c.rs:1] A space."]));
    sim
}

fn unconfirmed() -> Sim {
    let mut sim = Sim::reviewing(Policy::default());
    sim.answer(R1, &format!("{PASS}\n\nThe retry could use a limit, though."));
    sim.answer(R1, "Mostly fine, I think.");
    sim
}

fn at_a_dialog() -> Sim {
    let mut sim = Sim::reviewing(Policy::default());
    sim.event(R1, SeatEvent::Activity(Activity::Held(Hold::Dialog)));
    sim.wait(5);
    sim
}

fn clean() -> Sim {
    let mut sim = Sim::reviewing(Policy::default());
    sim.answer(R1, PASS);
    sim
}

fn named(mut sim: Sim, project: &str, letters: &str) -> Sim {
    sim.state.rename(&format!("260101-000000-{letters}"));
    sim.state.setup_mut().branch = Some(format!("{project}-work"));
    sim.state.setup_mut().root = format!("/src/{project}").into();
    sim
}

fn discovery() -> Discovery {
    let pane = |id, program: &str, state, project: Option<&str>| FoundPane {
        id: PaneId(id),
        identity: seat(R1, Role::Required, id).pane().unwrap().clone(),
        position: format!("dev:1.{id}"),
        program: program.into(),
        state,
        worktree: project.map(|name| WorktreeDefaults {
            root: format!("/src/{name}").into(),
            branch: Some("main".into()),
            ..WorktreeDefaults::default()
        }),
        serves: None,
    };
    let panes = vec![
        pane(0, "zsh", PaneState::Shell, None),
        pane(1, "codex", PaneState::Idle, Some("web")),
        pane(2, "claude", PaneState::Busy, Some("api")),
        pane(3, "codex", PaneState::Idle, Some("api")),
    ];
    Discovery { panes, runners: vec!["claude".into(), "codex".into()], here: Some("/src/api".into()), error: None }
}

/// A dashboard, and a user at its keys.
struct Harness {
    app: App,
    tasks: Vec<Task>,
    /// Each with its router.
    loops: Vec<(Loop, Option<u32>)>,
}

fn store_of(state: &Loop) -> Store {
    Store::at(state.folder())
}

/// The loop's branch has that result, unless a finding of the loop's blocks.
fn surveyed(state: &Loop, result: CheckResult) -> Message {
    let findings: Vec<_> = state.blocking().map(|finding| finding.id).collect();
    let result = if findings.is_empty() { result } else { CheckResult::Rejected };
    let changed = Vec::from_iter((result != CheckResult::Clean).then(|| "a.rs".to_owned()));
    let check = Check { id: Some(state.id().to_owned()), findings, changed, ..Check::bare(result, None) };
    let mut open: Vec<_> = state.blocking().cloned().collect();
    open.sort_by_key(|finding| finding.severity());
    let survey = Survey {
        branch: state.setup().branch.clone(),
        worktree: Some(state.setup().root.clone()),
        missing: Vec::new(),
        files: check.clone(),
        commit: check.clone(),
        unreviewed_lines: 12 * check.changed.len(),
        is_worth_a_review: check.findings.is_empty(),
        subject: Some(check),
        open,
    };
    Message::Surveyed(state.id().to_owned(), Box::new(Surveyed { survey: Ok(survey), version: 0 }))
}

impl Harness {
    fn of(app: App) -> Self {
        Self { app, tasks: Vec::new(), loops: Vec::new() }
    }

    fn listing(sims: &[Sim]) -> Self {
        let mut harness = Self::of(App::watching(None));
        harness.update(sims);
        harness
    }

    fn opened(sim: Sim) -> Self {
        Self::listing(&[sim]).keys("\n")
    }

    fn update(&mut self, sims: &[Sim]) {
        self.app.now = sims.iter().map(|sim| sim.now).max().unwrap_or_default();
        self.loops = sims.iter().map(|sim| (sim.state.clone(), sim.state.is_running().then_some(1))).collect();
        self.send_loops(Vec::new());
    }

    /// Does the poller's part.
    fn send_loops(&mut self, errors: Vec<String>) {
        let loops = self.loops.iter().map(|(state, pid)| (store_of(state), Arc::new(LoopSummary::of(state, *pid))));
        self.app.update(Message::Loops(LoopList { loops: loops.collect(), errors }));
        self.send_detail(self.app.subscription().current);
        self.serve_subscription();
    }

    fn send_detail(&mut self, store: Option<Store>) {
        if let Some((state, pid)) = self.loops.iter().find(|(state, _)| Some(store_of(state)) == store) {
            let event = |kind, message: &str| Event { at: self.app.now, kind, cycle: 1, message: message.into() };
            let events = vec![event(EventKind::Started, "started"), event(EventKind::Verdict, "r1 says ISSUES")];
            self.app.update(Message::Detail(Box::new(LoopDetail::new(store_of(state), state.clone(), *pid, events))));
        }
    }

    fn serve_subscription(&mut self) {
        self.send_detail(self.app.missing_detail().cloned());
        for (store, _) in self.app.subscription().surveys {
            let state = self.loops.iter().map(|(state, _)| state).find(|state| store_of(state) == store);
            if let Some(state) = state.filter(|state| !self.app.surveys.contains_key(state.id())) {
                let result = if state.has_passed() { CheckResult::Clean } else { CheckResult::Unreviewed };
                self.app.update(surveyed(state, result));
            }
        }
        let subscription = self.app.subscription();
        let screen = |id| preview(&format!("\x1b[32m● The agent in {id} is talking.\x1b[0m\n\n\n\n❯ \n\n"));
        self.app
            .update(Message::Previews(subscription.panes.iter().map(|it| (it.clone(), Ok(screen(it.id)))).collect()));
        if let Some((store, request)) = subscription.current.as_ref().zip(subscription.code.clone()) {
            let code = super::code::tests::sample(&self.app.current().unwrap().state, &request);
            self.app.update(Message::Code(store.id().to_owned(), request, code));
        }
        let calls = || vec!["Grep mean".to_owned(), "Read src/stats.rs".to_owned()];
        self.app.update(Message::Activity(subscription.activity.iter().map(|&id| (id, calls())).collect()));
        let names = subscription.files.into_iter();
        self.app.update(Message::ExchangeFiles(
            names.map(|name| ExchangeFile { text: format!("# Text\n\nof {name}"), name }).collect(),
        ));
        if subscription.discovery.is_some() && self.app.picker.found.is_none() {
            self.app.update(Message::Discovered(discovery()));
        }
    }

    fn input(&mut self, input: Input) {
        self.tasks.extend(self.app.update(Message::Input(input)));
        self.serve_subscription();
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

    /// The tasks that were asked for, each as the command line that does the same.
    fn commands(&self) -> Vec<String> {
        let line = |task: &Task| match task {
            Task::Start(choice) => choice.flags().join(" "),
            Task::OnLoop(id, LoopTask::Note(text)) => format!("note --id={id} -- {text}"),
            Task::OnLoop(id, LoopTask::Accept { reason }) => format!("accept --id={id} --reason={reason}"),
            Task::OnLoop(id, LoopTask::Waive { findings, reason }) => {
                let ids: Vec<_> = findings.iter().map(ToString::to_string).collect();
                format!("waive --id={id} {} --reason={reason}", ids.join(","))
            }
            Task::OnLoop(id, task) => format!("{task:?} --id={id}").to_lowercase(),
            other => format!("{other:?}"),
        };
        self.tasks.iter().map(line).collect()
    }
}

impl super::Choice {
    /// The answers as the flags of `loop start` that mean the same.
    fn flags(&self) -> Vec<String> {
        let flags = [
            Some(format!("--worker={}", self.worker)),
            self.reviewer.as_ref().map(|seat| format!("--reviewer={seat}")),
            self.optional_reviewer.as_ref().map(|seat| format!("--optional-reviewer={seat}")),
            Some(format!("--max-cycles={}", self.max_cycles)),
            (!self.evidence).then(|| "--no-evidence".to_owned()),
            self.allow_commands.then(|| "--allow-commands".to_owned()),
        ];
        flags.into_iter().flatten().collect()
    }
}

/// Every screen, by name.
fn screens() -> Vec<(&'static str, Harness)> {
    let many = [named(clean(), "docs", "clnn"), named(fixing(), "api", "fixx"), named(at_a_dialog(), "web", "dlgg")];
    let history = [named(many_nits(), "api", "nits"), named(clean(), "api", "clnn"), named(clean(), "web", "aaaa")];
    let mut no_agents = Harness::listing(&[]);
    no_agents.app.update(Message::Discovered(Discovery { panes: discovery().panes[..1].to_vec(), ..discovery() }));
    let mut unusual = fixing();
    unusual.state.seats_mut()[1].fallback = Some("its answers are read from the screen".into());
    unusual.state.seats_mut()[2].place = Place::Headless { model: None };
    let mut lost = Sim::reviewing(Policy::default());
    lost.event(R1, SeatEvent::Failed(Failure::Lost("pane %1 was closed".into())));
    let mut refused = Harness::opened(escalated());
    refused.app.update(Message::Refused("the last cycle is spent; run `loop extend`".into()));
    vec![
        ("branches", Harness::listing(&many)),
        ("branch_at_rest", Harness::listing(&history)),
        ("loops", Harness::listing(&history).keys("\n6")),
        ("findings_with_nits_folded", Harness::opened(many_nits()).keys("2")),
        ("escalation_for_an_unconfirmed_pass", Harness::opened(unconfirmed())),
        ("comment", Harness::opened(fixing()).keys("3jvjc\tIt hides the error.")),
        ("note", Harness::opened(fixing()).keys("m")),
        ("no_agents", no_agents),
        ("picker", Harness::listing(&[]).keys("jjl")),
        ("seats", Harness::opened(fixing())),
        ("seats_headless_and_weaker", Harness::opened(unusual).keys("j")),
        ("seats_needing_you", Harness::opened(at_a_dialog())),
        ("findings", Harness::opened(escalated()).keys("2j")),
        ("finding_read", Harness::opened(escalated()).keys("\n")),
        ("events", Harness::opened(fixing()).keys("4")),
        ("exchanges", Harness::opened(fixing()).keys("5j")),
        ("escalation", Harness::opened(escalated())),
        ("escalation_over_nits", Harness::opened(nits())),
        ("accept", Harness::opened(nits()).keys("aLater")),
        ("changes", Harness::opened(fixing()).keys("3")),
        ("escalation_for_a_lost_seat", Harness::opened(lost)),
        ("waive", Harness::opened(escalated()).keys("wOut of scope")),
        ("stop", Harness::opened(fixing()).keys("x")),
        ("refusal", refused),
        ("help", Harness::opened(fixing()).keys("?")),
    ]
}

#[test]
fn files_that_reviewers_were_not_shown_are_named_while_the_loop_runs_and_after_it_ends() {
    for has_ended in [false, true] {
        let mut sim = Sim::new(&[Role::Required], Policy::default());
        sim.coverage.unshown.push(Unshown { path: ".env".into(), reason: Omission::Secret, bytes: 1, tracked: true });
        sim.worker_ready("");
        if has_ended {
            sim.answer(R1, PASS);
        }
        assert_eq!(sim.state.is_running(), !has_ended);
        assert!(Harness::opened(sim).shows("!  Withheld from reviewers: .env"));
    }
}

#[test]
fn an_escalation_opens_on_the_finding_that_is_disputed() {
    let mut sim = fixing();
    sim.order(crate::rules::machine::tests::people::addition(&sim, "Mine."));
    sim.content += 1;
    sim.worker_ready("- F1: fixed - yes\n- F2: fixed - yes\n- F3: fixed - yes\n- F4: disputed - no");
    assert_eq!(Harness::opened(sim).app.finding().unwrap().id.0, 4);
}

#[test]
fn a_row_has_room_for_its_name_and_is_found_by_it() {
    let (mut long, mut detached) = (named(clean(), "api", "long"), named(clean(), "web", "head"));
    long.state.setup_mut().branch = Some("feature/export-totals".into());
    detached.state.setup_mut().branch = None;
    let mut harness = Harness::listing(&[long, detached]);
    assert!(harness.screen((80, 24)).contains("feature/export-totals"));
    assert_eq!(harness.keys("/detach").app.listing().rows.len(), 1);
}
