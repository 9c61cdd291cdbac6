use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::reading::Reading;
use super::screen::{Caret, Screen};
use super::transcript::{Assembler, Entry, TurnEnd};
use super::*;
use crate::model::turn::Tokens;

fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(path)
}

fn records(path: &str) -> Vec<Value> {
    std::fs::read_to_string(fixture(path)).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn runner(name: &str) -> Runner {
    Runners::built_in().unwrap().get(name).unwrap().clone()
}

fn captured(runner: &str, row: &Value) -> Screen {
    let capture = std::fs::read_to_string(fixture(&format!("screens/{runner}/{}", text(row, "/file")))).unwrap();
    let caret = Caret { x: number(row, "/x") as u16, y: number(row, "/y") as u16, visible: row["cursor"] == true };
    Screen::parse(&capture, number(row, "/width") as u16, text(row, "/title").to_owned(), caret)
}

fn read_capture(name: &str, file: &str) -> Reading {
    let rows = records(&format!("screens/{name}/index.jsonl"));
    runner(name).profile.read(&captured(name, rows.iter().find(|row| row["file"] == file).unwrap()), None)
}

fn read_drawing(name: &str, drawing: &str, x: u16, y: u16) -> Reading {
    runner(name).profile.read(&Screen::parse(drawing, 40, String::new(), Caret { x, y, visible: true }), None)
}

fn status(state: PaneState) -> AgentStatus {
    AgentStatus { conversation: "c".into(), state: Some(state), background: false, process_started: None }
}

fn turns(name: &str, records: &[Value]) -> Vec<(TurnEnd, Tokens)> {
    let mut assembler = Assembler::default();
    let dialect = runner(name).dialect;
    records.iter().flat_map(|record| dialect.entries(record)).filter_map(|entry| assembler.push(entry)).collect()
}

fn answered(text: &str) -> TurnEnd {
    TurnEnd::Answered { text: text.into(), subagents: false }
}

#[test]
fn every_captured_screen_is_read_correctly() {
    for runner in Runners::built_in().unwrap().iter().filter(|runner| runner.profile.tested.is_some()) {
        let rows = records(&format!("screens/{}/index.jsonl", runner.name));
        assert!(rows.len() > 20);
        for row in rows {
            let (file, screen) = (text(&row, "/file"), captured(&runner.name, &row));
            // A shell is recognised by its process. The screen that an agent left behind just must not read as idle.
            if row["state"] == "shell" {
                assert!(!runner.profile.read(&screen, None).state.takes_input(), "{file}");
                continue;
            }
            // Claude Code draws no sign of work while it streams under a draft. Only its status file shows that.
            let hidden = runner.name == "claude" && file.starts_with("busy-with-draft");
            let reading = runner.profile.read(&screen, hidden.then(|| status(PaneState::Busy)).as_ref());
            assert_eq!(reading.state.to_string(), row["state"], "{} {file}: {reading:?}", runner.name);
        }
    }
}

#[test]
fn codex_reads_the_same_without_the_rules_around_its_composer() {
    for row in records("screens/codex/index.jsonl").into_iter().filter(|row| row["state"] != "shell") {
        let mut screen = captured("codex", &row);
        screen.rows.iter_mut().filter(|row| row.text.starts_with("──")).for_each(|row| *row = Default::default());
        let reading = runner("codex").profile.read(&screen, None);
        assert_eq!(reading.state.to_string(), row["state"], "{}: {reading:?}", row["file"]);
    }
    assert_eq!(read_drawing("codex", "›\n\n  later words\n\n  footer", 2, 0).state, PaneState::Draft);
}

#[test]
fn a_flag_may_name_the_working_directory() {
    let directory = |line: &str| {
        let arguments: Vec<_> = line.split(' ').map(str::to_owned).collect();
        runner("codex").profile.process.directory(&arguments).map(str::to_owned)
    };
    for line in ["codex -C ../b", "codex --cd=../b -s read-only", "codex -C../b", "codex -C a --cd ../b"] {
        assert_eq!(directory(line).as_deref(), Some("../b"), "{line}");
    }
    assert_eq!(directory("codex --cdrom -- -C b"), None);
}

#[test]
fn codex_is_seen_to_be_busy_with_its_title_turned_off() {
    for mut row in records("screens/codex/index.jsonl").into_iter().filter(|row| row["state"] == "busy") {
        row["title"] = "".into();
        let reading = runner("codex").profile.read(&captured("codex", &row), None);
        assert_eq!(reading.state, PaneState::Busy, "{}", row["file"]);
    }
}

#[test]
fn a_dim_suggestion_is_no_draft_but_text_under_the_caret_is() {
    assert_eq!(read_capture("claude", "idle-ghost-suggestion-120.ansi").draft, None);
    for typed in ["\x1b[7mo\x1b[0mk", "\x1b[7mx\x1b[0m"] {
        let reading = read_drawing("claude", &format!("────\n❯\u{a0}{typed}\n────"), 2, 1);
        assert_eq!(reading.state, PaneState::Draft, "{typed:?}");
    }
}

#[test]
fn a_draft_of_blank_lines_is_a_draft() {
    assert_eq!(read_drawing("claude", "────\n❯\u{a0}\n\n────", 2, 2).state, PaneState::Draft);
    assert_eq!(read_drawing("codex", "────\n›\n────", 6, 1).state, PaneState::Draft);
}

#[test]
fn a_screen_that_matches_no_rule_is_unknown_not_idle() {
    let screen = Screen::parse("a new interface\n❯ ", 40, String::new(), Caret { x: 2, y: 1, visible: true });
    assert_eq!(runner("claude").profile.read(&screen, Some(&status(PaneState::Idle))).state, PaneState::Unknown);
}

#[test]
fn an_answer_that_quotes_busy_markers_is_idle() {
    for name in ["claude", "codex"] {
        assert_eq!(read_capture(name, "idle-trap-50.ansi").state, PaneState::Idle);
    }
}

#[test]
fn a_ticking_timer_is_no_sign_of_life_but_output_is() {
    let pulse = |above: &str| read_drawing("claude", &format!("{above}\n────\n❯\u{a0}\n────"), 2, 3).pulse;
    assert_eq!(pulse("❯ go\n✶ Baking… (1s)"), pulse("❯ go\n✽ Baking… (9s)"));
    assert_ne!(pulse("❯ go\n✶ Baking… (1s · ↓ 5 tokens)"), pulse("❯ go\n✶ Baking… (1s · ↓ 9 tokens)"));
    assert_ne!(pulse("● one\n  two"), pulse("  two\n  three"));
}

#[test]
fn compaction_is_busy_and_named() {
    let reading = read_drawing("claude", "✶ Compacting conversation…\n────\n❯\u{a0}\n────", 2, 2);
    assert!(reading.compacting && reading.state == PaneState::Busy);
}

#[test]
fn our_text_is_known_when_wrapped_scrolled_or_collapsed_and_never_with_more() {
    let profile = runner("claude").profile;
    let ours = "[loop a-1] first line 🙂\n\tand the second line ";
    for ours_seen in ["[loop a-1] first  line and the  second line", "and the second line", "[Pasted text #2 +1 lines]"]
    {
        assert!(profile.shows(ours_seen, ours), "{ours_seen}");
    }
    for foreign in ["x[loop a-1] first line and the second line", "[loop a-1] first", "line", "hi [Pasted text #2]", ""]
    {
        assert!(!profile.shows(foreign, ours), "{foreign}");
    }
    assert!(!profile.shows("[Pasted text #1]", "[loop a-1] short "));
}

#[test]
fn claudes_transcript_gives_answers_an_interrupt_and_a_limit() {
    let turns = turns("claude", &records("transcripts/claude.jsonl"));
    assert_eq!(turns[0], (answered("Tool said: 261de52 Add mean"), Tokens { input: 2200, cached: 400, output: 160 }));
    assert_eq!(turns[4].0, TurnEnd::Interrupted);
    assert!(matches!(&turns[5].0, TurnEnd::Failed { message, limit: true } if message.contains("429")));
    assert_eq!(turns[6].0, answered("## Verdict\n\nCLEAN\n\n## Findings\n\nNone."));
    assert_eq!(turns.len(), 7);
}

#[test]
fn codexs_rollout_gives_answers_an_interrupt_and_a_limit() {
    let turns = turns("codex", &records("transcripts/codex.jsonl"));
    assert_eq!(turns[1], (answered("Read it."), Tokens { input: 2000, cached: 400, output: 160 }));
    assert_eq!(turns[2].0, TurnEnd::Interrupted);
    assert!(matches!(turns[3].0, TurnEnd::Failed { limit: true, .. }));
    assert_eq!(turns.len(), 5);
}

#[test]
fn a_slash_command_is_no_prompt() {
    let entries: Vec<_> =
        records("transcripts/claude.jsonl").iter().flat_map(|it| claude::transcript::Claude.entries(it)).collect();
    assert_eq!(entries[0], Entry::Prompt("run git log --oneline".into()));
}

#[test]
fn the_answer_is_the_last_message_with_any_that_it_continues() {
    let said = |id: &str, text: &str, stop: &str| json!({"type": "assistant", "message": {"id": id, "stop_reason": stop, "content": [{"type": "text", "text": text}]}});
    let end = json!({"type": "system", "subtype": "turn_duration"});
    let records =
        [said("1", "Looking.", "tool_use"), said("2", "ISS", "max_tokens"), said("3", "UES", "end_turn"), end];
    assert_eq!(turns("claude", &records)[0].0, answered("ISSUES"));
}

#[test]
fn a_turn_that_ends_in_a_compaction_has_swallowed_its_prompt() {
    let event = |payload| json!({"type": "event_msg", "payload": payload});
    let codex = |answer| {
        let end = event(json!({"type": "task_complete", "last_agent_message": answer}));
        turns("codex", &[event(json!({"type": "task_started"})), json!({"type": "compacted"}), end]).remove(0).0
    };
    assert_eq!([codex(json!(null)), codex(json!("PASS"))], [TurnEnd::Swallowed, answered("PASS")]);
    let compactions = [
        ("claude", json!({"type": "system", "subtype": "compact_boundary"})),
        ("copilot", json!({"type": "session.compaction_complete"})),
    ];
    for (name, record) in compactions {
        let mut assembler = Assembler::default();
        let entries = [Entry::TurnStarted].into_iter().chain(runner(name).dialect.entries(&record));
        assert!(entries.filter_map(|entry| assembler.push(entry)).next().is_none());
        assert_eq!(assembler.abandon().0, TurnEnd::Swallowed, "{name}");
    }
}

#[test]
fn a_pane_gets_every_vendor_variable_that_a_headless_call_gets() {
    for cli in headless::all() {
        let profile = runner(cli.name).profile;
        assert!(
            cli.variables.iter().all(|it| profile.launch.environment.iter().any(|own| own.starts_with(it))),
            "{}",
            cli.name
        );
    }
}

#[test]
fn opencode_shows_its_side_panel_and_a_new_conversation_whatever_its_title() {
    assert!(read_capture("opencode", "idle-sidebar-160.ansi").side_panel.is_some_and(|column| column < 130));
    assert_eq!(read_capture("opencode", "idle-answer-120.ansi").side_panel, None);
    assert_eq!(screen::left_of("空白 PASS   1,380 tokens", 10), "空白 PASS");
    for mut row in records("screens/opencode/index.jsonl").into_iter().filter(|row| row["state"] != "draft") {
        let is_new = ["fresh", "after-new"].iter().any(|word| text(&row, "/file").contains(word));
        // The title of a conversation that no model has named.
        row["title"] = "OpenCode".into();
        assert_eq!(runner("opencode").profile.read(&captured("opencode", &row), None).fresh, is_new, "{}", row["file"]);
    }
}

#[test]
fn an_answer_that_was_filtered_or_broke_off_is_a_failure() {
    let filtered = [
        json!({"type": "session.usage_record", "data": {"usage": {"finishReason": "content_filter"}}}),
        json!({"type": "assistant.message", "data": {"content": "PASS"}}),
        json!({"type": "assistant.turn_end"}),
    ];
    assert!(matches!(turns("copilot", &filtered)[0].0, TurnEnd::Failed { .. }));
    let mut assembler = Assembler::default();
    let broken = gemini::transcript::Gemini.entries(&json!({"type": "error", "content": "The stream ended."}));
    broken.into_iter().for_each(|entry| assert_eq!(assembler.push(entry), None));
    assert_eq!(assembler.abandon().0, TurnEnd::Failed { message: "The stream ended.".into(), limit: false });
}

#[test]
fn claudes_status_file_names_the_conversation() {
    let file = serde_json::from_slice(&std::fs::read(fixture("transcripts/claude-status.json")).unwrap()).unwrap();
    let status = claude::transcript::Claude.status(&file, 19770).unwrap();
    assert_eq!(
        (status.conversation.as_str(), status.state),
        ("b14d2079-8f40-46d7-8412-b6e5301804a4", Some(PaneState::Idle))
    );
}

#[test]
fn gemini_is_read_correctly_with_its_title_turned_off() {
    for mut row in records("screens/gemini/index.jsonl").into_iter().filter(|row| row["state"] != "shell") {
        row["title"] = "".into();
        let reading = runner("gemini").profile.read(&captured("gemini", &row), None);
        assert_eq!(reading.state.to_string(), row["state"], "{}", row["file"]);
    }
}

#[test]
fn every_clis_collapsed_paste_is_known_for_one() {
    for (name, file) in [("gemini", "paste"), ("opencode", "paste"), ("grok", "pasted"), ("copilot", "pasted")] {
        for width in [50, 120] {
            let draft = read_capture(name, &format!("draft-{file}-{width}.ansi")).draft.unwrap();
            assert!(runner(name).profile.shows(&draft, "[loop a-1] one\ntwo "), "{name}: {draft}");
        }
    }
}

#[test]
fn what_a_cli_draws_into_its_composer_is_no_part_of_the_draft() {
    assert_eq!(read_capture("grok", "draft-typed-50.ansi").draft.unwrap(), "half a thought");
    assert_eq!(read_capture("opencode", "draft-typed-50.ansi").draft.unwrap(), "I was about to ask whether");
    assert_eq!(read_drawing("copilot", "────\n❯ /clear [prompt]\n────", 8, 1).draft.unwrap(), "/clear");
}

#[test]
fn opencodes_caption_is_no_draft_however_it_wraps() {
    let drawing = format!("\n┃\n┃\n┃\n┃  Build · Ant\n┃          hro\n┃\n┃\n╹{}\nctrl+p", "▀".repeat(20));
    assert_eq!(read_drawing("opencode", &drawing, 3, 2).state, PaneState::Idle);
}

#[test]
fn opencodes_shell_mode_never_passes_for_our_text_or_for_idle() {
    for (typed, x) in [("", 5), ("[loop a-1] hello", 21)] {
        let drawing = format!("\n  ┃\n  ┃  {typed}\n  ┃\n  ┃  Shell\n  ╹{}\n   ctrl+p commands", "▀".repeat(30));
        let reading = read_drawing("opencode", &drawing, x, 2);
        assert_eq!((reading.state, reading.draft), (PaneState::Draft, None));
    }
}

#[test]
fn groks_composer_has_the_keys_without_a_cursor_only_if_its_footer_says_so() {
    let read = |footer: &str| {
        let drawing = format!(" ╭────────╮\n │ ❯ full │\n ╰────────╯\n {footer}");
        runner("grok")
            .profile
            .read(&Screen::parse(&drawing, 40, String::new(), Caret { x: 9, y: 3, visible: false }), None)
    };
    assert_eq!(read("Enter:send").draft.unwrap(), "full");
    assert_eq!(read("Enter:open").state, PaneState::Unknown);
}

#[test]
fn an_empty_composer_over_a_strange_footer_is_unknown() {
    let reading = read_drawing("copilot", "────\n❯\n────\n Pondering", 2, 1);
    assert_eq!(reading.state, PaneState::Unknown);
    assert!(runner("copilot").profile.explain(&reading).starts_with("`markers.idle_footer` does not match"));
}

/// These screens are drawn from descriptions. Nobody has captured the real ones for this project.
#[test]
fn cursor_and_agy_are_read_as_their_documents_describe_them() {
    for (name, drawing, state) in [
        ("cursor", " ┌──┐\n │ → Add a follow-up │\n └──┘\n  Auto", PaneState::Idle),
        ("cursor", " ⬢ Thinking\n ┌──┐\n │ → Add a follow-up │\n └──┘", PaneState::Busy),
        ("cursor", " ┌──┐\n │ → Add a follow-up  ctrl+c to stop │\n └──┘", PaneState::Busy),
        ("cursor", " ┌──┐\n │ → half a thought │\n └──┘", PaneState::Draft),
        ("cursor", " Run this command?\n  → Run (once) (y)\n    Skip (esc or n)\n\n", PaneState::Dialog),
        ("agy", "────\n>\n────\n? for shortcuts", PaneState::Idle),
        ("agy", "────\n>\n────\nesc to cancel", PaneState::Busy),
        ("agy", "> Yes, I trust this folder\n  No, exit", PaneState::Dialog),
    ] {
        assert_eq!(read_drawing(name, drawing, 0, 9).state, state, "{drawing}");
    }
}

#[test]
fn groks_list_of_sessions_names_the_conversation_of_one_process() {
    let file = serde_json::from_slice(&std::fs::read(fixture("transcripts/grok-status.json")).unwrap()).unwrap();
    assert_eq!(
        grok::transcript::Grok.status(&file, 31372).unwrap().conversation,
        "01a2ac74-1ba7-7e41-b1eb-dda6cd9c5c2d"
    );
    assert_eq!(grok::transcript::Grok.status(&file, 1), None);
}

#[test]
fn geminis_and_copilots_limits_are_told_from_their_other_errors() {
    let gemini = |words: &str| json!({"type": "error", "content": format!("[API Error: {words}]")});
    let copilot = |kind: &str| json!({"type": "session.error", "data": {"errorType": kind, "message": "No."}});
    for (name, limit, other) in [
        ("gemini", gemini("Rate limit reached."), gemini("Incorrect API key")),
        ("copilot", copilot("rate_limit"), copilot("authentication")),
    ] {
        let turns = turns(name, &[limit, other]);
        assert!(matches!(
            turns[..],
            [(TurnEnd::Failed { limit: true, .. }, _), (TurnEnd::Failed { limit: false, .. }, _)]
        ));
    }
}

#[test]
fn the_docs_give_each_runners_tested_version_and_examples_that_load() {
    let docs = include_str!("../../docs/runners.md");
    for runner in Runners::built_in().unwrap().iter() {
        let row = format!("| `{}` | {} |", runner.name, runner.profile.tested.as_deref().unwrap_or("untested"));
        assert!(docs.contains(&row), "{row}");
    }
    for example in docs.split("```toml").skip(1).filter_map(|rest| rest.split("```").next()) {
        let config: toml::Table = example.parse().unwrap();
        assert_eq!(Runners::load(config["runners"].as_table().unwrap()).err().map(|it| it.to_string()), None);
    }
}

#[test]
fn an_answer_that_gemini_cut_short_is_a_failure() {
    let notice = json!({"type": "info", "content": "⚠️  Response truncated due to token limits."});
    let turns = turns("gemini", &[json!({"type": "gemini", "id": "1", "content": "PASS"}), notice]);
    assert!(matches!(turns[..], [(TurnEnd::Failed { limit: false, .. }, _)]));
}

#[test]
fn the_last_piece_of_an_answer_that_copilot_had_continued_is_no_answer() {
    let records = [
        json!({"type": "session.usage_record", "data": {"usage": {"finishReason": "length"}}}),
        json!({"type": "assistant.turn_end"}),
        json!({"type": "assistant.message", "data": {"content": "PASS"}}),
        json!({"type": "assistant.turn_end"}),
    ];
    assert!(matches!(turns("copilot", &records)[..], [(TurnEnd::Failed { limit: false, .. }, _)]));
}

#[test]
fn each_transcript_shows_the_commands_that_were_run() {
    let run = "python3 stats.py > out.txt";
    for (name, command) in [("claude", "git log"), ("codex", "cat stats.py"), ("grok", run), ("copilot", run)] {
        let (runners, mut log) = (Runners::built_in().unwrap(), super::tool_log::ToolLog::default());
        let dialect = runners.get(name).unwrap().dialect;
        records(&format!("transcripts/{name}.jsonl"))
            .iter()
            .flat_map(|it| dialect.entries(it))
            .for_each(|it| log.push(&it));
        let uses = format!("{:?}", log.take());
        assert!(uses.contains("Command") && uses.contains(command), "{name}: {uses}");
    }
}

#[test]
fn an_answer_of_groks_whose_stream_broke_is_no_answer() {
    let record = |stream: u64, update| json!({"params": {"update": update, "_meta": {"streamStartMs": stream}}});
    let tool = record(1, json!({"sessionUpdate": "tool_call", "toolCallId": "a"}));
    let pass = |stream| record(stream, json!({"sessionUpdate": "agent_message_chunk", "content": {"text": "PASS"}}));
    let retry = record(0, json!({"sessionUpdate": "retry_state", "type": "retrying"}));
    for (mut records, calls, is_whole) in [
        (vec![pass(2)], None, false),
        (vec![tool.clone(), pass(2)], Some(1), false),
        (vec![tool, pass(2), pass(2)], Some(2), true),
        (vec![pass(2), retry, pass(3)], Some(1), true),
    ] {
        let usage = json!({"modelCalls": calls});
        records.push(record(0, json!({"sessionUpdate": "turn_completed", "stop_reason": "end_turn", "usage": usage})));
        let ends: Vec<_> = turns("grok", &records).iter().map(|it| matches!(it.0, TurnEnd::Answered { .. })).collect();
        assert_eq!(ends, [is_whole], "{records:?}");
    }
}
