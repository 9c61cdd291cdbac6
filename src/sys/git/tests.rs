//! Snapshots, bases and diffs, on real repositories.

use std::fs;

use super::*;
use crate::model::change::Snapshot;
use crate::rules::diff::Diff;

struct Project {
    scratch: tempfile::TempDir,
}

impl Project {
    /// One commit on main, and then the script.
    fn with(script: &str) -> Self {
        let project = Self { scratch: tempfile::tempdir().unwrap() };
        fs::create_dir(project.root()).unwrap();
        project.sh("git init -qb main; echo one > a.py; echo '*.log' > .gitignore; git add -A; git commit -qm first");
        project.sh(script);
        project
    }

    fn root(&self) -> PathBuf {
        self.scratch.path().canonicalize().unwrap().join("re:po é")
    }

    fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.root()).env_clear().env("PATH", std::env::var("PATH").unwrap());
        for role in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{role}_NAME"), "Test").env(format!("GIT_{role}_EMAIL"), "test@example.invalid");
        }
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    fn repo(&self) -> Repo {
        Repo::open(&self.root()).unwrap()
    }

    fn snapshot(&self) -> (Trees, Snapshot) {
        let mut trees = Trees::new(&self.repo()).unwrap();
        let snapshot = trees.snapshot(Contents::Copied).unwrap();
        (trees, snapshot)
    }

    fn diff(&self) -> Diff {
        let (mut trees, snapshot) = self.snapshot();
        diff(&mut trees, &self.repo().base(None).unwrap().commit, &snapshot)
    }

    fn has_base(&self, name: &str, commit: &str) {
        let base = self.repo().base(None).unwrap();
        assert_eq!((base.name.as_str(), base.commit), (name, self.sh(&format!("git rev-parse {commit}"))));
    }
}

fn nothing() -> Globs {
    Globs::default()
}

fn diff(trees: &mut Trees, base: &str, snapshot: &Snapshot) -> Diff {
    let terms = DiffTerms { base, generated: &Globs::new(&["*.pb.go"]).unwrap(), room: 1 << 20 };
    trees.diff(base, snapshot, &terms).unwrap()
}

/// The patches, and the files that are not shown.
fn told(diff: &Diff) -> (String, Vec<String>) {
    (diff.fit(usize::MAX).0, diff.unshown.iter().map(ToString::to_string).collect())
}

const SUBMODULE: &str = "git init -qb main ../lib; echo 'x = 1' > ../lib/lib.py; git -C ../lib add .
    git -C ../lib commit -qm lib; git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm lib";

#[test]
fn a_snapshot_is_the_tree_of_git_add_and_leaves_the_repository_as_it_was() {
    for script in [
        "true",
        "echo two > a.py; echo new > 'b c.py'; echo x > out.log; ln -s nowhere dead; mkfifo pipe",
        "echo x > kept.log; git add -f kept.log; git commit -qm log; echo y > kept.log; chmod +x a.py",
        "rm a.py; mkdir a.py; echo x > a.py/inner; echo x > \"$(printf 'caf\\351\\nx')\" || true",
        "echo staged > a.py; git add a.py; echo later > a.py; echo n > n.py; git add -N n.py; git rm -q --cached .gitignore",
        "echo '*.txt text' > .gitattributes; printf 'a\\r\\nb\\r\\n' > crlf.txt; head -c 9000000 /dev/zero > big.bin",
        "echo '*.tmp' > ../more; printf '[core]\\nexcludesFile = %s/../more\\n' \"$PWD\" > ../included
         git config include.path \"$PWD/../included\"; echo x > a.tmp; git config core.splitIndex true; echo 2 > a.py",
        "git switch -qc side; echo side > a.py; git commit -qam side; git switch -q main; echo main > a.py
         git commit -qam main; git merge side || true",
        "rm -rf .git; git init -qb main",
    ] {
        let project = Project::with(script);
        let state = "find .git -type f ! -name 'loop-*' | sort | xargs cksum";
        let (before, (_, snapshot)) = (project.sh(state), project.snapshot());
        assert_eq!(project.sh(state), before, "{script}");
        assert_eq!(snapshot.tree, project.sh("git add -A; git write-tree"), "{script}");
        assert_eq!(snapshot.committed, script == "true", "{script}");
    }
}

