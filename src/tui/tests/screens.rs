//! A picture of each screen, large, at 80x24, and at the smallest size that must look good.

use super::screens;

#[test]
fn each_screen_looks_as_it_should_at_three_sizes() {
    for (name, mut harness) in screens() {
        let pictures = [(140, 32), (80, 24), (60, 15)].map(|size| harness.screen(size)).join("\n");
        insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(name, pictures);
        });
    }
}

#[test]
fn files_that_reviewers_were_not_shown_are_named_while_the_loop_runs_and_after_it_ends() {
    use crate::model::coverage::{Omission, Unshown};
    for has_ended in [false, true] {
        let mut sim = Sim::new(&[Role::Required], Policy::default());
        sim.coverage.unshown.push(Unshown { path: ".env".into(), reason: Omission::Secret, bytes: 1, tracked: true });
        sim.worker_ready("");
        if has_ended {
            sim.answer(R1, PASS);
        }
        assert_eq!(sim.state.is_running(), !has_ended);
        assert!(Harness::opened(sim).shows("!  Withheld from reviewers: .env"));
    }
}
