//! `docs/guide.md` shows what its commands really print. `UPDATE_GUIDE=1` writes that into it.

use std::fs;

use regex::Regex;
use serde_json::json;

use crate::headless::APPROVE;
use crate::stage::{READY, Stage, run};

const GUIDE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/guide.md");
const SETUP: &str = "rm work.txt; echo Statistics. > README; git add .; git commit -qm first
    git init -q --bare -b main ~/origin; git remote add origin ~/origin; git push -qu origin main; git clone -q ~/origin ~/mate
    (cd ~/mate; echo MIT > LICENSE; git add .; git commit -qm licence; git push -q)
    git switch -qc mean; printf 'def mean(xs):\\n    return sum(xs) / len(xs)\\n' > stats.py";

/// The text less what differs from run to run: times, the ids of loops and commits, and the sizes of diffs.
fn steady(text: &str) -> String {
    let varying = Regex::new(r"\d\d:\d\d:\d\d|\d{6}-\d{6}-[a-z]{4}|\b[0-9a-f]{12}\b|\d+ bytes").unwrap();
    varying.replace_all(text, "*").into_owned()
}

#[test]
fn the_guide_shows_real_output() {
    let (stage, guide) = (Stage::new(), fs::read_to_string(GUIDE).unwrap());
    let settings = guide.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    stage.sh(&format!("mkdir -p ~/.config/loop; echo '{settings}' >> ~/.config/loop/config.toml; {SETUP}")).exits(0);
    let finding = r"say 'Verdict: REQUEST_CHANGES\n\n- [P1] [stats.py:2] An empty list divides by zero.'";
    stage.cli(
        "codex",
        &format!("if grep -q 'if xs' '{}/stats.py'; then {APPROVE}; else {finding}; fi", stage.repo.display()),
    );
    let edit = |script: &str| json!({"run": format!("sed '{script}' stats.py > new; mv new stats.py"), "say": READY});
    let replies = [edit("2s/$/ if xs else None/"), edit("1s/$/  # None for an empty list/")];
    let worker = stage.agent("claude", json!({"replies": replies}));

    let (mut shown, mut is_console) = (String::new(), false);
    for line in guide.lines() {
        is_console = line == "```console" || (is_console && line != "```");
        if let Some(command) = line.strip_prefix("$ ").filter(|_| is_console) {
            let script = format!("exec 2>&1; {}", command.replace("%3", &worker.pane));
            let printed = run(stage.command("sh").args(["-c", &script]), "").stdout.replace(&worker.pane, "%3");
            let printed = printed.replace(&stage.repo.display().to_string(), "~/stats");
            shown += &format!("{line}\n{}", printed.replace(&stage.home.display().to_string(), "~"));
        } else if !is_console || line == "```console" {
            shown += &format!("{line}\n");
        }
    }
    if std::env::var_os("UPDATE_GUIDE").is_some() {
        fs::write(GUIDE, &shown).unwrap();
    } else {
        assert_eq!(steady(&shown), steady(&guide), "run this test with UPDATE_GUIDE=1, and read the diff");
    }
    stage.sh("git -C ~/origin show main:stats.py").exits(0).mentions("None for an empty list");
}
