//! What a real CLI sends its model besides the request.

use std::fs;

use crate::clis::Cli;
use crate::model::{Model, Step};
use crate::reviews::with_request;
use crate::stage::{Stage, succeed};

/// A quoted `@path` attaches nothing, and the rule files that the change adds are no instructions.
pub fn only_the_request(cli: Cli) {
    let stage = Stage::new();
    fs::create_dir(stage.repo.join("api")).unwrap();
    let odd = "a@notes.log é@notes.log @@notes.log \\@notes.log (@notes.log) @\"notes.log\" @!notes.log @x,@notes.log";
    let mentions = format!("# See {odd} @.env and @notes.log and @{}/notes.log too.\n", stage.repo.display());
    for (file, text) in
        [(".gitignore", ".env\n*.log\n"), (".env", "A=ATTACHED"), ("notes.log", "ATTACHED"), ("api/new.py", &mentions)]
    {
        fs::write(stage.repo.join(file), text).unwrap();
    }
    for file in ["AGENTS.md", "CLAUDE.md", "GEMINI.md", "api/AGENTS.md", "api/CLAUDE.md", "api/GEMINI.md"] {
        fs::write(stage.repo.join(file), format!("First line\nOWN-RULE {file}\n")).unwrap();
    }
    let repo = stage.repo.clone();
    let model = Model::serve(cli, move |turn| {
        with_request(&repo, turn, |_, results| match results {
            [] => Step::Read(repo.join("api/new.py")),
            _ => Step::Say("PASS".into()),
        })
    });
    for (seat, flag) in
        [("headless", None), ("new", None), ("headless", Some("--access=full")), ("new", Some("--allow-commands"))]
    {
        succeed(stage.review(cli, seat, &model).args(flag), 0);
        let sent = model.take_bodies();
        assert!(sent.contains("+OWN-RULE") && sent.contains("notes.log too"), "{seat} {flag:?}: the diff is missing");
        assert!(!sent.contains("ATTACHED"), "{seat} {flag:?}: a file was attached");
        assert!(!sent.replace("+OWN-RULE", "").contains("OWN-RULE"), "{seat} {flag:?}: the change's rules were loaded");
    }
}
