//! A branch has one continuing review: passes that add up, and findings that follow the work.

use std::process::Stdio;

use serde_json::json;

use crate::headless::{APPROVE, Cli, OBJECT};
use crate::stage::{READY, Ran, Stage, worker};

/// `origin` has `main`, and so has a teammate's clone. The branch `work` has one commit, which changes `work.txt`.
pub fn on_branch(stage: Stage) -> Stage {
    let script = "seq -f 'line %g' 40 > work.txt; git add .; git commit -qm first; git init -q --bare -b main ~/origin
        git remote add origin ~/origin; git push -qu origin main; git clone -q ~/origin ~/mate
        git switch -qc work; seq -f 'OLD %g' 9 >> work.txt; git commit -qam work";
    stage.sh(script).exits(0);
    stage
}

pub fn branch() -> Stage {
    on_branch(Stage::without_server())
}

impl Stage {
    /// One `loop review` by a Codex that runs the script.
    pub fn reviewed(&self, script: &str, flags: &str) -> Ran {
        self.cli("codex", script);
        self.run(&format!("review --reviewer headless:codex {flags}"))
    }

    pub fn last_request(&self) -> String {
        let codex = Cli::of(self, "codex");
        codex.given(codex.calls(), "stdin")
    }

    pub fn mate_lands(&self, script: &str) {
        self.sh(&format!("cd ~/mate; git pull -q; {script}; git add .; git commit -qm mate; git push -q")).exits(0);
        self.sh("git fetch -q").exits(0);
    }

    #[track_caller]
    pub fn stands(&self, target: &str, result: &str) {
        let check = self.run(&format!("check --json {target}")).json();
        assert_eq!(check["result"], result, "{check}");
    }
}

#[test]
fn a_pass_outlives_all_that_needs_no_edit() {
    let stage = branch();
    stage.reviewed(APPROVE, "").exits(0);
    for (mate, script) in [
        ("echo a > a.txt", "git commit -q --amend -m reworded"),
        ("(echo top; cat work.txt) > new; mv new work.txt", "git rebase -q origin/main"),
        ("git mv work.txt moved.txt", "git merge -q --no-edit origin/main"),
        ("echo b > b.txt", "git reset -q --soft $(git merge-base HEAD origin/main); git commit -qm squashed"),
        ("echo c > c.txt", "git branch -m renamed; git reflog expire --expire=now --all; git gc -q --prune=now"),
    ] {
        stage.mate_lands(mate);
        stage.sh(script).exits(0);
        stage.stands("", "clean");
    }
    stage.sh("git reset -q --soft origin/main; git commit -qm 'undoes the trunk'").exits(0);
    stage.run("check").exits(1).mentions("c.txt");
}

#[test]
fn a_conflict_a_part_of_a_pass_and_a_pass_that_has_landed_are_reviewed() {
    let conflict = branch();
    conflict.reviewed(APPROVE, "").exits(0);
    conflict.mate_lands("echo MATE >> work.txt");
    conflict.sh("echo 'work.txt merge=union' > .git/info/attributes; git rebase -q origin/main").exits(0);
    conflict.stands("", "stale");

    let part = branch();
    part.sh("echo needed > other.txt").exits(0);
    part.reviewed(APPROVE, "").exits(0);
    part.stands("HEAD", "uncommitted");
    part.sh("rm other.txt; loop check").exits(1).mentions("other.txt");

    let landed = branch();
    landed.reviewed(APPROVE, "").exits(0);
    landed.mate_lands("seq -f 'OLD %g' 9 >> work.txt; git commit -qam squashed; git checkout HEAD~1 work.txt");
    landed.sh("git switch -qc again --no-track origin/main; git checkout work work.txt; loop check").exits(1);
}

