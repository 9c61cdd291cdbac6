//! Which loops `loop stats` counts. Its figures are tested in `src/render/stats`.

use std::fs;

use crate::publishing::review;
use crate::stage::Stage;

const FINDING: &str = "[P1] [work.txt:1] It is wrong.";

#[test]
fn removed_worktrees_count_and_other_repositories_only_with_all() {
    let mut stage = Stage::without_server().with_change();
    stage.run("stats").exits(0).mentions("No loop to count");
    let main = stage.repo.clone();
    stage.sh("git worktree add -qb side ~/side; git clone -q . ~/other").exits(0);
    for folder in ["side", "other"] {
        stage.repo = stage.home.join(folder);
        stage.sh("echo new > new.txt").exits(0);
        review(&stage, "", &[FINDING]);
    }
    stage.repo = main;
    stage.sh("git worktree remove --force ~/side").exits(0);
    let findings = |line| stage.run(line).exits(0).json()["reviewers"][0]["findings"].clone();
    assert_eq!([findings("stats --json"), findings("stats --json --all")], [1, 2]);
    stage.sh("cd; loop stats").exits(2).mentions("--all");
    stage.sh("cd; loop stats --all").exits(0).mentions("2 loops, 2 reviews, 2 findings");
}

#[test]
fn an_old_loop_is_left_out_on_request_and_a_damaged_one_is_named() {
    let stage = Stage::without_server().with_change();
    let (damaged, _) = (review(&stage, "", &[]), review(&stage, "", &[FINDING]));
    let total = |line| stage.run(line).exits(0).json()["loops"]["total"].clone();
    assert_eq!([total("stats --json --since 1d"), total("stats --json --since 0s")], [2, 0]);
    crate::stage::eventually("the routers to end", || {
        stage.run("list --json").json().as_array().unwrap().iter().all(|status| status["pid"].is_null())
    });
    fs::write(stage.repo.join(".loop").join(&damaged).join("state.json"), "{").unwrap();
    stage.run("stats").exits(0).mentions("1 loop, 1 review").mentions(&format!("cannot be read: {damaged}"));
}

#[test]
fn the_users_prices_give_estimates_and_a_wrong_one_is_named() {
    let stage = Stage::without_server().with_change();
    review(&stage, "", &[]);
    stage.run("stats").exits(0).mentions("`prices` in your config");
    let set = |price: &str| {
        stage.sh(&format!("mkdir -p ~/.config/loop; echo 'prices.codex = {{ {price} }}' > ~/.config/loop/config.toml"))
    };
    set("input = 1, output = 2.5").exits(0);
    stage.run("stats").exits(0).mentions("~$").mentions("Total").mentions("Branch");
    assert_eq!(stage.run("stats --json").exits(0).json()["branches"][0]["estimated"], true);
    stage.run("report").exits(0).mentions("an estimated $");
    for (price, cause) in
        [("input = -1, output = 2", "from 0 up"), ("input = 1", "output"), ("inptu = 1", "did you mean")]
    {
        set(price).exits(0);
        stage.run("stats").exits(2).mentions(cause);
    }
    stage.configure("[prices.gpt-5.1]\ninput = 1\noutput = 2");
    stage.run("stats").exits(2).mentions("quote a name");
}

#[test]
fn the_fate_of_a_finding_in_a_later_loop_counts_once_for_its_first_reviewer() {
    let stage = Stage::without_server().with_change();
    let figures = || {
        let row = stage.run("stats --json").exits(0).json()["reviewers"][0].clone();
        ["findings", "fixed", "waived", "open"].map(|name| row[name].as_u64().unwrap())
    };
    let findings = [FINDING, "[P2] [work.txt:2] It is slow."];
    review(&stage, "", &findings);
    review(&stage, "", &findings);
    assert_eq!(figures(), [2, 0, 0, 2]);
    stage.run("waive F2 --reason Fine").exits(0);
    assert_eq!(figures(), [2, 0, 1, 1]);
    stage.sh("echo fix >> work.txt").exits(0);
    review(&stage, "", &[]);
    assert_eq!(figures(), [2, 1, 1, 0]);
}