#[test]
fn the_base_is_where_the_work_left_what_the_remote_has() {
    let project = Project::with("git tag first");
    project.has_base("HEAD", "first");
    project.sh("git branch -m develop; git switch -qc feature; git commit -q --allow-empty -m work");
    project.has_base("develop", "first");
    project.sh("git init -q --bare ../remote; git remote add origin ../remote; git push -qu origin develop feature");
    project.has_base("origin/develop", "first");
    project.sh("git switch -q develop; git commit -q --allow-empty -m unpushed");
    project.has_base("origin/develop", "first");
    project.sh("git push -q origin first:refs/heads/stable :develop; git remote set-head origin stable");
    project.has_base("origin/stable", "first");
}

#[test]
fn a_worker_can_move_the_base_back_and_not_forward() {
    let project = Project::with(
        "git tag v1; git commit -q --allow-empty -m two; git tag v2; git commit -q --allow-empty -m three",
    );
    let (repo, first) = (project.repo(), project.sh("git rev-parse v1"));
    let widened = |words| repo.widened(&repo.base(Some("v2")).unwrap(), words).map(|base| base.commit);
    assert_eq!(widened("Compare with `v1`.\n- a.py"), Some(first.clone()));
    assert_eq!(widened("HEAD~2"), Some(first));
    for words in ["HEAD", "v2, not v1", "--output=x added", "The usual one.\nv1"] {
        assert_eq!(widened(words), None, "{words}");
    }
}

#[test]
fn edits_in_a_submodule_count_and_committing_them_changes_nothing() {
    let project = Project::with(SUBMODULE);
    project.sh("echo 'x = INSIDE' > lib/lib.py; echo new > lib/new.py");
    let (text, (mut trees, reviewed)) = (project.diff().fit(usize::MAX).0, project.snapshot());
    assert!(
        text.contains("+++ b/lib/lib.py\n@@ -1 +1 @@\n-x = 1\n+x = INSIDE") && text.contains("b/lib/new.py"),
        "{text}"
    );
    project.sh("git -C lib add -A; git -C lib commit -qm inside; git commit -qam bump");
    assert!(trees.changed(&reviewed.tree, "HEAD", &nothing()).unwrap().is_empty());
    project.sh("echo again >> lib/lib.py");
    let now = trees.snapshot(Contents::Hashed).unwrap();
    assert_eq!(trees.changed(&reviewed.tree, &now.tree, &nothing()).unwrap(), ["lib/lib.py"]);
}

#[test]
fn a_nested_worktree_and_our_own_files_do_not_count() {
    let project = Project::with("git worktree add -q inner/other; echo theirs > inner/other/a.py; mkdir .loop out");
    project.sh("echo x > .loop/mail; echo {} > out/CROSS-REVIEW-LOOP.json");
    assert!(project.snapshot().1.committed && project.diff().paths.is_empty());
}

#[test]
fn secrets_are_named_and_neither_shown_nor_kept() {
    let project = Project::with(
        "printf 'COLOUR=HUSH\\nSIZE=HUSH\\n' > old.env; echo 'export A=HUSH' > .envrc; git add .; git commit -qm two",
    );
    project
        .sh("echo A=HUSH > .env.local; echo A=HUSH2 > staged.pem; echo DB_PASS=HUSH > moved; git mv old.env renamed");
    project.sh("echo '-----BEGIN OPENSSH PRIVATE KEY----- HUSH' > deploy; echo A=sample > .env.example");
    project.sh("printf 'export A=HUSH3\\nmake all\\n' > .envrc; git add staged.pem deploy");
    let (diff, (mut trees, snapshot)) = (project.diff(), project.snapshot());
    let (text, unshown) = told(&diff);
    assert!(!text.contains("HUSH") && text.contains("+A=sample") && text.contains("+make all"), "{text}");
    let expected = ".env.local (secret), .envrc (values masked), deploy (secret), moved (secret), old.env (deleted), \
                    renamed (secret), staged.pem (secret)";
    assert_eq!(
        (unshown.join(", "), &snapshot.secrets[..]),
        (expected.to_owned(), &[".env.local", "moved"].map(String::from)[..])
    );

    trees
        .keep(Some("HEAD"), &snapshot.tree, &["deploy", "renamed"].map(String::from), &project.root().join("../kept"))
        .unwrap();
    let kept = project.sh("GIT_OBJECT_DIRECTORY=../kept git cat-file --batch-all-objects --batch");
    assert!(kept.contains("A=sample") && !kept.contains("HUSH"));
}

