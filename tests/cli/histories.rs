//! Seeded histories of edits, reviews, rebases, squashes, stacks, crashes and prunes, against two promises: nothing
//! unseen or open is ever clean, and no pass is lost for nothing.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::headless::{APPROVE, Cli};
use crate::stage::{Stage, eventually};
use crate::standing::branch;

/// Raises each BUG that it is shown or reminded of, and that is still in the files.
const FAIR: &str = r#"found=$(grep -oh 'BUG-[0-9]*' "$here/stdin" | sort -u | while read -r bug; do grep -nHx "$bug" ./*.txt; done |
  sed -E 's/^..([^:]*:[0-9]*):(.*)/- [P1] [\1] \2 is wrong.\\n/' | tr -d '\n')
if [ -z "$found" ]; then say 'Verdict: APPROVE'; else say "Verdict: REQUEST CHANGES\\n\\n$found"; fi"#;
const STEPS: [&str; 24] = [
    "edit", "edit", "edit", "bug", "bug", "fix", "fix", "review", "review", "review", "review", "review", "last",
    "path", "rebase", "rebase", "merge", "squash", "undo", "rename", "stack", "crash", "prune", "land",
];

struct History {
    stage: Stage,
    rng: Rng,
    /// The whole change has passed, and has not been edited since.
    has_passed: bool,
}

impl History {
    fn step(&mut self, step: &str, n: usize) {
        let (stage, file) = (&self.stage, format!("{}.txt", self.rng.choice(["a", "b", "c"]).unwrap()));
        if matches!(step, "rebase" | "merge" | "undo") {
            stage.mate_lands(&format!("(echo MATE-{n}; cat {file}) > new; mv new {file}"));
        }
        let commit = format!("git commit -qa --allow-empty -m {step}");
        let script = match step {
            "review" | "last" | "path" => return self.review(step, &file),
            "crash" => return self.crash(),
            "edit" => format!("echo LINE-{n} >> {file}; {commit}"),
            "bug" => format!("echo BUG-{n} >> {file}; {commit}"),
            "fix" => format!("sed -i.bak /BUG/d ./*.txt; rm *.bak; echo LINE-{n} >> {file}; {commit}"),
            "rebase" => "git rebase -q origin/main || git rebase --abort".to_owned(),
            "merge" => "git merge -q --no-edit origin/main || git merge --abort".to_owned(),
            "squash" => format!("git reset -q --soft $(git merge-base HEAD origin/main); {commit}"),
            // The same files on a newer trunk undo its commit.
            "undo" => format!("git reset -q --soft origin/main; {commit}"),
            "rename" => format!("git branch -m renamed{n}"),
            "stack" => format!("git switch -qc upper{n} --no-track"),
            "prune" => "loop prune --older-than 0s".to_owned(),
            _ => return self.land(n),
        };
        stage.sh(&script).exits(0);
        self.has_passed &= !matches!(step, "edit" | "bug" | "fix" | "undo");
    }

    fn review(&mut self, step: &str, file: &str) {
        let flags = match step {
            "last" => "--base HEAD~1".to_owned(),
            "path" => format!("-- {file}"),
            _ => String::new(),
        };
        let code = self.stage.reviewed(FAIR, &flags).code;
        self.has_passed |= code == 0 && step == "review";
        if code == 1 && self.rng.bool() {
            self.stage.reviewed(APPROVE, &flags).exits(1);
        }
    }

    /// A review whose router is killed, and that is then given up.
    fn crash(&self) {
        let stage = &self.stage;
        stage.cli("claude", "linger");
        let mut review = stage.command("loop");
        let mut review = review
            .args(["review", "--reviewer", "headless:claude"])
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap();
        let is_asked = || stage.run("status --json").stdout.contains(r#""doing":"working""#);
        eventually("the review to run or be refused", || is_asked() || review.try_wait().unwrap().is_some());
        if is_asked() {
            stage.kill_router();
            stage.run("stop").exits(0);
        }
        review.wait().unwrap();
    }

    fn land(&mut self, n: usize) {
        let stage = &self.stage;
        if stage.sh("git rev-list ..origin/main").stdout.is_empty() {
            let is_clean = stage.run("check HEAD").code == 0;
            assert_eq!(stage.sh("git push -q origin HEAD:main").code == 0, is_clean, "the guard and `check` differ");
            if is_clean {
                stage.sh(&format!("git switch -qc next{n} --no-track")).exits(0);
                self.has_passed = false;
            }
        }
    }

    /// Whether the work is clean, after making sure that it may be, or need not be.
    fn judge(&self) -> Result<bool, String> {
        let diff = self.stage.sh("git diff origin/main...").stdout;
        let is_marked = |line: &&str| {
            ["LINE-", "BUG-", "MATE-"].iter().any(|word| line.get(1..).is_some_and(|it| it.starts_with(word)))
        };
        let lines: Vec<_> = diff.lines().filter(|line| line.starts_with(['+', '-'])).filter(is_marked).collect();
        let codex = Cli::of(&self.stage, "codex");
        let requests: Vec<_> = (1..=codex.calls()).map(|call| codex.given(call, "stdin")).collect();
        let shown: BTreeSet<_> = requests.iter().flat_map(|request| request.lines()).collect();
        let wrong: Vec<_> = lines.iter().filter(|line| !shown.contains(*line) || line.starts_with("+BUG")).collect();
        let check = self.stage.run("check HEAD");
        match check.code {
            0 if !wrong.is_empty() => Err(format!("clean with {wrong:?}")),
            1 if self.has_passed => Err(format!("a pass was lost: {}", check.stdout)),
            0 | 1 => Ok(check.code == 0 && !lines.is_empty()),
            _ => Err(check.stderr),
        }
    }
}

/// Gives how many of its states were clean.
fn live_through(seed: u64) -> usize {
    let stage = branch();
    let start = "git switch -q main; for f in a b c; do seq -f \"$f line %g\" 20 > $f.txt; done; git add .; git commit -qm files
        git push -q; git switch -qC work; loop init --hook pre-push";
    stage.sh(start).exits(0);
    let (mut history, mut story, mut clean) =
        (History { stage, rng: Rng::with_seed(seed), has_passed: false }, Vec::new(), 0);
    for n in 0..36 {
        let step = history.rng.choice(STEPS).unwrap();
        story.push(step);
        history.step(step, n);
        clean += usize::from(history.judge().unwrap_or_else(|fault| panic!("seed {seed}: {fault}, after {story:?}")));
    }
    clean
}

/// `LOOP_SEEDS=50` tries more.
#[test]
fn nothing_unseen_or_open_is_clean_and_no_pass_is_lost() {
    let seeds: u64 = std::env::var("LOOP_SEEDS").map_or(3, |count| count.parse().unwrap());
    assert!((1..=seeds).map(live_through).sum::<usize>() > 0, "no history was ever clean");
}
