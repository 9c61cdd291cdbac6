use fastrand::Rng;

use super::passes::FORM;
use super::{fixtures, reading};
use crate::rules::answer::{read_reply, read_review};

fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

#[test]
fn a_complaint_anywhere_rules_out_a_pass() {
    let mut rng = Rng::with_seed(2);
    let mut passes = fixtures::answers();
    passes.retain(|answer| reading(answer).starts_with("PASS"));
    passes.push(FORM.to_owned());
    for _ in 0..1000 {
        let finding = format!(
            "{}{} src/sum.rs:3 {}",
            pick(&mut rng, &["", "- ", "> ", "1. ", "### ", "\n", "\n- "]),
            pick(
                &mut rng,
                &["", "None.", "sufficient;", "[P0]", "[severity: P1]", "**P2**", "[nit]", "High:", "**[minor]**"]
            ),
            pick(&mut rng, &["The sum overflows.", "None is returned.", "The seed is fixed.", "No issues are filed."]),
        );
        let mut lines: Vec<&str> = pick(&mut rng, &passes).lines().collect();
        lines.insert(rng.usize(..=lines.len()), &finding);
        let answer = lines.join("\n");
        assert!(!reading(&answer).starts_with("PASS"), "{answer}");
    }
}

#[test]
fn deep_nesting_overflows_no_stack() {
    for opener in ["> ", "- ", "[", "{\"a\":", "*a "] {
        let answer = opener.repeat(20_000);
        assert!(read_review(&answer).is_err());
        assert_eq!(read_reply(&answer).ready, None);
    }
}
