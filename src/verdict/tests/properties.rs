use fastrand::Rng;

use super::{fixtures, reading};
use crate::verdict::{read_reply, read_review};

/// Separated by `¦`.
const SCRAPS: &str = "\n¦\n¦\n\n¦\r\n¦\r¦\t¦ ¦    ¦- ¦1. ¦## ¦> ¦```¦---¦|¦|-|-|\n¦**¦`¦[¦]¦(¦)¦:¦：¦—¦•¦\u{a0}¦\
                      \u{feff}¦İ¦空¦✅¦\\¦{¦\"¦Verdict¦PASS¦ISSUES¦Findings¦Validation¦Summary¦P1¦F1¦fixed¦None¦\
                      a.rs:3¦ready for cross-review cycle 1";

fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

#[test]
fn no_input_panics_and_every_text_is_the_authors() {
    let (mut rng, answers) = (Rng::with_seed(1), fixtures::answers());
    let scraps: Vec<&str> = SCRAPS.split('¦').collect();
    for _ in 0..1000 {
        let mut answer = if rng.bool() { pick(&mut rng, &answers).clone() } else { "Verdict: ISSUES\n".to_owned() };
        for _ in 0..rng.usize(..30) {
            let at = answer.floor_char_boundary(rng.usize(..=answer.len()));
            answer.insert_str(at, scraps[rng.usize(..scraps.len())]);
        }
        let reasons = read_reply(&answer).responses.into_iter().map(|response| response.reason);
        let findings = read_review(&answer).into_iter().flat_map(|review| review.findings).map(|finding| finding.text);
        for text in reasons.chain(findings) {
            assert!(answer.contains(&text) || answer.contains("\"severity\""), "{text:?} is not in {answer:?}");
        }
    }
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
