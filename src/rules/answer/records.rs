//! Reads answers that are lists of `Field: value` records, as proposals, audits and verifications are.

use super::text::pattern;

/// Words that models use in place of the names that they were given.
const SYNONYMS: [(&str, &str); 9] = [
    ("file", "location"),
    ("where", "location"),
    ("issue", "claim"),
    ("description", "claim"),
    ("problem", "claim"),
    ("impact", "consequence"),
    ("priority", "severity"),
    ("reason", "rationale"),
    ("fate", "status"),
];
/// Not a field of the author's: the words behind an id that leads a line.
pub const TITLE: &str = "title";

pattern!(NAME = r"[*_`]*([A-Za-z][A-Za-z ]{1,40}?)[*_`]*\s*[:：](?:[*_`]+(?:\s|$)|\s)?");
pattern!(BULLET = r"^[\s>#+-]*(?:\*\s+)?(?:\d+[.)]\s*)?");
pattern!(NEXT_FIELD = r"\s*[|;,·]\s*");
pattern!(
    /// `### A1: a title`, `- **B2** - ACCEPT`, `- **B1 (High)** words`.
    LEAD = r"^[*_`\[]*(?:Finding )?([AB][0-9]{1,4})[*_`\]]*(?:\s*[:.—–-][*_]*\s*(.*)|\s*([(\[].*))?$"
);
pattern!(TABLE_RULE = r"^[\s|:-]+$");

/// One group of `Field: value` lines.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FieldRecord {
    /// Names are as in the `known` list, and values are the author's own text.
    fields: Vec<(&'static str, String)>,
}

impl FieldRecord {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.fields.iter().filter(|(known, _)| *known == name).map(|(_, value)| value.trim()).find(|it| !it.is_empty())
    }

    /// The first line of a value without its markup, for values that are one word or one place.
    pub fn plain(&self, name: &str) -> Option<&str> {
        Some(self.get(name)?.lines().next()?.trim_matches(|c: char| c.is_whitespace() || "*`.".contains(c)))
    }

    fn has(&self, name: &str) -> bool {
        self.fields.iter().any(|(known, _)| *known == name)
    }
}

/// `known` names the fields in lower case. A record ends where its first field, or any that it has, comes again.
pub fn read_records(answer: &str, known: &[&'static str]) -> Vec<FieldRecord> {
    let mut reader = RecordReader { known, ..RecordReader::default() };
    for line in answer.trim_start_matches('\u{feff}').lines() {
        reader.read(line);
        reader.after_blank = line.trim().is_empty();
    }
    reader.close();
    reader.records
}

#[derive(Default)]
struct RecordReader<'a> {
    known: &'a [&'static str],
    records: Vec<FieldRecord>,
    current: FieldRecord,
    /// The last field goes on in the lines that follow.
    is_open: bool,
    after_blank: bool,
    in_code: bool,
    /// The fields of the table that is being read, if its rows are records.
    columns: Vec<Option<&'static str>>,
}

