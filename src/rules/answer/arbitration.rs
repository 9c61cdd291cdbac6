//! Reads what a plan's author made of its reviewers' points.

use super::text::{after_label, pattern, plain};

pattern!(HEADING = r"^[# ]*(accepted|rejected)(?: (?:points?|findings?))?(?: \([0-9]+\))? ?(?::|$)");
pattern!(ITEM = r"^(\s*)(?:[-*+•]|[0-9]{1,3}[.)])\s+(.*)$|^(\s*)(\|\s*[*`]*F[0-9].*|[*`]*F[0-9].*)$");
pattern!(
    NO_POINT = r"^[^a-z0-9]*(?:(?:none|nothing|n/a|no points?)(?: (?:rejected|accepted))?(?:$|[.,;:)]| -| \().*)?$"
);

/// The worker's `Accepted:` and `Rejected:` lists, each item in its own words.
#[derive(Debug, Default, PartialEq)]
pub struct Arbitration {
    pub accepted: Vec<String>,
    pub rejected: Vec<String>,
}

pub fn read_arbitration(answer: &str) -> Option<Arbitration> {
    let (mut lists, mut current, mut found) = ([Vec::<String>::new(), Vec::new()], None, false);
    // That of the list's first item. What stands deeper belongs to the item above it.
    let mut indent = None;
    for line in answer.lines().filter(|line| !line.trim().is_empty()) {
        if let Some(heading) = HEADING.captures(plain(line).trim_start_matches(['-', ' '])) {
            let index = usize::from(&heading[1] == "rejected");
            lists[index].push(after_label(line).to_owned());
            (current, found, indent) = (Some(index), true, None);
            continue;
        }
        let Some(list) = current.filter(|_| !line.starts_with('#')).map(|index| &mut lists[index]) else {
            current = None;
            continue;
        };
        let item = ITEM
            .captures(line)
            .and_then(|item| Some((item.get(1).or(item.get(3))?.len(), item.get(2).or(item.get(4))?)));
        match (item.filter(|(depth, _)| *depth <= *indent.get_or_insert(*depth)), list.last_mut()) {
            (Some((_, words)), _) => list.push(words.as_str().trim_matches(['|', ' ']).to_owned()),
            _ if line.starts_with('|') => {}
            (None, Some(last)) if line.starts_with([' ', '\t']) || last.is_empty() => *last += &format!("\n{line}"),
            _ => current = None,
        }
    }
    let points = |list: Vec<String>| {
        list.iter().map(|it| it.trim().to_owned()).filter(|it| !NO_POINT.is_match(&plain(it))).collect()
    };
    let [accepted, rejected] = lists.map(points);
    found.then_some(Arbitration { accepted, rejected })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lists_are_read_however_they_are_laid_out() {
        for answer in [
            "I read both.\n\n**Accepted:**\n- **F1** — added\n\n**Rejected:**\n- **F2** — a detail\n\nDone.",
            "## Accepted\n\n  - F1: added\n    - a rollback\n\n## Rejected\n\n  - F2: a detail",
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
}