#[test]
fn the_same_reviewer_gets_only_the_remainder() {
    for (flags, is_whole) in [("", false), ("--full", true), ("--reviewer headless:codex:other", true)] {
        let stage = branch();
        stage.reviewed(APPROVE, "").exits(0);
        stage.sh("echo LATER > later.txt; git add .; git commit -qm later; loop check").exits(1).mentions("later.txt");
        stage.sh("rm -r ~/calls").exits(0);
        let seat = if flags.contains("--reviewer") { "" } else { "--reviewer headless:codex" };
        stage.sh("touch ~/bin/codex.mute").exits(0);
        stage.run(&format!("review {seat} {flags}")).exits(0);
        let request = stage.last_request();
        assert!(request.contains("+LATER") && request.contains("+OLD 1") == is_whole, "{flags}: {request}");
        stage.stands("", "clean");
    }
}

#[test]
fn passes_of_paths_and_of_what_is_staged_cover_just_that_and_add_up() {
    let stage = branch();
    stage.sh("mkdir api; echo API > api/a.txt; echo STAGED > staged.txt; git add staged.txt").exits(0);
    stage.reviewed(APPROVE, "-- nowhere").exits(2).mentions("no change");
    for (flags, line, is_last) in
        [("-- api", "+API", false), ("--staged", "+STAGED", false), ("-- work.txt", "+OLD 1", true)]
    {
        stage.reviewed(APPROVE, flags).exits(0);
        let shown = ["+API", "+STAGED", "+OLD 1"].into_iter().filter(|it| stage.last_request().contains(it));
        assert_eq!(shown.collect::<Vec<_>>(), [line]);
        stage.run("check").exits(i32::from(!is_last));
    }
}

#[test]
fn an_upper_branch_is_reviewed_from_the_lower_and_stays_clean_when_that_is_squashed() {
    for start in ["--track work", "--no-track"] {
        let stage = branch();
        stage.reviewed(APPROVE, "").exits(0);
        stage
            .sh(&format!("git switch -qc top {start}; sed -i.bak 's/OLD/TOP/' work.txt; rm *.bak; git commit -qam top"))
            .exits(0);
        stage.reviewed(APPROVE, "--full").exits(0).mentions("(work)");
        stage.sh("git branch --unset-upstream || true; loop check").exits(0);
        stage.mate_lands("seq -f 'OLD %g' 9 >> work.txt; echo x > mate.txt");
        stage
            .sh("git rebase -q --onto origin/main work top; git branch -qD work; git reflog expire --expire=now --all")
            .exits(0);
        stage.sh("git gc -q --prune=now; loop check").exits(0);
    }
}

#[test]
fn a_branch_is_not_its_own_destination() {
    let stage = branch();
    for push in ["git push -qu origin work", "git push -qu origin work:other-name"] {
        stage.sh(push).exits(0);
        stage.stands("", "unreviewed");
    }
    let alone = Stage::without_server().with_change();
    alone.sh("git add .; git commit -qm unseen").exits(0);
    alone.stands("", "unreviewed");
    alone.sh("echo one > one.txt").exits(0);
    alone.reviewed(APPROVE, "").exits(0);
    alone.sh("git add .; git commit -qm one; loop check; echo two > two.txt; git add .; git commit -qm two").exits(0);
    alone.sh("loop prune --older-than 0s; loop check").exits(1).mentions("two.txt");
    alone.reviewed(APPROVE, "").exits(0);
    alone.stands("", "clean");
}

#[test]
fn a_named_base_that_is_behind_is_said_and_a_shallow_clone_is_refused() {
    let stage = branch();
    stage.mate_lands("echo x > mate.txt");
    stage
        .sh("git push -q origin work; git clone -q --depth 1 --no-single-branch -b work file://$HOME/origin ~/ci")
        .exits(0);
    stage.sh("git rebase -q origin/main").exits(0);
    stage.reviewed(APPROVE, "--base main").exits(0).mentions("main is behind origin/main");
    stage.sh("cd ~/ci; loop review --reviewer headless:codex").exits(2).mentions("fetch-depth");
}

