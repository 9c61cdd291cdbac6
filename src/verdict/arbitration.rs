//! Reads what a plan's author made of its reviewers' points.

/// The worker's `Accepted:` and `Rejected:` lists, each item in its own words.
#[derive(Debug, Default, PartialEq)]
pub struct Arbitration {
    pub accepted: Vec<String>,
    pub rejected: Vec<String>,
}

pub fn read_arbitration(answer: &str) -> Option<Arbitration> {
    let (mut lists, mut current, mut found) = ([Vec::new(), Vec::new()], None, false);
    for line in answer.lines().filter(|line| !line.trim().is_empty()) {
        let (label, rest) = line.split_once([':', '：']).unwrap_or((line, ""));
        let label = label.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase();
        let heading =
            ["accepted", "rejected"].iter().position(|word| label == *word || label == format!("{word} points"));
        let item = line
            .strip_prefix(['-', '*', '+'])
            .or_else(|| line.split_once(". ").filter(|(n, _)| n.parse::<u16>().is_ok()).map(|it| it.1));
        (current, found) = (heading.or(current.filter(|_| !line.starts_with('#'))), found || heading.is_some());
        let Some(list): Option<&mut Vec<String>> = current.and_then(|index| lists.get_mut(index)) else { continue };
        match (heading, item, list.last_mut()) {
            (Some(_), _, _) => list.push(rest.trim_matches(['*', ' ']).to_owned()),
            (None, Some(item), _) => list.push(item.trim().to_owned()),
            (None, None, Some(last)) if line.starts_with([' ', '\t']) || last.is_empty() => {
                *last += &format!("\n{line}")
            }
            _ => current = None,
        }
    }
    let is_point = |item: &String| {
        !matches!(item.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase().as_str(), "" | "none" | "nothing")
    };
    let [accepted, rejected] = lists.map(|list| list.into_iter().filter(is_point).collect());
    found.then_some(Arbitration { accepted, rejected })
}
