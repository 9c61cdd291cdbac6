//! The rest of the demo's day with a branch, after its first loop: as in `docs/guide.md`, up to the merge.

/// Makes `origin`, a teammate's clone of it, and the branch on which the worker has written its script.
pub const SETUP: &str = "
    git init -q -b main
    echo 'Small scripts for statistics.' > README
    git add README && git commit -qm 'Begin the project'
    git init -q --bare -b main ../origin && git remote add origin ../origin && git push -qu origin main
    git clone -q ../origin ../teammate
    git switch -qc mean
    loop init --hook pre-push";

/// One step of the story.
pub struct Scene {
    pub narration: &'static str,
    /// What others do meanwhile. It is not shown.
    pub unseen: &'static str,
    /// Each is shown and run, and must succeed or fail as it says. `WORKER` and `REVIEWER` stand for the panes.
    pub commands: &'static [(&'static str, bool)],
}

pub const SCENES: [Scene; 4] = [
    Scene {
        narration: "You see something that the reviewer did not. Your finding takes the pass back.",
        unseen: "",
        commands: &[
            ("loop add mean.sh:2 'Say how to call it'", true),
            ("loop check", false),
            ("loop start --worker WORKER --reviewer REVIEWER --wait", true),
        ],
    },
    Scene {
        narration: "A teammate changes main. The pass outlives your commit and the rebase.",
        unseen: "cd ../teammate && echo 'MIT' > LICENSE && git add LICENSE && git commit -qm 'Add a licence' && git push -q",
        commands: &[
            ("git add -A && git commit -qm 'Add mean.sh' && git pull -q --rebase origin main", true),
            ("loop check", true),
        ],
    },
    Scene {
        narration: "A follow-up commit is not reviewed yet, so the guard refuses it. Its review is about that commit alone.",
        unseen: "",
        commands: &[
            ("echo 'mean.sh prints a mean.' >> README && git commit -qam 'Name mean.sh'", true),
            ("git push -q origin mean", false),
            ("loop review --reviewer REVIEWER", true),
        ],
    },
    Scene {
        narration: "The branch is clean, and can be merged.",
        unseen: "",
        commands: &[("git switch -q main && git merge -q mean && git push -q", true)],
    },
];
