//! A mock of GitHub for the real `gh`, written from GitHub's API reference: one repository with one pull request.
//!
//! `gh` speaks plain HTTP to the host `github.localhost`, and the mock is its proxy, so no request leaves loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::stage::{Ran, Stage, run};

pub const URL: &str = "http://github.localhost/acme/demo/pull/7";
pub const LOGIN: &str = "github-actions[bot]";
const API: &str = "http://api.github.localhost";
const TOKEN: &str = "dummy";

pub struct GitHub {
    proxy: String,
    server: Arc<Mutex<Server>>,
}

/// Pull request 7 would merge `work` into `main`.
#[derive(Default)]
pub struct Server {
    bare: PathBuf,
    pub closed: bool,
    pub merged: bool,
    pub comments: Vec<Value>,
    pub inline: Vec<Value>,
    pub threads: Vec<Value>,
    pub reviews: Vec<Value>,
    pub statuses: Vec<Value>,
    /// Each request that may change something.
    pub writes: Vec<String>,
    pub fault: Option<Fault>,
}

/// Fails the next write whose path holds these words.
#[derive(Clone, Copy)]
pub enum Fault {
    Refuse(&'static str, u16),
    /// The write takes effect, and its answer is lost.
    LoseAnswer(&'static str),
}

impl GitHub {
    /// Makes the mock the stage's `origin`, with the present commit as `main`, and starts the branch `work`.
    pub fn serve(stage: &Stage) -> Self {
        stage
            .sh("git init -q --bare ~/github.git
                 git remote add origin http://github.localhost/acme/demo.git
                 git config remote.origin.pushurl ~/github.git
                 git push -q origin main
                 git switch -qc work")
            .exits(0);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = format!("http://{}", listener.local_addr().unwrap());
        let server = Arc::new(Mutex::new(Server { bare: stage.home.join("github.git"), ..Server::default() }));
        let shared = server.clone();
        std::thread::spawn(move || listener.incoming().for_each(|it| shared.lock().unwrap().serve(&it.unwrap())));
        Self { proxy, server }
    }

    pub fn state(&self) -> MutexGuard<'_, Server> {
        self.server.lock().unwrap()
    }

    /// Runs `loop` with a `gh` that is logged in to the mock.
    pub fn run(&self, stage: &Stage, line: &str) -> Ran {
        run(self.command(stage).args(shlex::split(line).unwrap()), "")
    }

    pub fn command(&self, stage: &Stage) -> Command {
        let mut command = stage.command("loop");
        command.envs([("GH_HOST", "github.localhost"), ("GH_TOKEN", TOKEN)]);
        command.envs(["http_proxy", "https_proxy"].map(|name| (name, &self.proxy)));
        command
    }
}

pub fn comment(id: usize, login: &str, body: &str) -> Value {
    json!({"id": id, "user": {"login": login}, "body": body, "html_url": format!("{URL}#issuecomment-{id}")})
}

fn error(status: u16, message: &str) -> (u16, Value) {
    (status, json!({"message": message}))
}

fn is_too_long(text: &Value, limit: usize) -> bool {
    text.as_str().is_none_or(|text| text.is_empty() || text.chars().count() > limit)
}

impl Server {
    /// Begins a thread on line 20 of `work.txt`, unless `fields` say otherwise. Gives the id of its first comment.
    pub fn begin_thread(&mut self, login: &str, body: &str, fields: &Value) -> usize {
        let id = self.add_inline(login, body, None);
        let mut thread = json!({
            "isResolved": false, "isOutdated": false, "path": "work.txt", "startLine": null, "line": 20,
            "originalLine": 20, "diffSide": "RIGHT", "comments": {"nodes": [{"id": format!("PRRC_{id}")}]},
        });
        thread.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap_or_default());
        self.threads.push(thread);
        id
    }

    /// An empty login is a deleted account's.
    pub fn add_inline(&mut self, login: &str, body: &str, thread: Option<usize>) -> usize {
        let (id, user) = (self.inline.len() + 1, (!login.is_empty()).then(|| json!({"login": login})));
        self.inline.push(
            json!({"id": id, "node_id": format!("PRRC_{id}"), "user": user, "body": body, "in_reply_to_id": thread}),
        );
        id
    }

    fn serve(&mut self, mut stream: &TcpStream) {
        let mut reader = BufReader::new(stream);
        let head: Vec<_> = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let header = |name| head.iter().filter_map(|line| line.split_once(": ")).find(|it| it.0 == name).map(|it| it.1);
        let mut body = Vec::new();
        if header("Transfer-Encoding").is_some() {
            while {
                let size = reader.by_ref().lines().map(Result::unwrap).find(|line| !line.is_empty()).unwrap();
                reader.by_ref().take(u64::from_str_radix(&size, 16).unwrap()).read_to_end(&mut body).unwrap() > 0
            } {}
            reader.read_line(&mut String::new()).unwrap();
        } else {
            let length = header("Content-Length").map_or(0, |length| length.parse().unwrap());
            reader.take(length).read_to_end(&mut body).unwrap();
        }
        let [method, url, _] = head[0].split(' ').collect::<Vec<_>>()[..] else { panic!("{head:?}") };
        let (url, query) = url.split_once('?').unwrap_or((url, ""));
        let (status, mut answer) = match url.strip_prefix(API) {
            Some(_) if header("Authorization") != Some(&format!("token {TOKEN}")) => error(401, "Bad credentials"),
            Some(path) => self.answer(method, path, serde_json::from_slice(&body).unwrap_or_default()),
            None => error(404, "Not Found"),
        };
        let mut link = String::new();
        if let Value::Array(items) = &mut answer {
            let number = |name| query.split('&').find_map(|it| it.strip_prefix(name)?.parse::<usize>().ok());
            let (size, page) = (number("per_page=").unwrap_or(30).min(100), number("page=").unwrap_or(1));
            if items.len() > page * size {
                link = format!("Link: <{url}?per_page={size}&page={}>; rel=\"next\"\r\n", page + 1);
            }
            *items = items.drain(..).skip((page - 1) * size).take(size).collect();
        }
        let answer = answer.to_string();
        let headers = format!("Content-Type: application/json\r\nContent-Length: {}\r\n{link}", answer.len());
        let _ = write!(stream, "HTTP/1.1 {status} Mock\r\nConnection: close\r\n{headers}\r\n{answer}");
    }

    fn answer(&mut self, method: &str, path: &str, body: Value) -> (u16, Value) {
        if path == "/graphql" {
            assert!(!body["query"].as_str().unwrap().contains("mutation"), "{body}");
            return (200, self.query(&body));
        }
        let Some(path) = path.strip_prefix("/repos/acme/demo/") else { return error(404, "Not Found") };
        if method == "GET" {
            return self.read(path).map_or_else(|| error(404, "Not Found"), |found| (200, found));
        }
        self.writes.push(format!("{method} {path}"));
        let is_hit = |(Fault::Refuse(words, _) | Fault::LoseAnswer(words)): &mut Fault| path.contains(*words);
        match self.fault.take_if(is_hit) {
            Some(Fault::Refuse(_, status)) => error(status, "Refused"),
            Some(Fault::LoseAnswer(_)) => (502, self.write(method, path, body).1),
            None => self.write(method, path, body),
        }
    }

    fn query(&self, body: &Value) -> Value {
        let pull_request = json!({
            "id": "PR_7", "number": 7, "url": URL, "state": if self.merged { "MERGED" } else if self.closed { "CLOSED" } else { "OPEN" },
            "title": "Spell out twenty", "baseRefName": "main", "headRefName": "work", "headRefOid": self.head(),
            "isCrossRepository": false, "headRepositoryOwner": {"login": "acme"},
        });
        let (query, variables) = (body["query"].as_str().unwrap(), &body["variables"]);
        if query.contains("viewer") {
            json!({"data": {"viewer": {"login": LOGIN}}})
        } else if query.contains("reviewThreads(first: 100, after: $after)") && variables["number"] == 7 {
            let start = variables["after"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
            let end = self.threads.len().min(start + 100);
            let info = json!({"hasNextPage": end < self.threads.len(), "endCursor": end.to_string()});
            let page = json!({"pageInfo": info, "nodes": self.threads[start..end]});
            json!({"data": {"repository": {"pullRequest": {"reviewThreads": page}}}})
        } else if query.contains("pullRequests(") {
            let nodes = Vec::from_iter((variables["headRefName"] == "work").then_some(pull_request));
            json!({"data": {"repository": {"pullRequests": {"nodes": nodes}, "defaultBranchRef": {"name": "main"}}}})
        } else if variables["pr_number"] == 7 {
            json!({"data": {"repository": {"pullRequest": pull_request}}})
        } else {
            json!({"errors": [{"type": "NOT_FOUND", "message": "Could not resolve to a PullRequest."}]})
        }
    }

    fn read(&self, path: &str) -> Option<Value> {
        Some(match path.split('/').collect::<Vec<_>>()[..] {
            ["issues", "7", "comments"] => json!(self.comments),
            ["pulls", "7", "comments"] => json!(self.inline),
            ["pulls", "7", "files"] => {
                let paths = self.git(&["diff", "--name-only", "main...work"]);
                paths.lines().map(|path| json!({"filename": path, "patch": self.patch(path)})).collect()
            }
            ["collaborators", "owner", "permission"] => json!({"permission": "admin"}),
            ["collaborators", "mate", "permission"] => json!({"permission": "write"}),
            ["collaborators", "stranger", "permission"] => json!({"permission": "read"}),
            ["git", "commits", id] => json!({"sha": id, "tree": {"sha": self.git(&["show", "-s", "--format=%T", id])}}),
            _ => return None,
        })
    }

    fn write(&mut self, method: &str, path: &str, mut body: Value) -> (u16, Value) {
        match (method, &path.split('/').collect::<Vec<_>>()[..]) {
            (_, ["issues" | "pulls", ..]) if is_too_long(&body["body"], 65_536) => error(422, "Validation Failed"),
            ("POST", ["issues", "7", "comments"]) => {
                self.comments.push(comment(self.comments.len() + 1, LOGIN, body["body"].as_str().unwrap()));
                (201, json!(self.comments.last()))
            }
            ("PATCH", ["issues", "comments", id]) => {
                let comment = &mut self.comments[id.parse::<usize>().unwrap() - 1];
                comment["body"] = body["body"].take();
                (200, comment.clone())
            }
            ("POST", ["pulls", "7", "comments", id, "replies"]) => {
                let id: usize = id.parse().unwrap();
                if !self.inline.iter().any(|it| it["id"] == id && it["in_reply_to_id"].is_null()) {
                    return error(404, "Not Found");
                }
                self.add_inline(LOGIN, body["body"].as_str().unwrap(), Some(id));
                (201, json!(self.inline.last()))
            }
            ("POST", ["pulls", "7", "reviews"]) => {
                let comments = body["comments"].as_array().unwrap();
                if body["commit_id"] != self.head() || !comments.iter().all(|comment| self.fits_diff(comment)) {
                    return error(422, "Unprocessable Entity");
                }
                for mut comment in comments.clone() {
                    (comment["id"], comment["user"]) = (json!(self.inline.len() + 1), json!({"login": LOGIN}));
                    self.inline.push(comment);
                }
                self.reviews.push(body);
                (200, json!({"id": self.reviews.len()}))
            }
            ("POST", ["statuses", _]) if is_too_long(&body["description"], 140) => error(422, "Validation Failed"),
            ("POST", ["statuses", commit]) => {
                body["sha"] = json!(commit);
                self.statuses.push(body.clone());
                (201, body)
            }
            _ => error(404, "Not Found"),
        }
    }

    /// Its lines must be in one hunk, and a range must have more than one.
    fn fits_diff(&self, comment: &Value) -> bool {
        let (start, line) = (comment["start_line"].as_u64(), comment["line"].as_u64().unwrap());
        let patch = format!("\n{}", self.patch(comment["path"].as_str().unwrap()));
        let holds = |hunk: &str| {
            let first: u64 = hunk.split_once('+').unwrap().1.split([',', ' ']).next().unwrap().parse().unwrap();
            let lines = first..first + hunk.lines().skip(1).filter(|line| line.starts_with([' ', '+'])).count() as u64;
            lines.contains(&line) && start.is_none_or(|start| start < line && lines.contains(&start))
        };
        !is_too_long(&comment["body"], 65_536) && patch.split("\n@@ ").skip(1).any(holds)
    }

    fn patch(&self, path: &str) -> String {
        let diff = self.git(&["diff", "main...work", "--", path]);
        diff.find("@@").map_or(String::new(), |start| diff[start..].to_owned())
    }

    pub fn head(&self) -> String {
        self.git(&["rev-parse", "work"])
    }

    fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var("PATH").unwrap()).arg("--git-dir").arg(&self.bare);
        String::from_utf8(git.args(arguments).output().unwrap().stdout).unwrap().trim_end().to_owned()
    }
}
