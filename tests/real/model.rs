//! A model that follows a script: a small HTTP server for one CLI.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

use crate::clis::Cli;
use crate::wire::{Item, Reply, Wire};

/// Starts a prompt that a test types itself. It is told from the CLIs' own messages as `loop`'s are, by its mark.
pub const BY_HAND: &str = "[loop by-hand]";

pub enum Step {
    Say(String),
    Read(PathBuf),
    Run(String),
    /// A command for which the CLI asks the user's leave.
    RunOutside(String),
}

/// The turn that a script is asked to go on with.
#[derive(Debug, Clone)]
pub struct Turn {
    /// With whatever the CLI wraps around it.
    pub prompt: String,
    /// How many prompts came before it in the conversation.
    pub history: usize,
    /// What the turn's tool calls have returned so far.
    pub results: Vec<String>,
    /// The whole request, as JSON.
    pub body: String,
}

impl Turn {
    /// `None` if no prompt waits for an answer, as when the CLI asks for a title or a suggestion.
    fn open_in(items: Vec<Item>, request: &Value) -> Option<Self> {
        let (mut turn, mut history) = (None, 0);
        for item in items {
            match item {
                Item::User(prompt) if prompt.contains("[loop ") => {
                    turn = Some(Self { prompt, history, results: Vec::new(), body: request.to_string() });
                    history += 1;
                }
                Item::User(_) => {}
                Item::ToolResult(result) => {
                    if let Some(turn) = &mut turn {
                        turn.results.push(result.clone());
                    }
                }
                Item::Answer => turn = None,
            }
        }
        turn
    }
}

pub struct Model {
    pub port: u16,
    turns: Arc<Mutex<Vec<Turn>>>,
    bodies: Arc<Mutex<String>>,
}

impl Model {
    pub fn serve(cli: Cli, script: impl Fn(&Turn) -> Step + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { port: listener.local_addr().unwrap().port(), turns: Arc::default(), bodies: Arc::default() };
        let (turns, bodies) = (model.turns.clone(), model.bodies.clone());
        let respond = Arc::new(move |path: &str, request: &Value| {
            let wire = Wire::at(path)?;
            bodies.lock().unwrap().push_str(&request.to_string());
            let Some(turn) =
                Turn::open_in(wire.items(request), request).filter(|_| !wire.is_housekeeping(path, request))
            else {
                return Some(wire.respond(path, request, &Reply::housekeeping(request)));
            };
            turns.lock().unwrap().push(turn.clone());
            let reply = match script(&turn) {
                Step::Say(text) => Reply::Text(text),
                step => Reply::call(cli.tool(&step)),
            };
            Some(wire.respond(path, request, &reply))
        });
        thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let respond = respond.clone();
                thread::spawn(move || exchange(&connection, &*respond));
            }
        });
        model
    }

    /// All that the CLI has sent since this was last called, with what it adds by itself.
    pub fn take_bodies(&self) -> String {
        std::mem::take(&mut self.bodies.lock().unwrap())
    }

    /// Each request of each turn.
    pub fn requests(&self) -> Vec<Turn> {
        self.turns.lock().unwrap().clone()
    }

    /// The first request of each turn.
    pub fn prompts(&self) -> Vec<Turn> {
        self.requests().into_iter().filter(|turn| turn.results.is_empty()).collect()
    }
}

/// Serves one request. `respond` gives a content type and a body, or `None` for a path that no model has.
fn exchange(
    mut connection: &TcpStream,
    respond: &impl Fn(&str, &Value) -> Option<(&'static str, String)>,
) -> Option<()> {
    let mut reader = BufReader::new(connection);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = Vec::new();
    reader.take(length.unwrap_or(0)).read_to_end(&mut body).ok()?;
    let path = head.first()?.split(' ').nth(1)?;
    let response = serde_json::from_slice(&body).ok().and_then(|request| respond(path, &request));
    let status = if response.is_some() { "200 OK" } else { "404 Not Found" };
    let (kind, body) = response.unwrap_or(("application/json", "{}".to_owned()));
    let head =
        format!("HTTP/1.1 {status}\r\ncontent-type: {kind}\r\ncontent-length: {}\r\nconnection: close", body.len());
    connection.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).ok()
}
