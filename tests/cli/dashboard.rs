//! The dashboard, the picker and the demo in a real terminal, which is a pane of the private server.

use std::fs;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use serde_json::json;

use crate::stage::{ISSUES, PASS, Stage, eventually, says, worker};

const TWO_ISSUES: &str =
    "## Verdict\n\nISSUES\n\n## Findings\n\n- [P1] [a.rs:1] It overflows.\n- [P2] [b.rs:2] It leaks.";

struct Terminal<'a> {
    stage: &'a Stage,
    pane: String,
}

impl<'a> Terminal<'a> {
    /// Runs the line in a session of its own. Afterwards it says how that ended, and whether the modes are as before.
    fn running(stage: &'a Stage, line: &str) -> Self {
        Self::sized(stage, ("140", "36"), line)
    }

    fn sized(stage: &'a Stage, (width, height): (&str, &str), line: &str) -> Self {
        let script = format!(
            r#"trap : INT; modes=$(stty -g); {line}; code=$?
            [ "$modes" = "$(stty -g)" ] && echo "restored, exit $code"; exec cat"#
        );
        let (size, repo) = (["-x", width, "-y", height], stage.repo.to_str().unwrap());
        let pane =
            stage.tmux(&[&["new-session", "-dP", "-F", "#{pane_id}", "-c", repo], &size[..], &[&script]].concat());
        Self { stage, pane }
    }

