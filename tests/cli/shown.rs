//! Reviewers are given all of the change and the base's rules, and the user is told what they were not given.

use std::fs;

use serde_json::json;

use crate::headless::{APPROVE, Cli, OBJECT};
use crate::stage::{PASS, READY, Stage, eventually, says};

const REVIEW: &str = "review --reviewer headless:codex";
/// Five files of some 100 KiB of diff each.
const LARGE: &str = "for n in 1 2 3 4 5; do seq -f \"line_${n}_%g = 'some more text'\" 3200 > part$n.py; done";

fn with(script: &str) -> Stage {
    let stage = Stage::without_server().with_change();
    stage.sh(script).exits(0);
    stage
}

fn all_given(cli: &Cli) -> String {
    (1..=cli.calls()).map(|call| cli.given(call, "stdin")).collect()
}

#[test]
fn a_large_change_goes_in_parts_and_a_finding_in_one_blocks() {
    let stage = with(LARGE);
    let codex = stage.cli("codex", &format!("if grep -q line_4_3200 $here/stdin; then {OBJECT}; else {APPROVE}; fi"));
    let plan = stage.run(&format!("{REVIEW} --dry-run")).mentions("7 files").mentions("in 3 requests");
    assert_eq!((plan.code, codex.calls()), (0, 0));
    stage.run(REVIEW).exits(1).mentions("It is wrong");
    assert_eq!((codex.calls(), all_given(&codex).matches("\n+line_").count()), (3, 5 * 3200));
    for call in 1..=3 {
        let request = codex.given(call, "stdin");
        assert!(request.contains("of 3.") && request.contains("part1.py\npart2.py") && request.contains("no finding"));
    }
}

#[test]
fn a_request_that_is_refused_as_too_long_is_split_again() {
    let stage = with("seq -f 'line_%g' 9000 > long.py");
    let refusal =
        r#"begin; echo '{"type":"turn.failed","error":{"message":"Your input exceeds the context window"}}'; exit 1"#;
    let script =
        format!("if [ $(wc -c < $here/stdin) -gt 45000 ]; then {refusal}; fi; cat $here/stdin >> ~/taken; {APPROVE}");
    stage.cli("codex", &script);
    stage.run(REVIEW).exits(0).mentions("in halves");
    assert_eq!(fs::read_to_string(stage.home.join("taken")).unwrap().matches("\n+line_").count(), 9000);
}

#[test]
fn a_pane_is_reset_for_each_part_and_a_crash_repeats_none() {
    let stage = Stage::new().with_change();
    stage.sh(LARGE).exits(0);
    let reviewer =
        stage.agent("codex", json!({"replies": [{"say": PASS}, {"until": "go", "say": PASS}, {"say": PASS}]}));
    stage.start(&stage.agent("claude", says(&[READY])), &reviewer, "");
    reviewer.is_asked(2);
    stage.kill_router();
    reviewer.release("go");
    stage.run("resume").exits(0);
    stage.ends(0);
    assert_eq!(reviewer.histories(), [0, 0, 0]);
}

#[test]
fn untracked_files_past_the_cap_are_named_and_no_part_of_the_pass() {
    let stage = with(&format!("git switch -qc work; {LARGE}"));
    stage.cli("codex", APPROVE);
    stage.run(&format!("{REVIEW} --max-parts 1")).exits(0);
    for command in ["status", "report", "check"] {
        stage.run(command).exits(0).mentions("part5.py (past --max-parts)");
    }
    stage.sh("git add work.txt new.txt part1.py; git commit -qm shown; loop check HEAD").exits(0);
    stage.sh("git add .; git commit -qm all; loop check HEAD").exits(1).mentions("part5.py");
}

#[test]
fn a_tracked_secret_is_not_clean_until_the_user_accepts_it() {
    let stage = with("git switch -qc work; echo DB_PASS=hunter2 > .env; git add .; git commit -qm work");
    let codex = stage.cli("codex", APPROVE);
    let result = stage.run(&format!("{REVIEW} --json")).exits(1).json();
    assert_eq!(result["unshown"], json!([{"path": ".env", "reason": "secret", "bytes": 16, "tracked": true}]));
    assert!(!all_given(&codex).contains("hunter2"));
    stage.run("check").exits(1).mentions(".env");
    stage.run("accept --reason 'A test database'").exits(0);
    stage.run("check").exits(0);
    assert!(stage.record()["stopReason"].as_str().unwrap().contains("what no reviewer saw: .env"));

    stage.sh("echo more >> work.txt").exits(0);
    stage.run(REVIEW).exits(0);
    stage.sh("echo DB_PASS=other > .env").exits(0);
    stage.run(REVIEW).exits(1);
}

#[test]
fn a_change_of_nothing_but_untracked_secrets_is_refused() {
    let stage = with("git add .; git commit -qm all; echo DB_PASS=hunter2 > .env");
    let codex = stage.cli("codex", APPROVE);
    stage.run(REVIEW).exits(2).mentions(".env");
    assert_eq!(codex.calls(), 0);
}