#[test]
fn the_middle_of_a_key_in_source_code_is_masked() {
    let key = "echo 'KEY = \"\"\"-----BEGIN PRIVATE KEY-----'; seq -f 'HUSHHUSHHUSHHUSH%g' 20; echo '-----END PRIVATE KEY-----'";
    let project = Project::with(&format!("({key}) > a.py; git commit -qam key; sed -i.log 's/HUSH10/HUSH99/' a.py"));
    let (text, _) = told(&project.diff());
    assert!(text.contains("a.py") && !text.contains("HUSH"), "{text}");
}

#[test]
fn what_is_not_for_reading_is_named_and_only_the_base_says_what_is_generated() {
    let project = Project::with("echo 'gen/** linguist-generated' > .gitattributes; git add .; git commit -qm two");
    project.sh("mkdir gen; echo x > gen/a.js; echo x > a.pb.go; seq 9000 > Cargo.lock; seq 9 > yarn.lock");
    project
        .sh("head -c 99 /dev/zero > small.bin; head -c 9000000 /dev/zero > big.bin; yes | head -c 9000000 > big.txt");
    project.sh("printf '*.py linguist-generated -diff\\n*.enc filter=crypt\\n' >> .gitattributes; echo SHOWN > a.py; echo x > a.enc");
    project.sh("git config attr.tree HEAD");
    let (text, unshown) = told(&project.diff());
    assert!(text.contains("+SHOWN") && text.contains("b/yarn.lock"), "{text}");
    let expected = "Cargo.lock (lock file), a.enc (under a filter), a.pb.go (generated), big.bin (binary), \
                    big.txt (too large), gen/a.js (generated), small.bin (binary)";
    assert_eq!(unshown.join(", "), expected);
}

#[test]
fn text_under_lfs_is_shown_if_this_machine_has_it() {
    let pointer = |name: &str, digit: &str| {
        format!(
            "printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:{}\\nsize 6\\n' > {name}",
            digit.repeat(64)
        )
    };
    let project =
        Project::with(&[pointer("here.csv", "a"), pointer("away.csv", "b"), pointer("away.png", "c")].join(";"));
    project.sh(&format!("mkdir -p .git/lfs/objects/aa/aa; echo SHOWN > .git/lfs/objects/aa/aa/{}", "a".repeat(64)));
    let (text, unshown) = told(&project.diff());
    assert!(
        text.contains("+SHOWN") && unshown == ["away.csv (not fetched)", "away.png (binary)"],
        "{text} {unshown:?}"
    );
}

#[test]
fn a_submodule_whose_commit_is_not_here_is_withheld() {
    let project =
        Project::with(&format!("git update-index --add --cacheinfo 160000,{},lib; mkdir lib", "1".repeat(40)));
    assert_eq!(told(&project.diff()).1, ["lib (not fetched)"]);
}

#[test]
fn a_kept_snapshot_outlives_the_work_and_gits_cleanup() {
    let project = Project::with("echo STAGED > a.py; git add a.py; mkdir d; echo UNTRACKED > d/b.py");
    let ((mut trees, snapshot), kept) = (project.snapshot(), project.root().join("../kept"));
    trees.keep(Some("HEAD"), &snapshot.tree, &[], &kept).unwrap();
    project.sh("git reset -q --hard; git clean -fdxq; git gc -q --prune=now");
    let mut later = Trees::new(&project.repo()).unwrap();
    later.open_kept(kept).unwrap();
    let text = diff(&mut later, "HEAD", &snapshot).fit(usize::MAX).0;
    assert!(text.contains("+STAGED") && text.contains("+UNTRACKED"), "{text}");
}

#[test]
fn undone_work_is_told_from_work_that_goes_on() {
    for (during, expected) in [
        ("git stash -q", vec!["a.py"]),
        ("git clean -fdq", vec!["new.py"]),
        ("git switch -qf main", vec!["a.py", "done.py"]),
        ("echo more >> a.py; echo x > other.py", vec![]),
        ("git add -A; git commit -qm work", vec![]),
    ] {
        let project =
            Project::with("git switch -qc work; echo 2 > a.py; echo x > done.py; git add -A; git commit -qm two");
        project.sh("echo 3 > a.py; echo x > new.py");
        let (mut trees, before) = project.snapshot();
        project.sh(during);
        let after = trees.snapshot(Contents::Hashed).unwrap();
        let changed = trees.changed(&before.tree, &after.tree, &nothing()).unwrap();
        assert_eq!(trees.vanished("main", &before, &after, &changed).unwrap(), expected, "{during}");
    }
}
