use crate::rules::answer::{Arbitration, read_arbitration};

#[test]
fn the_lists_are_read_however_they_are_laid_out() {
    for answer in [
        "I read both.\n\n**Accepted:**\n- **F1** — added\n\n**Rejected:**\n- **F2** — a detail\n\nDone.",
        "## Accepted\n\n  - F1: added\n    - a rollback\n\n## Rejected\n\n  - F2: a detail",
        "Accepted:\n\n**F1: added**\n\nRejected:\n\n**F2: a detail**",
        "Accepted:\n- F1: added\n\nRejected:\n- F2: a detail\n\nWhat changed:\n- A step for F1",
        "### Accepted (1)\n1. F1: added\n\n### Rejected (1)\n1. F2: a detail",
        "Accepted:\n\n**F1**: added\n\nRejected: F2 is a detail",
        "Accepted:\n\n| ID | Why |\n|---|---|\n| F1 | added |\n\nRejected:\n\n| ID | Why |\n|---|---|\n| F2 | a detail |",
    ] {
        let Arbitration { accepted, rejected } = read_arbitration(answer).unwrap();
        let is_only = |items: &[String], id| matches!(items, [item] if item.contains(id));
        assert!(is_only(&accepted, "F1") && is_only(&rejected, "F2"), "{answer}: {accepted:?} {rejected:?}");
    }
}

#[test]
fn none_is_no_point_unless_it_begins_a_sentence() {
    let rejected = |item| read_arbitration(&format!("Rejected:\n- {item}")).unwrap().rejected.len();
    assert_eq!(["None. Both were valid.", "_none_", "None of the tables needs it."].map(rejected), [0, 0, 1]);
}