#[test]
fn a_branch_review_shows_a_submodule_a_file_named_like_the_record_and_the_commit_messages() {
    let stage = with(
        "git add .; git commit -qm all; git init -qb main ../lib; git -C ../lib commit -q --allow-empty -m lib
         git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm lib; git switch -qc theirs
         echo INSIDE > lib/a.py; git -C lib add .; git -C lib commit -qm inside; echo NAMESAKE > cross-review-loop.md
         git add .; git commit -qm 'Move lib on' -m WHY; git switch -q main; git submodule -q update",
    );
    let codex = stage.cli("codex", APPROVE);
    stage.run(&format!("{REVIEW} theirs")).exits(0);
    assert!(["+INSIDE", "+NAMESAKE", "Move lib on\n\nWHY"].iter().all(|it| codex.given(1, "stdin").contains(it)));
}

#[test]
fn every_agents_rules_are_quoted_from_the_base_if_they_are_for_the_change() {
    let stage = with(
        r#"mkdir -p .claude/rules .cursor/rules .github/instructions docs
        echo 'RULE-1 @../docs/a.md @../.env' > .claude/CLAUDE.md; echo 'RULE-2 @b.md' > docs/a.md; echo 'RULE-3 @a.md' > docs/b.md
        echo RULE-4 > GEMINI.md; echo RULE-5 > .github/copilot-instructions.md; echo A=RULE-0 > .env
        printf -- '---\npaths:\n  - "*.txt"\n---\nRULE-6' > .claude/rules/a.md
        printf -- '---\npaths: [web/**]\n---\nRULE-0' > .claude/rules/b.md
        printf -- '---\nglobs: *.js,*.txt\n---\nRULE-7' > .cursor/rules/a.mdc
        printf -- '---\napplyTo: "**"\n---\nRULE-8' > .github/instructions/a.instructions.md
        (seq 20000; echo LONG-RULE) > AGENTS.md
        git add . ':!*.txt'; git commit -qm rules; echo NEW > docs/b.md; echo NEW > AGENTS.md"#,
    );
    let codex = stage.cli("codex", &format!("cat .loop/mail/*-rules-0.txt > ~/long; {APPROVE}"));
    stage.run(REVIEW).exits(0);
    let request = codex.given(1, "stdin");
    assert!((1..=8).all(|n| request.contains(&format!("\nRULE-{n}"))) && !request.contains("RULE-0"), "{request}");
    stage.sh("grep -q LONG-RULE ~/long").exits(0);
}

#[test]
fn a_killed_command_leaves_no_snapshot_behind() {
    let stage = with(
        "mkdir ~/tmp; echo '* filter=slow' > .git/info/attributes; git config filter.slow.clean 'touch ~/slow; sleep 9'",
    );
    let mut check = stage.command("loop").arg("check").env("TMPDIR", stage.home.join("tmp")).spawn().unwrap();
    eventually("the snapshot to be under way", || stage.home.join("slow").exists());
    stage.sh("ls -ld ~/tmp/*").mentions("drwx------");
    check.kill().and_then(|()| check.wait()).unwrap();
    eventually("the snapshot to go", || stage.home.join("tmp").read_dir().unwrap().next().is_none());
}

#[test]
fn an_earlier_commit_of_the_work_sets_neither_marks_nor_rules() {
    let stage = crate::standing::branch();
    let script = "echo '*.txt linguist-generated' > .gitattributes; echo OWN-RULE > AGENTS.md; git add .
        git commit -qm terms; echo STAGED >> work.txt; git add .";
    stage.sh(script).exits(0);
    stage.reviewed(APPROVE, "--staged").exits(0);
    assert!(stage.last_request().contains("+STAGED") && !stage.last_request().contains("OWN-RULE"));
}

#[test]
fn rules_in_a_linked_folder_are_quoted() {
    let script = "mkdir -p shared .claude/rules; echo LINKED-RULE > shared/r.md; ln -s ../../shared .claude/rules/team
        git add .; git commit -qm rules; echo more >> work.txt";
    let stage = with(script);
    stage.reviewed(APPROVE, "").exits(0);
    assert!(stage.last_request().contains("LINKED-RULE"));
}

#[test]
fn a_file_that_is_moved_out_of_a_filter_is_withheld() {
    let script = "git config filter.crypt.clean 'tr a-z n-za-m'; echo 'vault.* filter=crypt' > .gitattributes
        echo plainsecret > vault.a; git add .; git commit -qm vault; mv vault.a moved.a; echo more >> work.txt";
    let stage = with(script);
    stage.reviewed(APPROVE, "").exits(0).mentions("moved.a");
    assert!(!stage.last_request().contains("plainsecret"));
}

#[test]
fn no_key_and_no_renamed_env_is_stored_with_a_loop() {
    let script = "git switch -qc work; printf 'HOST=db\\nDB_PASSWORD=hunter2\\n' > conf.txt
        printf '# %s\\n' '-----BEGIN PRIVATE KEY-----' MIIEhunter2made0up0key '-----END PRIVATE KEY-----' > a.py; git add .";
    let stage = with(script);
    stage.reviewed(APPROVE, "").exits(1).mentions("a.py (values masked)");
    stage.sh("loop accept --reason fine; echo more >> work.txt").exits(0);
    stage.reviewed(APPROVE, "").exits(0);
    let script = "for objects in .git/loop/*/*/objects; do
        GIT_OBJECT_DIRECTORY=$objects git cat-file --batch-all-objects --batch | tr -cd A-Za-z0-9; done; cat .git/loop/*/*/change/*";
    let stored = stage.sh(script).exits(0).stdout;
    assert!(stored.contains("CHANGED") && !stored.contains("hunter2"));
}
