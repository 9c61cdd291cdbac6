//! A scripted agent for the tests. It wears the demo's disguise, and adds the faults that real CLIs have.
//!
//! `FAKE_AGENT` names its folder. It reads `script.json` there, and appends each prompt that it takes to `prompts.jsonl`.

#[path = "../../src/demo/disguise.rs"]
mod disguise;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use disguise::{CliKind, ImitatedCli, Key, keyboard};
use serde::Deserialize;
use serde_json::json;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Script {
    /// One for each prompt, and the last from then on. Without any, it echoes.
    replies: Vec<Reply>,
    /// So many Enters are lost before one submits.
    lost_enters: u32,
    /// Enter empties the composer, and nothing is recorded.
    swallows_prompts: bool,
    ignores_reset: bool,
    ghost: String,
}

#[derive(Default, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Reply {
    /// A shell command to run in mid-turn.
    run: Option<String>,
    /// It works on until this file is in its folder.
    until: Option<String>,
    /// It shows an approval dialog, and goes on after Enter.
    dialog: bool,
    /// Records for its transcript, in place of an answer.
    records: Vec<serde_json::Value>,
    /// `{ready}` stands for the ready line that the request spells out, `{begin}` and `{end}` for its marker lines.
    say: Option<String>,
    /// The same, for the file that the prompt names for the answer.
    write: Option<String>,
}

fn append(path: &Path, line: &str) -> Result<()> {
    Ok(fs::File::options().create(true).append(true).open(path)?.write_all(format!("{line}\n").as_bytes())?)
}

fn main() -> Result<()> {
    let folder = PathBuf::from(std::env::var_os("FAKE_AGENT").context("FAKE_AGENT is not set")?);
    let mut script: Script = serde_json::from_slice(&fs::read(folder.join("script.json"))?)?;
    let arguments: Vec<_> = std::env::args().collect();
    fs::write(folder.join("arguments"), arguments.join(" "))?;
    let model = if arguments[0].ends_with("codex") { CliKind::Codex } else { CliKind::Claude };
    let (next_key, mut agent) = (keyboard()?, ImitatedCli::new(model)?);
    let (mut taken, mut history) = (0, 0);
    loop {
        agent.draw("Fake agent", &script.ghost)?;
        match next_key() {
            Key::Quit => return Ok(()),
            Key::Lull => {}
            Key::Text(text) => agent.draft.push_str(&text),
            Key::Enter if script.lost_enters > 0 => script.lost_enters -= 1,
            Key::Enter => match std::mem::take(&mut agent.draft).as_str() {
                "" => append(&folder.join("stray"), "Enter")?,
                "/clear" if script.ignores_reset => {}
                "/clear" => (history, ()) = (0, agent.new_conversation()?),
                prompt if script.swallows_prompts => append(&folder.join("swallowed"), prompt)?,
                prompt => {
                    let file = prompt
                        .split(' ')
                        .find(|word| word.ends_with(".md"))
                        .and_then(|file| fs::read_to_string(file).ok());
                    let request = file.unwrap_or_default();
                    agent.accept(prompt)?;
                    append(
                        &folder.join("prompts.jsonl"),
                        &json!({"prompt": prompt, "request": request, "history": history}).to_string(),
                    )?;
                    let echo = Reply { say: Some(format!("heard {prompt}")), ..Reply::default() };
                    let reply = script.replies.get(taken).or(script.replies.last()).cloned().unwrap_or(echo);
                    (taken, history) = (taken + 1, history + 1);
                    play(reply, &format!("{prompt} {request}"), &mut agent, &folder, &next_key)?;
                }
            },
        }
    }
}

fn play(
    reply: Reply,
    request: &str,
    agent: &mut ImitatedCli,
    folder: &Path,
    next_key: &impl Fn() -> Key,
) -> Result<()> {
    agent.draw("Fake agent", "")?;
    if let Some(command) = reply.run {
        // The hook looks in the transcript for a sign that the agent has acted.
        if command.contains("--from-hook") {
            let call = json!({"type": "tool_use", "id": "call", "name": "Bash", "input": {"command": command}});
            agent.record(json!({"type": "assistant", "message": {"content": [call]}}))?;
            // Each CLI's reader passes over the records of the other.
            let call = json!({"type": "function_call", "call_id": "call"});
            let item = json!({"type": "item_completed", "item": {"type": "CommandExecution", "id": "call"}});
            agent.record(json!({"type": "response_item", "payload": call}))?;
            agent.record(json!({"type": "event_msg", "payload": item}))?;
        }
        let output = Command::new("sh").arg("-c").arg(format!("{{ {command}; }} 2>&1; echo \"exit $?\"")).output()?;
        append(&folder.join("output"), &String::from_utf8_lossy(&output.stdout))?;
    }
    if reply.dialog {
        write!(std::io::stdout(), "\x1b[H\x1b[2J\x1b[?25l Proceed?\r\n ❯ 1. Yes\r\n esc to cancel\x1b[2;2H")?;
        std::io::stdout().flush()?;
        agent.set_busy(false)?;
        while next_key() != Key::Enter {}
        append(&folder.join("approved"), "")?;
    }
    while reply.until.as_ref().is_some_and(|name| !folder.join(name).exists()) {
        match next_key() {
            Key::Quit => std::process::exit(0),
            Key::Lull => {}
            key => append(&folder.join("stray"), &format!("{key:?}"))?,
        }
    }
    reply.records.into_iter().try_for_each(|record| agent.record(record))?;
    let ready = request.split('"').find(|words| words.starts_with("ready for cross-review")).unwrap_or_default();
    let word_after = |words| request.split_once(words).and_then(|(_, rest)| rest.split(' ').next()).unwrap_or_default();
    let marker = |word| format!("{word}-{}", word_after("a hyphen and the code "));
    let fill = |text: String| {
        text.replace("{ready}", ready).replace("{begin}", &marker("BEGIN")).replace("{end}", &marker("END"))
    };
    if let Some(text) = reply.write {
        fs::write(word_after("Write all of that to the file "), fill(text))?;
    }
    Ok(match reply.say {
        Some(text) => agent.answer(&fill(text)),
        None => agent.set_busy(false),
    }?)
}
