//! The webhook, against a server on the loopback address, and the desktop.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::stage::{ISSUES, PASS, Stage, eventually, says, worker};

#[derive(Clone, Copy)]
enum Reply {
    Status(u16),
    Hang,
}

struct Webhook {
    url: String,
    bodies: Arc<Mutex<Vec<Value>>>,
}

impl Webhook {
    /// Gives these replies in turn, and 200 to a few requests too many.
    fn replying(replies: &[Reply]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/hooks/SECRET", listener.local_addr().unwrap());
        let bodies = Arc::new(Mutex::new(Vec::new()));
        let (replies, heard) = ([replies, &[Reply::Status(200); 3]].concat(), bodies.clone());
        std::thread::spawn(move || {
            let mut hanging = Vec::new();
            for (reply, stream) in replies.into_iter().zip(listener.incoming()) {
                let mut stream = BufReader::new(stream.unwrap());
                let lines = stream.by_ref().lines().map(|line| line.unwrap().to_lowercase());
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                assert!(head[0].starts_with("post /hooks/") && head.contains(&"content-type: application/json".into()));
                let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
                let body = serde_json::from_reader(stream.by_ref().take(length.parse().unwrap())).unwrap();
                heard.lock().unwrap().push(body);
                match reply {
                    Reply::Hang => hanging.push(stream),
                    Reply::Status(code) => {
                        let head = format!("HTTP/1.1 {code} X\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
                        stream.get_mut().write_all(head.as_bytes()).unwrap();
                    }
                }
            }
        });
        Self { url, bodies }
    }

    fn bodies(&self) -> Vec<Value> {
        self.bodies.lock().unwrap().clone()
    }
}

/// Runs a loop of one cycle until its router has sent all that it will, and returns its logs.
fn run_loop(stage: &Stage, review: &str, flags: &str) -> String {
    let (worker, reviewer) = (stage.agent("claude", worker()), stage.agent("codex", says(&[review])));
    let started = stage.start(&worker, &reviewer, &format!("--max-cycles 1 {flags}"));
    eventually("the router to finish", || stage.status()["router"] == "finished");
    let folder = Path::new(started["artifacts"].as_str().unwrap());
    ["events.jsonl", "router.log", "cross-review-loop.md"]
        .map(|it| fs::read_to_string(folder.join(it)).unwrap())
        .concat()
}

#[test]
fn a_webhook_gets_one_body_that_chat_services_accept() {
    let (stage, webhook) = (Stage::new(), Webhook::replying(&[Reply::Status(204)]));
    let logs = run_loop(&stage, ISSUES, &format!("--notify-webhook {}", webhook.url));
    let [body] = &webhook.bodies()[..] else { panic!("{:?}", webhook.bodies()) };
    crate::schemas::assert_fits("notification", body);
    assert_eq!(json!([body["event"], body["cycle"], body["blockingFindingsOpen"]]), json!(["escalated", 1, 1]));
    for key in ["text", "content"] {
        let words = body[key].as_str().unwrap();
        assert!(words.starts_with("my répo: loop has escalated.") && words.contains("loop extend"), "{words}");
    }
    assert!(!logs.contains("notification failed"), "{logs}");
}

#[test]
fn a_webhook_that_hangs_and_then_fails_is_tried_until_it_works() {
    let (stage, webhook) = (Stage::new(), Webhook::replying(&[Reply::Hang, Reply::Status(503)]));
    let logs = run_loop(&stage, PASS, &format!("--notify-webhook {}", webhook.url));
    assert_eq!(webhook.bodies().iter().map(|body| &body["event"]).collect::<Vec<_>>(), ["clean"; 3]);
    assert!(webhook.bodies()[2]["text"].as_str().unwrap().contains("loop report"));
    assert!(!logs.contains("notification failed"), "{logs}");
    assert_eq!(stage.notices(1), ["clean"]);
}

#[test]
fn a_webhook_that_keeps_failing_is_logged_without_its_address_and_changes_no_outcome() {
    for (code, attempts) in [(500, 3), (404, 1)] {
        let (stage, webhook) = (Stage::new(), Webhook::replying(&[Reply::Status(code); 3]));
        let logs = run_loop(&stage, PASS, &format!("--notify-webhook {}", webhook.url));
        assert_eq!(webhook.bodies().len(), attempts);
        assert!(logs.contains(&format!("--notify-webhook: the server answered {code}")), "{logs}");
        assert!(!logs.contains("SECRET") && !stage.run("report --json").stdout.contains("SECRET"));
        stage.ends(0);
    }
}

#[test]
fn an_address_that_cannot_work_is_refused_at_the_start() {
    let stage = Stage::new();
    let worker = stage.agent("claude", worker());
    let refused = stage.run(&format!("start --worker {} --notify-webhook hooks/SECRET", worker.pane)).exits(2);
    assert!(!refused.mentions("https://").stderr.contains("SECRET") && worker.prompts().is_empty());
}

/// Attaches a terminal, runs a loop on a machine that has a desktop, and returns what each of the two was told.
fn desktop_and_terminal(attach_with: &str, config: &str) -> (String, String) {
    let stage = Stage::new();
    let (desktop, terminal) = (stage.home.join("desktop"), stage.home.join("terminal"));
    for program in ["notify-send", "osascript"].map(|name| stage.home.join("bin").join(name)) {
        fs::write(&program, format!("#!/bin/sh\necho \"$@\" >> {}\n", desktop.display())).unwrap();
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    }
    fs::create_dir_all(stage.home.join(".config/loop")).unwrap();
    fs::write(stage.home.join(".config/loop/config.toml"), config).unwrap();
    let attach = format!("TMUX= {attach_with} tmux -u attach -t 0");
    let pane = stage.tmux(&["new-session", "-dP", "-x", "200", "-F", "#{pane_id}", &attach]);
    stage.tmux(&["pipe-pane", "-t", &pane, &format!("cat > {}", terminal.display())]);
    eventually("the client", || !stage.tmux(&["list-clients"]).is_empty());
    let (worker, reviewer) = (stage.agent("claude", worker()), stage.agent("codex", says(&[PASS])));
    let start = ["start", "--worker", &worker.pane, "--reviewer", &reviewer.pane];
    crate::stage::run(stage.command("loop").args(start).env("DISPLAY", ":loop-test"), "").exits(0);
    eventually("the router to finish", || stage.status()["router"] == "finished");
    // What the terminal is sent last shows that all before it has been recorded.
    stage.tmux(&["detach-client", "-s", "0", "-E", "echo goodbye; exec cat"]);
    let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    eventually("the recording", || read(&terminal).contains("goodbye"));
    (read(&desktop), read(&terminal))
}

#[test]
fn the_desktop_is_told_once() {
    let (desktop, terminal) = desktop_and_terminal("", "");
    assert_eq!(desktop.matches("my répo: loop is clean").count(), 1, "{desktop}");
    assert_eq!(terminal.contains("\x1b]9;"), cfg!(target_os = "macos"));
}

#[test]
fn over_ssh_the_terminal_is_told() {
    let (_, terminal) = desktop_and_terminal("SSH_CONNECTION=remote", "");
    assert_eq!(terminal.matches("\x1b]9; my répo: loop is clean: Every required reviewer").count(), 1, "{terminal:?}");
}

#[test]
fn the_desktop_can_be_turned_off() {
    let (desktop, terminal) = desktop_and_terminal("SSH_CONNECTION=remote", "notify_desktop = false");
    assert!(desktop.is_empty() && !terminal.contains("\x1b]9;"));
}
