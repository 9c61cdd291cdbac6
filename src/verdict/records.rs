//! Reads answers that are lists of `Field: value` records, as proposals, audits and verifications are.

use std::sync::LazyLock;

use regex::Regex;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Record {
    /// Names are as in the `known` list, and values are the author's own text.
    fields: Vec<(&'static str, String)>,
    /// The heading that it stands under, in lower case.
    pub section: String,
}

impl Record {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.fields
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, value)| value.trim())
            .filter(|value| !value.is_empty())
    }

    /// The first line of a value without its markup, for values that are one word or one place.
    pub fn plain(&self, name: &str) -> Option<&str> {
        Some(self.get(name)?.lines().next()?.trim_matches(|c: char| c.is_whitespace() || "*`.".contains(c)))
    }
}

/// `known` names the fields in lower case. A record ends where its first field, or any that it has, comes again.
pub fn read_records(answer: &str, known: &[&'static str]) -> Vec<Record> {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[\s>#*_+-]*(?:\d+[.)]\s*)?[*_]*([A-Za-z][A-Za-z ]{1,40}?)[*_]*\s*[:：](?:[*_]+\s|\s)?(.*)$")
            .expect("constant pattern")
    });
    // `### A1: a title`, `- **B2** - ACCEPT`.
    static LEAD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[#*_+ -]*(?:Finding )?([AB][0-9]{1,4})[*_]*(?:\s*[:.—–-]\s*(.*))?$").expect("constant pattern")
    });
    let name_of = |word: &str| {
        known
            .iter()
            .copied()
            .find(|name| word.trim_matches(['*', ' ']).to_lowercase().starts_with(name) && word.len() < name.len() + 22)
    };
    let mut reader = Reader::default();
    let (mut in_code, mut columns) = (false, Vec::new());
    for line in answer.trim_start_matches('\u{feff}').lines() {
        let field =
            FIELD.captures(line).and_then(|found| Some((name_of(found.get(1)?.as_str())?, found.get(2)?.as_str())));
        let is_fence = line.trim_start().starts_with("```");
        let opens_record = field.is_some_and(|(name, _)| Some(&name) == known.first());
        // A fence inside a value holds code. One around whole records is only a wrapper.
        in_code = if is_fence {
            !in_code && reader.is_open
        } else {
            in_code && !(opens_record && line.starts_with(['-', '*']))
        };
        if in_code || is_fence {
            reader.continue_with(line);
        } else if let Some(row) = line.trim().strip_prefix('|') {
            let cells: Vec<_> = row.trim_end_matches('|').split('|').map(str::trim).collect();
            if cells.iter().filter(|cell| name_of(cell).is_some_and(|name| cell.len() <= name.len() + 4)).count() >= 2 {
                columns = cells.iter().map(|cell| name_of(cell)).collect();
            } else if !row.contains("---") && !columns.is_empty() {
                reader.close();
                columns
                    .iter()
                    .zip(cells)
                    .filter_map(|(name, cell)| name.zip(Some(cell)))
                    .for_each(|(name, cell)| reader.set(name, cell));
            }
        } else if let Some((name, value)) = field {
            if opens_record
                && reader.current.get(name).is_some_and(|lead| reader.current.fields.len() <= 2 && value.contains(lead))
            {
                continue;
            } else if opens_record || reader.current.get(name).is_some() {
                reader.close();
            }
            reader.set(name, value);
        } else if let Some(found) = LEAD.captures(line).filter(|_| known.contains(&"id")) {
            reader.close();
            reader.set("id", &found[1]);
            reader.set("title", found.get(2).map_or("", |title| title.as_str()));
        } else if line.starts_with('#') || (line.starts_with("**") && line.trim_end().ends_with("**")) {
            reader.close();
            reader.current.section = line.to_lowercase();
        } else if reader.after_blank
            && !line.starts_with([' ', '\t'])
            && !line.trim().is_empty()
            && !line.starts_with(['-', '*'])
        {
            reader.is_open = false;
        } else {
            reader.continue_with(line);
        }
        reader.after_blank = line.trim().is_empty();
    }
    reader.close();
    reader.records
}