#[test]
fn a_finding_follows_its_work_under_its_id_and_no_luckier_review_closes_it() {
    let stage = branch();
    stage.reviewed(OBJECT, "").exits(1).mentions("[F1]").mentions("loop start");
    stage.mate_lands("echo x > mate.txt");
    for script in [
        "git commit -q --amend -m reworded",
        "git rebase -q origin/main",
        "git branch -m renamed; loop prune --older-than 0s --include-checked",
        "git switch -qc picked --no-track origin/main; git cherry-pick -n renamed; git commit -qm picked",
        "git switch -q --detach",
    ] {
        stage.sh(script).exits(0);
        stage.stands("", "rejected");
        stage.reviewed(APPROVE, "").exits(1).mentions("It is wrong. [F1]");
        assert!(stage.last_request().contains("**F1**"), "{script}");
    }
    stage.sh("git worktree add -q ~/side renamed; cd ~/side; loop check").exits(1).mentions("(F1)");
}

#[test]
fn a_fix_closes_a_finding_until_it_is_undone_and_the_report_tells_both_reviews() {
    let stage = branch();
    stage.reviewed(APPROVE, "").exits(0);
    stage.reviewed(OBJECT, "").exits(1);
    stage.sh("echo other > other.txt").exits(0);
    stage.reviewed(APPROVE, "-- other.txt").exits(0).mentions("outside this review: F1");
    stage.stands("", "rejected");
    stage.sh("rm other.txt; echo fix >> work.txt; git commit -qam fix").exits(0);
    stage.reviewed(APPROVE, "").exits(0);
    stage.sh("echo more >> work.txt; git commit -qam more").exits(0);
    stage.reviewed(r"say 'Verdict: REQUEST CHANGES\n\n- [P2] [work.txt:2] Another.'", "").exits(1).mentions("[F2]");
    stage.run("report").mentions("Other reviews of this branch").mentions("closed: `It is wrong.`");
    stage.sh("git reset -q --hard HEAD~2; loop check").exits(1).mentions("F1");
}

#[test]
fn a_fix_on_an_upper_branch_does_not_close_the_finding_of_the_lower() {
    let stage = branch();
    stage.reviewed(OBJECT, "").exits(1);
    stage.sh("git switch -qc top --no-track; echo fix >> work.txt; git commit -qam fix").exits(0);
    stage.reviewed(APPROVE, "").exits(0);
    stage.sh("git switch -q work; echo other > other.txt; git add .; git commit -qm other").exits(0);
    stage.sh("loop prune --older-than 0s; loop check top").exits(0);
    stage.stands("", "rejected");
}

#[test]
fn the_findings_of_abandoned_work_lie_dormant_and_return_with_it() {
    let stage = branch();
    stage.reviewed(OBJECT, "").exits(1);
    stage.sh("git tag kept; git reset -q --hard origin/main; echo other > other.txt").exits(0);
    stage.reviewed(APPROVE, "").exits(0);
    stage.sh("rm other.txt; git switch -qc rival --no-track; echo rival >> work.txt").exits(0);
    stage.reviewed(APPROVE, "").exits(0);
    stage.sh("loop prune --older-than 0s; git checkout -q .; git switch -q work; git reset -q --hard kept").exits(0);
    stage.stands("", "rejected");
}

#[test]
fn of_two_reviews_at_once_the_one_that_raises_a_finding_again_wins() {
    let stage = branch();
    stage.reviewed(OBJECT, "").exits(1);
    stage.sh("echo no fix >> work.txt; git commit -qam more").exits(0);
    let slow = stage.cli("claude", &format!("linger; {APPROVE}"));
    let mut lucky = stage
        .command("loop")
        .args(["review", "work", "--reviewer", "headless:claude"])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    slow.processes(1);
    stage.reviewed(OBJECT, "").exits(1);
    stage.sh("touch ~/go").exits(0);
    lucky.wait().unwrap();
    stage.stands("", "rejected");
}