    #[track_caller]
    fn shows(&self, words: &str) -> &Self {
        let began = Instant::now();
        loop {
            let screen = self.stage.screen(&self.pane);
            if screen.contains(words) {
                return self;
            }
            assert!(began.elapsed() < Duration::from_secs(90), "gave up waiting for {words:?} in:\n{screen}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn press(&self, keys: &[&str]) -> &Self {
        self.stage.tmux(&[&["send-keys", "-t", &self.pane], keys].concat());
        self
    }

    #[track_caller]
    fn is_restored(&self, code: i32) {
        self.shows(&format!("restored, exit {code}"));
        let modes = ["alternate_on", "mouse_any_flag", "cursor_flag"].map(|it| self.stage.pane_fact(&self.pane, it));
        assert_eq!(modes, ["0", "0", "1"]);
    }
}

#[test]
fn a_person_starts_a_loop_waives_extends_and_quits() {
    let stage = Stage::new();
    let worker = stage.agent("claude", worker());
    let reviewer = stage.agent("codex", json!({"replies": [{"say": TWO_ISSUES}, {"until": "go", "say": PASS}]}));
    let terminal = Terminal::running(&stage, "loop");
    terminal.shows("No pane of yours is reset").press(&["j", "Right", "j", "j", "Left", "Left"]);
    terminal.shows(&format!("{} will be reset", reviewer.pane)).shows("up to 1").press(&["Enter"]);

    terminal.shows("Why it stopped").shows("It overflows.").shows("another cycle");
    terminal.press(&["j", "w", "-not ours; $(touch ran)", "Enter"]).shows("Waived F2.").press(&["e"]);
    reviewer.is_asked(2);
    assert!(worker.request(1).contains("It overflows.") && reviewer.request(1).contains("-not ours; $(touch ran)"));

    terminal.shows("cycle 2/2").shows("esc to interrupt").press(&["5", "j", "Enter"]).shows("requests/Q2-r1-review.md");
    terminal.shows(reviewer.request(0).lines().next().unwrap()).press(&["G"]).shows("- [P2] [b.rs:2] It leaks.");
    terminal.press(&["q"]).is_restored(0);
    assert_eq!(stage.status()["status"], "running");
    reviewer.release("go");
    stage.ends(0);
    assert!(!stage.repo.join("ran").exists());
}

#[test]
fn an_escalation_is_judged_by_its_code_and_accepted_on_one_screen() {
    let stage = Stage::new().with_change();
    stage.sh("seq -f 'line_%g' 40 > work.txt; printf '#!/bin/sh\necho \"$@\" > ~/edited' > ~/bin/edit; chmod +x ~/bin/edit").exits(0);
    let worker = stage.agent("claude", json!({"replies": [{"say": crate::stage::READY}, {"run": "sed -i.bak s/line_20$/FIXED/ work.txt; rm work.txt.bak", "say": crate::stage::READY}]}));
    stage.cli("codex", r"say 'Verdict: ISSUES\n\n- [P1] [work.txt:20] It is wrong.'");
    stage.run(&format!("start --worker {} --reviewer headless:codex --max-cycles 2 --wait", worker.pane)).exits(1);
    let id = stage.status()["id"].as_str().unwrap().to_owned();
    let terminal = Terminal::sized(&stage, ("80", "24"), &format!("EDITOR='edit -w' loop watch {id}"));
    terminal.shows("▶20   FIXED").shows("20 - line_20").press(&["o"]);
    let edited = || fs::read_to_string(stage.home.join("edited")).unwrap_or_default();
    eventually("the editor", || edited() == format!("-w +20 {}/work.txt\n", stage.repo.display()));
    terminal.shows("Why it stopped").press(&["3"]).shows("+40").shows("UNTRACKED");
    terminal.press(&["d", "d", "d", "d"]).shows("Cycle 2: since cycle 1").shows("▶20 + FIXED").shows("┃ It is wrong.");
    terminal.press(&["a", "Fine", "Enter"]).shows("✓ clean").press(&["q"]).is_restored(0);
    stage.run("check").exits(0);
}

#[test]
fn a_branch_is_reviewed_again_with_one_key_and_a_comment_takes_back_its_pass() {
    let stage = Stage::new();
    stage.sh("git commit -qm First --allow-empty").exits(0);
    stage.sh("git switch -qc topic; seq -f 'line_%g' 9 > work.txt; git add .; git commit -qm Work").exits(0);
    stage.cli("codex", r"say 'Verdict: PASS'");
    stage.run("review --reviewer headless:codex").exits(0);
    stage.sh("printf 'one\\ntwo\\n' > more.txt; git add .; git commit -qm More").exits(0);
    let terminal = Terminal::sized(&stage, ("120", "40"), "cd /; loop");
    terminal.shows("✗ no").shows("2 lines").shows("≠ stale").press(&["Enter", "3"]).shows("work.txt");
    terminal.press(&["d"]).shows("Not yet passed").shows("0 of 1 file seen").press(&["Escape"]);
    terminal.shows("All branches").shows("s start review").press(&["s"]).shows("✓ clean").press(&["Escape"]);
    terminal.shows("✓ yes").shows("1 of 1").press(&["Enter", "3"]).shows("+ two").shows("c comment");
    terminal
        .press(&["v", "j", "c", "Count on.", "Enter"])
        .shows("Added F1.")
        .shows("┃ Count on.")
        .shows("more.txt:1-2");
    stage.run("check").exits(1).mentions("F1");
    terminal.shows("1 blocking").press(&["2"]).shows("● open").shows("Count on.");
    terminal
        .press(&["Escape"])
        .shows("✗ no")
        .shows("F1  P1  more.txt:1-2")
        .shows("s start fixing")
        .shows("(added findings)");
    stage.sh("echo three >> more.txt").exits(0);
    terminal.shows("s start review").press(&["s"]).shows("✓ clean").press(&["Escape"]).shows("topic   commit");
}

#[test]
fn the_findings_page_has_the_branchs_one_list_and_waives_a_finding_whose_fix_is_gone() {
    let stage = crate::standing::on_branch(Stage::new());
    stage.reviewed(r"say 'Verdict: ISSUES\n\n- [P0] [work.txt:42] Grave.'", "").exits(1);
    stage.run("add work.txt:43 Mine.").exits(0);
    let terminal = Terminal::running(&stage, "loop");
    terminal.shows("✗ no").press(&["Enter"]).shows("2 blocking").shows("Grave.").shows("Mine.");
    terminal.press(&["g"]).shows("▶42   OLD 2").press(&["w", "No.", "Enter"]).shows("Waived F1.").shows("1 blocking");
    terminal.press(&["q"]).is_restored(0);
    stage.sh("echo fix >> work.txt; git commit -qam fix").exits(0);
    stage.reviewed("say 'Verdict: PASS'", "").exits(0);
    stage.sh("git reset -q --hard HEAD~").exits(0);
    let terminal = Terminal::running(&stage, "loop");
    terminal.shows("F2  P1  work.txt:43  Mine.").press(&["Enter", "2"]).shows("● open");
    terminal.press(&["w", "No.", "Enter"]).shows("Waived F2.").shows("0 blocking");
    stage.stands("", "stale");
}

#[test]
fn a_row_follows_its_branch_to_another_worktree() {
    let stage = crate::standing::on_branch(Stage::new());
    stage.cli("codex", "say 'Verdict: PASS'");
    stage
        .sh("git switch -q main; git worktree add -q ~/first work; cd ~/first; loop review --reviewer headless:codex")
        .exits(0);
    stage.sh("cd ~/first; echo more >> work.txt; git commit -qam more").exits(0);
    stage.sh("git worktree remove --force ~/first").exits(0);
    let terminal = Terminal::running(&stage, "cd /; loop");
    terminal.shows("my répo  work    ✗ no").shows("s start review").press(&["s"]).shows("No worktree has work");
    terminal.press(&["Escape"]);
    stage.sh("git worktree add -q ~/second work; echo draft >> ~/second/work.txt").exits(0);
    terminal.shows("2 lines").press(&["s"]).shows("✓ clean");
    stage.sh("cd ~/second; loop check").exits(0);
}

#[test]
fn a_row_whose_findings_are_all_waived_is_settled() {
    let stage = crate::standing::on_branch(Stage::new());
    stage.sh("git switch -q --detach").exits(0);
    stage.reviewed(crate::headless::OBJECT, "").exits(1);
    let terminal = Terminal::running(&stage, "loop");
    terminal.shows("(detached)").shows("◆ findings");
    stage.run("waive F1 --reason Fine.").exits(0);
    terminal.shows("○ settled");
}

#[test]
fn one_key_sides_with_the_reviewer_in_a_dispute() {
    let stage = Stage::new().with_change();
    let dispute = format!("{}\n\n## Responses\n\n- F1: disputed - it cannot happen", crate::stage::READY);
    let worker =
        stage.agent("claude", json!({"replies": [{"say": crate::stage::READY}, {"say": dispute}, {"until": "never"}]}));
    stage.cli("codex", r"say 'Verdict: ISSUES\n\n- [P1] [work.txt:1] F1 It is wrong.'");
    stage.run(&format!("start --worker {} --reviewer headless:codex --wait", worker.pane)).exits(1);
    let terminal = Terminal::running(&stage, "loop");
    terminal.shows("s decide").press(&["s"]).shows("u uphold").press(&["u"]).shows("● fixing");
    worker.is_asked(3);
    assert!(worker.request(2).contains("It is wrong."));
}

#[test]
fn keys_pause_note_copy_jump_and_stop() {
    let stage = Stage::new();
    let worker = stage.agent("claude", worker());
    let reviewer = stage.agent("codex", json!({"replies": [{"until": "never"}]}));
    let id = stage.start(&worker, &reviewer, "")["id"].as_str().unwrap().to_owned();
    let terminal = Terminal::running(&stage, &format!("cd /; loop watch {id}"));
    terminal.shows("reviewing").press(&["p"]).shows("✓ Paused.");
    assert_eq!(stage.status()["paused"], true);
    terminal.press(&["m", "--keep it", "Enter"]).shows("✓ The note goes").press(&["y"]).shows("✓ Copied");
    assert_eq!(stage.tmux(&["show-buffer"]), stage.run("report").mentions("--keep it").stdout.trim_end());
    terminal.press(&["j", "Enter"]).shows(&format!("pane {}", reviewer.pane));
    assert_eq!(stage.pane_fact(&reviewer.pane, "window_active"), "1");
    terminal.press(&["x"]).shows("Stop loop");
    assert_eq!(stage.status()["status"], "running");
    terminal.press(&["y"]).shows("■ stopped");
    stage.ends(3);
}

#[test]
fn in_a_popup_enter_closes_it_and_shows_the_pane() {
    let stage = Stage::new();
    let (worker, reviewer) = (stage.agent("claude", worker()), stage.agent("codex", says(&[PASS])));
    stage.start(&worker, &reviewer, "");
    stage.ends(0);
    stage.tmux(&["bind-key", "-n", "F5", "display-popup", "-E", "-w", "90%", "-h", "90%", "loop"]);
    let terminal = Terminal::running(&stage, "TMUX= tmux -u attach -t 0");
    terminal.shows("[0]").press(&["F5"]).shows("✓ clean").press(&["Enter"]).shows("go to pane").press(&["Enter"]);
    eventually("the popup to close", || !stage.screen(&terminal.pane).contains("go to pane"));
    terminal.shows("ready for cross-review cycle 1");
    assert_eq!(stage.tmux(&["list-clients", "-F", "#{pane_id}"]), worker.pane);
}

#[test]
fn start_at_a_terminal_offers_the_picker_and_ctrl_c_still_ends_its_wait() {
    let stage = Stage::new();
    let worker = stage.agent("claude", worker());
    let reviewer = stage.agent("codex", json!({"replies": [{"until": "never"}]}));
    Terminal::running(&stage, "loop start").shows("Set-up").press(&["q"]).is_restored(2);
    assert_eq!(stage.run("list --json").json(), json!([]));

    let terminal = Terminal::running(&stage, &format!("loop start --worker {} --max-cycles 5 --wait", worker.pane));
    terminal.shows("up to 5").press(&["j", "Right", "Enter"]).shows("runs in the background");
    terminal.press(&["C-c"]).is_restored(130);
    let status = stage.status();
    assert_eq!(json!([status["maxCycles"], status["seats"][1]["paneId"]]), json!([5, reviewer.pane]));
}

#[test]
fn it_survives_resizing_and_a_signal_restores_the_terminal() {
    let stage = Stage::new();
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        let terminal = Terminal::running(&stage, "sh -c 'echo $$ > pid; exec loop'");
        terminal.shows("No free agent");
        for (width, height, last_row) in [("60", "15", 14), ("3", "2", 1), ("100", "20", 19)] {
            stage.tmux(&["resize-window", "-t", &terminal.pane, "-x", width, "-y", height]);
            let has_footer =
                || stage.screen(&terminal.pane).lines().nth(last_row).is_some_and(|it| it.contains("quit"));
            eventually("the footer", || width == "3" || has_footer());
        }
        let pid = fs::read_to_string(stage.repo.join("pid")).unwrap().trim().parse().unwrap();
        rustix::process::kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
        terminal.is_restored(0);
    }
}

#[test]
fn a_burst_of_input_is_read_to_its_end() {
    let stage = Stage::new();
    let burst = "z".repeat(3500) + "?";
    Terminal::running(&stage, "loop").shows("No free agent").press(&[&burst]).shows("every loop runs on");
}

#[test]
fn it_ends_when_its_terminal_closes() {
    let stage = Stage::new();
    let terminal = Terminal::running(&stage, "sh -c 'echo $$ > pid; exec loop'");
    terminal.shows("No free agent");
    let pid = fs::read_to_string(stage.repo.join("pid")).unwrap();
    stage.tmux(&["kill-pane", "-t", &terminal.pane]);
    let state = || stage.command("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    eventually("the dashboard to end", || state().first().is_none_or(|&state| state == b'Z'));
}

#[test]
fn no_color_and_the_theme_decide_the_colours() {
    let stage = Stage::new();
    let colours = |line: &str| {
        let terminal = Terminal::running(&stage, line);
        stage.tmux(&["capture-pane", "-pe", "-t", &terminal.shows("No free agent").pane])
    };
    assert!(colours("loop watch --theme dark").contains("38;5;111m"));
    assert!(colours("LOOP_THEME=light loop").contains("38;5;26m"));
    assert!(!colours("NO_COLOR=1 loop watch --theme dark").contains("38;5;"));
}

#[test]
fn without_a_terminal_it_lists_and_the_short_status_is_one_line_anywhere() {
    let stage = Stage::new();
    assert_eq!(stage.run("status --short").exits(0).stdout, "");
    stage.run("start").exits(2).mentions("--worker PANE");
    let (worker, reviewer) = (stage.agent("claude", worker()), stage.agent("codex", says(&[ISSUES])));
    stage.start(&worker, &reviewer, "--max-cycles 1");
    stage.ends(1);
    for line in ["", "watch"] {
        assert_eq!(stage.run(line).exits(0).stdout, stage.run("list").mentions("escalated").stdout);
    }
    let elsewhere = crate::stage::run(stage.command("loop").args(["status", "--short"]).current_dir("/"), "");
    assert_eq!(elsewhere.stdout, "▲ my répo (main) escalated 1/1, 1 open\n");
    stage.run("stop").exits(0);
    assert_eq!(stage.run("status --short").exits(0).stdout, "");
}

#[test]
fn the_demo_shows_the_dashboard_beside_its_stand_ins_and_leaves_nothing() {
    let stage = Stage::new();
    let scratch = stage.home.join("t");
    fs::create_dir(&scratch).unwrap();
    let line = format!("TMPDIR={} loop demo", scratch.display());
    for terminal in [("160", "40"), ("80", "23")].map(|size| Terminal::sized(&stage, size, &line)) {
        terminal.shows("Stand-in reviewer").shows("■■■■ 2").press(&["2"]).shows("With no arguments");
        terminal.press(&["q"]).is_restored(0);
    }
    assert_eq!(fs::read_dir(scratch).unwrap().count(), 0);
}

#[test]
fn the_dashboard_refuses_an_agent_what_only_the_user_may() {
    let stage = Stage::new();
    stage.start(&stage.agent("claude", worker()), &stage.agent("codex", says(&[ISSUES])), "--max-cycles 1");
    stage.ends(1);
    let terminal = Terminal::running(&stage, &format!("LOOP_REVIEWER=1 loop watch {}", stage.status()["id"]));
    terminal.shows("Why it stopped").press(&["w", "Mine.", "Enter"]).shows("only the user may waive a finding");
    assert_eq!(stage.status()["blockingFindingsOpen"], 1);
}
