//! What earlier releases have stored.

use std::fs;

use crate::headless::APPROVE;
use crate::stage::Stage;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/state");
/// A loop that ended clean in its second cycle, with every file that version 0.1.0 wrote for it.
const ID: &str = "261231-094457-glzi";

/// The worktree that the fixtures' loops have reviewed.
fn with_reviewed_work() -> Stage {
    let stage = Stage::without_server();
    stage.sh("rm work.txt; echo 'def mean(xs):' > stats.py; git add .; git commit -qm base").exits(0);
    fs::copy(format!("{FIXTURES}/v1/worktree/stats.py"), stage.repo.join("stats.py")).unwrap();
    stage
}

fn with_old_loop() -> Stage {
    let stage = with_reviewed_work();
    let copy = format!("cp -R '{FIXTURES}/v1/worktree/loop' .loop; chmod -R go= .loop; echo '*' > .loop/.gitignore");
    stage.sh(&copy).exits(0);
    let path = stage.repo.join(format!(".loop/{ID}/state.json"));
    let state = fs::read_to_string(&path).unwrap().replace("\"/repo", &format!("\"{}", stage.repo.display()));
    fs::write(path, state).unwrap();
    stage
}

#[test]
fn a_loop_of_version_1_moves_to_the_git_folder_whole_and_its_pass_still_counts() {
    let stage = with_old_loop();
    assert_eq!(stage.status()["status"], "clean");
    assert!(stage.repo.join(".loop").join(ID).is_symlink());
    stage.sh(&format!("diff -r -x state.json -x objects '{FIXTURES}/v1/worktree/loop/{ID}' .loop/{ID}/")).exits(0);

    stage.sh("git clean -fdxq").exits(0);
    stage.run("report --full").exits(0).mentions("MARK-a").mentions("REASON-1");
    assert_eq!(stage.run("stats --json").exits(0).json()["reviewers"][0]["reviews"], 2);
    stage.run("check").exits(0);
    stage.sh("git commit -qam work; echo more >> stats.py").exits(0);
    stage.run("check HEAD").exits(0);
    stage.run("check").exits(1);
}

#[test]
fn a_pass_of_version_1_does_not_count_for_files_that_changed_before_the_upgrade() {
    for change in ["echo more >> stats.py", "echo new > new.py", "chmod +x stats.py"] {
        let stage = with_old_loop();
        stage.sh(change).exits(0);
        stage.run("check").exits(1);
        stage.run("report --full").exits(0).mentions("MARK-a");
    }
}

#[test]
fn stored_waivers_reach_the_next_review() {
    let stage = with_reviewed_work();
    stage.sh(&format!("mkdir .git/loop; cp '{FIXTURES}/v2/waivers.json' .git/loop")).exits(0);
    let waiver = &stage.run("waive --list --json").exits(0).json()[0];
    assert!(waiver["holds"] == true && waiver["reason"] == "For a later change.", "{waiver}");
    stage.cli("codex", APPROVE);
    stage.run("review --reviewer headless:codex").exits(0);
    stage.sh("grep -q 'For a later change.' .loop/*/requests/*").exits(0);
}

#[test]
fn a_loop_of_version_1_is_found_by_its_id_at_the_first_try() {
    let stage = with_old_loop();
    stage
        .sh(&format!("mkdir -p ~/.local/state/loop/loops; ln -s \"$PWD/.loop/{ID}\" ~/.local/state/loop/loops/"))
        .exits(0);
    stage.run("status glzi").exits(0).mentions("clean");
}

/// On `open`, a P0 and a waived nit. On `fixed`, a P1 and then a pass of the uncommitted fix, beside a `.env`.
#[test]
fn the_passes_findings_and_waivers_of_version_2_still_count() {
    let stage = Stage::without_server();
    let root = stage.repo.display();
    let copy = format!(
        "sh '{FIXTURES}/v2/repository/history.sh'; cp -R '{FIXTURES}/v2/repository/loop' .git; chmod -R go= .git/loop
         for state in .git/loop/main/*/state.json; do sed 's#\"/repo#\"{root}#g' $state > ~/new; cp ~/new $state; done"
    );
    stage.sh(&copy).exits(0);
    stage.run("check open").exits(1).mentions("(F1)");
    stage.sh("echo 'sound work' > fixed.txt; echo DB_PASS=made-up > .env; loop check").exits(0);
    stage.sh("git add .; git commit -qm all; loop check").exits(1).mentions(".env");
    stage.sh("git rm -q .env; git commit -qm less; git switch -q main; echo x > mate.txt; git add .; git commit -qm mate").exits(0);
    stage.sh("git rebase -q main fixed; loop prune --older-than 0s; loop check").exits(0);

    let codex = stage.cli("codex", APPROVE);
    stage.sh("git switch -q open; loop review --reviewer headless:codex").exits(1).mentions("It loses data. [F1]");
    assert!(codex.given(1, "stdin").contains("It loses data.") && codex.given(1, "stdin").contains("By design."));
}