#[test]
fn a_loop_on_open_findings_begins_with_the_fixes() {
    let stage = on_branch(Stage::new());
    let worker = stage.agent("claude", json!({"replies": [{"run": "echo fix >> work.txt", "say": READY}]}));
    stage.reviewed(OBJECT, "").exits(1);
    let codex = stage.cli("codex", APPROVE);
    stage.run(&format!("start --wait --worker {} --reviewer headless:codex", worker.pane)).exits(0);
    assert!(worker.request(0).contains("It is wrong.") && codex.calls() == 2 && stage.last_request().contains("+fix"));
}

#[test]
fn a_worker_that_rebases_is_not_judged_on_the_trunks_commits() {
    let stage = on_branch(Stage::new());
    stage.mate_lands("echo TEAMMATE > mate.txt");
    let base = stage.sh("git rev-parse --short=12 main").stdout;
    let rebases = "echo fix >> work.txt; git commit -qam fix; git rebase -q origin/main";
    let replies = [json!({"say": READY}), json!({"run": rebases, "say": format!("## Base\n\n{base}\n{READY}")})];
    let worker = stage.agent("claude", json!({"replies": replies}));
    stage.cli("codex", &format!("if [ $call = 1 ]; then {OBJECT}; else {APPROVE}; fi"));
    stage.run(&format!("start --wait --worker {} --reviewer headless:codex", worker.pane)).exits(0);
    assert!(stage.last_request().contains("+fix") && !stage.last_request().contains("TEAMMATE"));
    stage.stands("", "clean");
}

#[test]
fn an_agents_looser_flag_ends_its_loop_and_leaves_the_branch_as_it_was() {
    let lax = "echo 'fingerprint_exclude = [\"*\"]' > .loop.toml; git add .; git commit -qm lax; echo x > x.txt;";
    for (before, flags, answer, result) in [
        ("", "--block-on P0", OBJECT, "rejected"),
        ("", "--reviewer headless:codex:small", APPROVE, "unreviewed"),
        (lax, "--base HEAD", APPROVE, "partial"),
    ] {
        let stage = on_branch(Stage::new());
        stage
            .sh("mkdir -p ~/.config/loop; echo 'reviewers = [\"headless:codex\"]' > ~/.config/loop/config.toml")
            .exits(0);
        let command = format!("{before} loop review {flags} > ~/said 2>&1; echo $? > ~/code");
        let agent = stage.agent("claude", json!({"replies": [{"run": command, "say": "Done."}]}));
        stage.cli("codex", answer);
        stage.sh("touch ~/bin/codex.mute").exits(0);
        stage.run(&format!("send {} go --wait", agent.pane)).exits(0);
        assert_eq!(stage.sh("cat ~/code").stdout, "0\n", "{}", stage.sh("cat ~/said").stdout);
        stage.stands("", result);
    }
    let stage = branch();
    stage.reviewed(OBJECT, "--block-on P0").exits(0);
    stage.stands("", "clean");
}

#[test]
fn commands_without_an_id_mean_the_branch() {
    let stage = on_branch(Stage::new());
    let id = stage.reviewed(OBJECT, "--json").exits(1).json()["id"].clone();
    stage.sh("git switch -qc other --no-track main; echo x > x.txt; git add .; git commit -qm x").exits(0);
    stage.run("status").exits(2).mentions("no loop has run on the branch other");
    stage.run(&format!(
        "start --wait --worker {} --reviewer headless:codex --max-cycles 1",
        stage.agent("claude", worker()).pane
    ));
    stage.sh("git switch -q work").exits(0);
    assert_eq!(stage.status()["id"], id);
    stage.run("accept --reason Fine").exits(0);
    stage.stands("", "clean");
    stage.stands("other", "rejected");
}

