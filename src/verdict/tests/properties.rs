use fastrand::Rng;

use super::{fixtures, reading};
use crate::verdict::{read_reply, read_review};

fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

#[test]
fn a_tagged_finding_anywhere_rules_out_a_pass() {
    let mut rng = Rng::with_seed(2);
    let passes: Vec<_> = fixtures::answers().into_iter().filter(|answer| reading(answer).starts_with("PASS")).collect();
    for _ in 0..1000 {
        let finding = format!(
            "{}{} src/sum.rs:3 {}",
            pick(&mut rng, &["", "- ", "  - ", "1. ", "### ", "\n", "\n- "]),
            pick(&mut rng, &["[P0]", "[severity: P1]", "**P2**", "[nit]", "High:", "**[minor]**"]),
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