impl RecordReader<'_> {
    fn read(&mut self, line: &str) {
        let words = &line[BULLET.find(line).map_or(0, |bullet| bullet.end())..];
        let (field, is_fence) = (self.field(words), line.trim_start().starts_with("```"));
        let opens_record = field.is_some_and(|(name, _)| self.opens_record(name));
        // A fence inside a value holds code. One around whole records is only a wrapper.
        self.in_code = match is_fence {
            true => !self.in_code && self.is_open,
            false => self.in_code && !(opens_record && line.starts_with(['-', '*'])),
        };
        let lacks_value = self.is_open && self.current.fields.last().is_some_and(|(_, value)| value.trim().is_empty());
        let is_heading = line.starts_with('#') || (line.starts_with("**") && line.trim_end().ends_with("**"));
        let is_paragraph = self.after_blank && !line.starts_with([' ', '\t', '-', '*']) && !line.trim().is_empty();
        let is_row = line.trim_start().starts_with('|');
        self.columns.retain(|_| is_row);
        if self.in_code || is_fence {
            self.continue_with(line);
        } else if is_row {
            self.row(line);
        } else if let Some((name, value)) = field {
            self.fields(name, value);
        } else if let Some(lead) = LEAD.captures(words.trim_end()).filter(|_| self.known.contains(&"id")) {
            self.close();
            self.set("id", &lead[1]);
            self.set(TITLE, lead.get(2).or(lead.get(3)).map_or("", |title| title.as_str()));
        } else if line.starts_with('#') || (is_heading && !lacks_value) {
            self.close();
        } else if (is_paragraph && !lacks_value) || line.starts_with("---") {
            self.is_open = false;
        } else {
            self.continue_with(line);
        }
    }

    fn opens_record(&self, name: &str) -> bool {
        self.known.first() == Some(&name)
    }

    fn name_of(&self, words: &str) -> Option<&'static str> {
        let words = words.trim_matches(['*', '`', '_', ' ', ':']).to_lowercase();
        let meant = SYNONYMS.iter().find(|(synonym, _)| *synonym == words).map_or(words.as_str(), |(_, name)| name);
        let is_named = |name: &&str| {
            let rest = meant.strip_prefix(name).filter(|rest| rest.len() < 22);
            rest.is_some_and(|rest| matches!(rest, "" | "s") || (rest.starts_with(' ') && name.len() > 2))
        };
        self.known.iter().copied().find(is_named)
    }

    /// The field with which the text begins, and all that follows its name.
    fn field<'t>(&self, text: &'t str) -> Option<(&'static str, &'t str)> {
        let found = NAME.captures(&text[..text.floor_char_boundary(60)])?;
        let label = found.get(0).filter(|label| label.start() == 0)?;
        Some((self.name_of(&found[1])?, &text[label.end()..]))
    }

    /// A line that opens a record may hold all of it.
    fn fields(&mut self, name: &'static str, value: &str) {
        let (mut name, mut value, may_hold_more) = (name, value, self.opens_record(name));
        while let Some((gap, next)) = NEXT_FIELD
            .find_iter(value)
            .take_while(|_| may_hold_more)
            .find_map(|gap| Some((gap, self.field(&value[gap.end()..])?)))
        {
            self.add(name, &value[..gap.start()]);
            (name, value) = next;
        }
        self.add(name, value);
    }

    fn row(&mut self, line: &str) {
        const ESCAPED: &str = "\u{e000}";
        let row = line.trim().replace(r"\|", ESCAPED);
        let cells: Vec<_> = row.trim_matches('|').split('|').map(|cell| cell.trim().replace(ESCAPED, "|")).collect();
        let names: Vec<_> = cells.iter().map(|cell| self.name_of(cell).filter(|_| cell.len() <= 40)).collect();
        match (names.as_slice(), cells.as_slice()) {
            _ if TABLE_RULE.is_match(&row) => {}
            _ if names.iter().flatten().count() >= 2 && self.columns.is_empty() => self.columns = names,
            // A table of one record has a row for each field.
            ([Some(name), _], [_, value]) if self.columns.is_empty() => self.add(name, value),
            _ if self.columns.is_empty() => {}
            _ => {
                self.close();
                for (name, cell) in self.columns.clone().into_iter().zip(&cells) {
                    if let Some(name) = name {
                        self.set(name, cell);
                    }
                }
            }
        }
    }

    fn add(&mut self, name: &'static str, value: &str) {
        // A heading may already have named the record.
        let is_named_again = self.current.get(name).is_some_and(|lead| value.contains(lead));
        if self.opens_record(name) && is_named_again && self.current.fields.len() <= 2 {
            return;
        } else if self.opens_record(name) || self.current.has(name) {
            self.close();
        }
        self.set(name, value);
    }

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
        let record = std::mem::take(&mut self.current);
        if !record.fields.is_empty() {
            self.records.push(record);
        }
        self.is_open = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decisions(answer: &str) -> Vec<String> {
        let show = |record: FieldRecord| {
            format!("{} {}", record.plain("id").unwrap(), record.plain("decision").or(record.plain(TITLE)).unwrap())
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
            "### A1 (a title)\n\n**Decision:**\n\nACCEPT\n\n---\n\n### A2\n\n**Decision:**\n**REJECT**",
            "```\n- ID: A1\n  Decision: ACCEPT\n```\n\n```\n- ID: A2\n  Decision: REJECT\n```",
            "* `ID`: A1\n  `Decision`: ACCEPT\n* ID: A2, Decision: REJECT; Rationale: x",
            "| ID | Decision | Reason |\n|---|---|---|\n| A1 | ACCEPT | a \\| b |\n| A2 | REJECT | `---` |",
            "### A1\n\n| Field | Value |\n|---|---|\n| Decision | ACCEPT |\n\n- **ID:** A2 | **Decision:** REJECT",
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
}