#[test]
fn a_state_that_cannot_be_read_makes_its_own_branch_not_clean() {
    let stage = branch();
    stage.reviewed(APPROVE, "").exits(0);
    let id = stage.reviewed(OBJECT, "--json").json()["id"].as_str().unwrap().to_owned();
    stage.sh("git switch -qc other --no-track main; echo x > x.txt").exits(0);
    stage.reviewed(APPROVE, "").exits(0);
    stage.sh(&format!("echo '{{' > .loop/{id}/state.json; loop check")).exits(0);
    stage.run("check work").exits(1).mentions("away and review again");
    stage.sh(&format!("rm -r .git/loop/main/{id}; loop check work")).exits(0);
}

#[test]
fn a_review_that_is_not_tied_to_the_files_gives_no_finding_and_no_pass() {
    let stage = branch();
    stage.reviewed(OBJECT, "--no-fingerprint").exits(1);
    stage.stands("", "unreviewed");
    stage.reviewed(APPROVE, "--no-fingerprint").exits(0);
    stage.stands("", "untied");
}

#[test]
fn an_old_git_is_named_and_one_without_merge_tree_replays_too() {
    let stage = branch();
    stage.reviewed(APPROVE, "").exits(0);
    stage.mate_lands("git mv work.txt moved.txt; echo x > mate.txt");
    stage.sh("git rebase -q origin/main").exits(0);
    let git = which::which("git").unwrap().display().to_string();
    let poses_as = |version: &str| {
        let script = format!("#!/bin/sh\n[ $1 = version ] && echo git version {version}.1 || exec {git} \"$@\"");
        stage.sh(&format!("cat > ~/bin/git <<'EOF'\n{script}\nEOF\nchmod +x ~/bin/git; loop check"))
    };
    poses_as("2.34").exits(0);
    poses_as("2.30").exits(2).mentions("needs 2.34");
}

#[test]
fn a_finding_returns_with_its_lines_after_other_work_on_the_file_has_closed_it() {
    let stage = branch();
    stage.reviewed(OBJECT, "").exits(1);
    stage.sh("git tag kept; git reset -q --hard origin/main; sed '1s/$/ other/' work.txt > new; mv new work.txt; git commit -qam other").exits(0);
    stage.reviewed(APPROVE, "").exits(0);
    stage.sh("git cherry-pick kept").exits(0);
    stage.stands("", "rejected");
}

#[test]
fn with_no_remote_a_merge_into_the_trunk_keeps_its_findings() {
    let stage = Stage::without_server();
    stage
        .sh("git add .; git commit -qm first; git switch -qc topic; echo faulty >> work.txt; git commit -qam topic")
        .exits(0);
    stage.reviewed(OBJECT, "").exits(1);
    stage.sh("git switch -q main; git merge -q topic").exits(0);
    stage.stands("", "rejected");
    stage.sh("echo more > more.txt").exits(0);
    stage.reviewed(APPROVE, "").exits(0);
    assert!(stage.last_request().contains("+faulty") && stage.last_request().contains("It is wrong."));
}

#[test]
fn the_first_commit_can_be_reviewed_as_the_refusal_says() {
    let stage = Stage::without_server();
    stage.sh("git add .; git commit -qm first").exits(0);
    let refusal = stage.reviewed(APPROVE, "").exits(2).stderr;
    stage.reviewed(APPROVE, refusal[refusal.rfind("--base").unwrap()..].trim()).exits(0);
    stage.sh("loop init --hook pre-push; git init -q --bare ~/origin; git remote add origin ~/origin; git push origin main").exits(0);
}

#[test]
fn a_review_of_files_that_merely_lack_the_fault_does_not_close_its_finding() {
    for (leave, target, come_back) in [
        ("true", "HEAD~1", "true"),
        ("git switch -qc lower HEAD~1", "", "git switch -q work"),
        ("git reset -q HEAD~1; git stash -q", "", "git stash pop -q"),
    ] {
        let stage = branch();
        stage.sh("sed '1s/.*/the faulty line/' work.txt > new; mv new work.txt; git commit -qam fault").exits(0);
        stage.reviewed(OBJECT, "").exits(1);
        stage.sh(leave).exits(0);
        stage.reviewed(APPROVE, target).exits(0);
        stage.sh(&format!("{come_back}; echo more > other.txt")).exits(0);
        stage.stands("", "rejected");
    }
}