#[derive(Default)]
struct Reader {
    records: Vec<Record>,
    current: Record,
    /// The last field goes on in the lines that follow.
    is_open: bool,
    after_blank: bool,
}

impl Reader {
    fn set(&mut self, name: &'static str, value: &str) {
        self.current.fields.push((name, value.to_owned()));
        self.is_open = true;
    }

    fn continue_with(&mut self, line: &str) {
        if let Some((_, value)) = self.current.fields.last_mut().filter(|_| self.is_open) {
            value.push('\n');
            value.push_str(line);
        }
    }

    fn close(&mut self) {
        let next = Record { fields: Vec::new(), section: self.current.section.clone() };
        let record = std::mem::replace(&mut self.current, next);
        self.records.extend((!record.fields.is_empty()).then_some(record));
        self.is_open = false;
    }
}

/// Whether an answer without records says that it has nothing to report, as opposed to saying nothing.
pub fn reports_nothing(answer: &str) -> bool {
    static NOTHING: LazyLock<Regex> = LazyLock::new(|| {
        let phrases = r"^[[:^alpha:]]*none[[:^alpha:]]*$|\bno ([a-z-]+ ){0,3}(findings?|issues?|defects?|claims?|problems?)\b|nothing to report";
        Regex::new(&format!("(?im){}", phrases.replace(r"\b", r"(?-u:\b)"))).expect("constant pattern")
    });
    static EXCUSE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?i-u)(could not|couldn't|cannot|can't|unable to) (read|see|access|open|review|inspect)|\bBLOCKED\b",
        )
        .expect("constant pattern")
    });
    NOTHING.is_match(answer) && !EXCUSE.is_match(answer)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decisions(answer: &str) -> Vec<String> {
        let show = |record: Record| {
            format!("{} {}", record.plain("id").unwrap(), record.plain("decision").or(record.plain("title")).unwrap())
        };
        read_records(answer, &["id", "decision", "rationale"]).into_iter().map(show).collect()
    }

    #[test]
    fn records_are_read_however_they_are_laid_out() {
        let layouts = [
            "- ID: A1\n  Decision: ACCEPT\n- ID: A2\n  Decision: REJECT",
            "- ID: A1\n- Decision: ACCEPT\n- Rationale: x\n\n- ID: A2\n- Decision: REJECT",
            "1. **ID:** A1\r\n   **Decision**: `ACCEPT`\r\n2. **ID:** A2\r\n   **Decision:** **REJECT**",
            "### A1: a title\n\nID: A1\nDecision: ACCEPT\n\n### A2\nDecision: REJECT.",
            "```\n- ID: A1\n  Decision: ACCEPT\n```\n\n```\n- ID: A2\n  Decision: REJECT\n```",
            "| ID | Decision |\n|---|---|\n| A1 | ACCEPT |\n| A2 | REJECT |",
            "- A1: ACCEPT\n- **A2** — REJECT",
        ];
        for layout in layouts {
            assert_eq!(decisions(layout), ["A1 ACCEPT", "A2 REJECT"], "{layout}");
        }
    }

    #[test]
    fn a_value_keeps_its_code_and_leaves_out_a_closing_remark() {
        let answer = "- ID: A1\n  Rationale: see\n  ```yaml\n  id: 7\n  ```\n\nHappy to help.";
        let records = read_records(answer, &["id", "rationale"]);
        assert_eq!((records.len(), records[0].get("rationale")), (1, Some("see\n  ```yaml\n  id: 7\n  ```")));
    }

    #[test]
    fn an_agent_that_could_not_look_has_not_found_nothing() {
        assert!(reports_nothing("I have no high-confidence findings.") && reports_nothing("None."));
        assert!(!reports_nothing("I could not read the diff, so no findings.") && !reports_nothing("Hello."));
    }
}
