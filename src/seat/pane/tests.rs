//! Follows the transcripts that the real CLIs wrote.

use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::{Value, json};

use super::follow::Follower;
use crate::agent::{Runner, Runners};
use crate::model::turn::{Cursor, Ending, Tokens, Turn};
use crate::seat::archive::{self, Archive, database, records};

const SESSION: &str = "ses_d538adb78ffeEEbGKXYCgTpXVI";

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/transcripts").join(name)
}

fn runner(name: &str) -> Runner {
    Runners::built_in().unwrap().get(name).unwrap().clone()
}

fn start_of(transcript: PathBuf) -> Cursor {
    Cursor { transcript, offset: 0, prompt: true, assisted: false, backgrounded: false }
}

fn turns(follower: &mut Follower) -> Vec<Turn> {
    std::iter::from_fn(|| follower.next_turn(None)).collect()
}

fn recorded_turns(name: &str) -> Vec<Turn> {
    turns(&mut Follower::new(&runner(name), start_of(fixture(&format!("{name}.jsonl")))))
}

fn answered(text: &str) -> Ending {
    Ending::Answered(text.into())
}

/// Fills a database as OpenCode did, and keeps it open as OpenCode does.
fn opencode_database(path: &Path) -> Connection {
    let database = Connection::open(path).unwrap();
    database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA foreign_keys = OFF").unwrap();
    database.execute_batch(&std::fs::read_to_string(fixture("opencode-schema.sql")).unwrap()).unwrap();
    for (id, parent) in [(SESSION, None), ("ses_subagent", Some(SESSION))] {
        let columns = "id, parent_id, project_id, slug, directory, title, version, time_created, time_updated";
        let insert = format!("INSERT INTO session ({columns}) VALUES (?1, ?2, '', '', '', '', '', 0, 0)");
        database.execute(&insert, (id, parent)).unwrap();
    }
    database.execute("INSERT INTO message VALUES ('m', 'ses_subagent', 1, 1, '{}')", ()).unwrap();
    for line in std::fs::read_to_string(fixture("opencode-rows.jsonl")).unwrap().lines() {
        let row: Value = serde_json::from_str(line).unwrap();
        let parent = if row["table"] == "part" { "?1 ->> 'message_id'," } else { "" };
        let values = format!("?1 ->> 'id', {parent} ?1 ->> 'session_id', ?1 ->> 'time_created', 0, ?1 -> 'data'");
        database.execute(&format!("INSERT INTO {} VALUES ({values})", row["table"]), [line]).unwrap();
    }
    database
}

#[test]
fn geminis_turn_ends_at_the_next_prompt_and_counts_a_rewritten_reply_once() {
    let (gemini, path) = (runner("gemini"), fixture("gemini.jsonl"));
    let offset = records::find_prompt(&path, 0, "review please", gemini.dialect).unwrap().unwrap();
    let mut follower = Follower::new(&gemini, Cursor { offset, ..start_of(path) });
    let turns = turns(&mut follower);
    assert!(matches!(&turns[0].ending, Ending::Answered(text) if text.ends_with("`mean([])` divides by zero")));
    assert!(!turns[0].cursor.assisted, "the prompt that ended the turn is no part of it");
    assert_eq!(turns[1].ending, answered("Read it."));
    assert_eq!(turns[1].tokens, Tokens { input: 2000, cached: 400, output: 160 });
    assert_eq!(turns[2].ending, Ending::Interrupted);
    assert!(matches!(&turns[3].ending, Ending::Failed(message) if message.contains("401")));
    assert!(turns.len() == 4 && follower.awaits_rest(), "only the screen can end the last turn");
}

#[test]
fn groks_updates_give_answers_an_interrupt_an_error_and_a_limit() {
    let turns = recorded_turns("grok");
    assert_eq!(turns[5].ending, answered("Done: exit: 0\n"));
    assert_eq!(turns[5].tokens, Tokens { input: 2000, cached: 400, output: 160 });
    assert_eq!(turns[8].ending, Ending::Interrupted);
    assert!(matches!(&turns[9].ending, Ending::Failed(message) if message.contains("401")));
    assert!(matches!(&turns[10].ending, Ending::Limited { message, .. } if message.contains("429")));
    assert_eq!(turns.len(), 11);
}

#[test]
fn copilots_turn_goes_on_through_its_tool_calls() {
    let turns = recorded_turns("copilot");
    assert_eq!(turns[0].ending, answered("No findings."));
    assert_eq!(turns[4].ending, answered("Done: \n<shellId: 0 completed with exit code 0>"));
    assert_eq!(turns[4].tokens, Tokens { input: 2000, cached: 400, output: 160 });
    assert_eq!((turns.len(), &turns[7].ending), (8, &Ending::Interrupted));
}

#[test]
fn opencodes_database_gives_answers_an_interrupt_and_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let (path, opencode) = (folder.path().join("opencode.db"), runner("opencode"));
    let _writer = opencode_database(&path);
    let queries = opencode.profile.files.queries.as_ref().unwrap();
    assert_eq!(database::conversations(&path, 0, queries).unwrap(), [path.join(SESSION)]);
    let turns = turns(&mut Follower::new(&opencode, start_of(path.join(SESSION))));
    assert_eq!(turns[1].ending, answered("## Verdict\n\nCLEAN\n\n## Findings\n\nNone."));
    assert_eq!(turns[1].tokens, Tokens { input: 2200, cached: 400, output: 160 });
    assert_eq!(turns[6].ending, Ending::Interrupted);
    assert_eq!((turns.len(), &turns[7].ending), (8, &Ending::Failed("invalid x-api-key".into())));
    let archive = Archive::of(&opencode);
    assert!(archive.begins_at(&start_of(path.join(SESSION))) && !archive.begins_at(&turns[0].cursor));
}

#[test]
fn a_message_that_is_still_being_written_is_read_again_when_it_is_complete() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("opencode.db");
    let writer = opencode_database(&path);
    let mut follower = Follower::new(&runner("opencode"), start_of(path.join(SESSION)));
    turns(&mut follower);
    assert!(follower.is_in_turn());
    let error = json!({"name": "APIError", "data": {"message": "Slow down", "statusCode": 429}});
    let change = json!({"time": {"completed": 1}, "error": error}).to_string();
    let update = "UPDATE message SET data = json_patch(data, ?1) WHERE time_created = 1798189713139";
    assert_eq!(writer.execute(update, [change]).unwrap(), 1);
    assert_eq!(follower.next_turn(None).unwrap().ending, Ending::Limited { message: "Slow down".into(), until: None });
}

#[test]
fn a_missing_database_is_never_created() {
    let folder = tempfile::tempdir().unwrap();
    assert!(Archive::of(&runner("opencode")).read(&folder.path().join("opencode.db").join(SESSION), 0).is_none());
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_conversations_model_is_found_by_its_id() {
    let (home, opencode) = (tempfile::tempdir().unwrap(), runner("opencode"));
    std::fs::create_dir(home.path().join("opencode")).unwrap();
    let _writer = opencode_database(&home.path().join("opencode/opencode.db"));
    assert_eq!(archive::model_of(&opencode, home.path(), SESSION).as_deref(), Some("claude-sonnet-4-5"));
    assert_eq!(archive::model_of(&opencode, home.path(), "ses_other"), None);
}