#[test]
fn a_finding_returns_when_the_lines_that_its_fix_added_are_dropped() {
    let stage = branch();
    stage.reviewed(OBJECT, "").exits(1);
    stage.sh("echo 'the fix' >> work.txt; git commit -qam fix").exits(0);
    stage.reviewed(APPROVE, "").exits(0);
    stage.sh("echo more > other.txt").exits(0);
    stage.stands("", "stale");
    stage.sh("git reset -q --hard HEAD~1").exits(0);
    stage.stands("", "rejected");
}

#[test]
fn a_shallow_clone_of_one_branch_is_refused() {
    let stage = branch();
    stage.cli("codex", APPROVE);
    let script = "git push -q origin work; git clone -q --depth 1 -b work file://$HOME/origin ~/one; cd ~/one
        echo more >> work.txt; loop review --reviewer headless:codex";
    stage.sh(script).exits(2).mentions("shallow clone");
}

#[test]
fn a_waived_finding_outlives_a_prune_and_is_open_again_once_the_waiver_is_taken_back() {
    let stage = branch();
    stage.reviewed(OBJECT, "").exits(1);
    stage.sh("loop waive F1 --reason fine; loop prune --older-than 0s; loop waive --undo W1").exits(0);
    stage.stands("", "rejected");
}

#[test]
fn a_review_does_not_close_a_finding_in_a_file_that_was_withheld_from_it() {
    let stage = branch();
    stage.reviewed(OBJECT, "").exits(1);
    stage.sh("seq -f 'a line that is long enough, number %g' 9000 >> work.txt; echo more > other.txt").exits(0);
    stage.reviewed(APPROVE, "--max-parts 1").exits(1);
    stage.stands("", "rejected");
}

#[test]
fn a_fix_in_another_file_holds_for_the_branch_above() {
    let stage = branch();
    stage.reviewed(OBJECT, "").exits(1);
    stage.sh("echo 'the fix' > fix.txt; git add .; git commit -qm fix").exits(0);
    stage.reviewed(APPROVE, "").exits(0);
    stage.sh("git switch -qc upper --track work; echo 'later work' >> work.txt").exits(0);
    assert_eq!(stage.run("check --json").json()["findings"], json!([]));
}

#[test]
fn a_loop_that_ends_clean_after_a_part_of_a_fix_was_undone_leaves_its_branch_clean() {
    let stage = on_branch(Stage::new());
    let edits = ["true", "git checkout -q HEAD~1 work.txt; echo fix > fix.txt", "git checkout -q HEAD work.txt"];
    let worker = stage.agent("claude", json!({"replies": edits.map(|edit| json!({"run": edit, "say": READY}))}));
    let other = OBJECT.replace("It is wrong", "Those lines were needed");
    stage.cli("codex", &format!("case $call in 1) {OBJECT} ;; 2) {other} ;; *) {APPROVE} ;; esac"));
    stage.run(&format!("start --wait --worker {} --reviewer headless:codex", worker.pane)).exits(0);
    stage.stands("", "clean");
}

#[test]
fn a_finding_of_the_trunk_stays_closed_once_its_fix_on_a_branch_has_landed() {
    let stage = branch();
    let script = "git switch -q main; echo 'the faulty line' >> work.txt; git commit -qam fault";
    stage.sh(script).exits(0);
    stage.reviewed(OBJECT, "").exits(1);
    stage.sh("git switch -qc fix; echo 'the fix' >> work.txt; git commit -qam fix").exits(0);
    stage.reviewed(APPROVE, "").exits(0);
    stage.sh("git switch -q main; git merge -q fix; git push -q; echo later >> work.txt").exits(0);
    assert_eq!(stage.run("check --json").json()["findings"], json!([]));
}
