//! One agent checks the claims of other vendors' models. Only what it confirms at a line can block.

use serde::{Deserialize, Serialize};

use super::Panel;
use crate::machine::request::Ask;
use crate::model::id::SeatId;
use crate::model::review::{Severity, Unreadable};
use crate::model::text::excerpt;
use crate::model::turn::Failure;
use crate::verdict::read_severity;
use crate::verdict::records::{Record, read_records, reports_nothing};

pub const VERIFIER: SeatId = SeatId(1);
/// So many words in a row, or a whole shorter sentence, are a quotation and no paraphrase.
const QUOTATION: usize = 8;
const SHORTEST_SENTENCE: usize = 3;
const VERDICT_TOKENS: [&str; 8] =
    ["APPROVE", "REQUEST CHANGES", "REQUEST_CHANGES", "CHANGES_REQUESTED", "LGTM", "VERDICT", "REVISE", "BLOCKED"];
const WITHHELD: &str = "(The verifier repeated the vendor's words, so they are left out.)";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    Verified,
    Refuted,
    Unverifiable,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ruling {
    pub vendor: String,
    pub fate: Fate,
    /// Only a verified claim has one.
    pub severity: Option<Severity>,
    pub location: Option<String>,
    pub paraphrase: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verification {
    /// What the claims are about, in a phrase.
    pub target: String,
    /// Each vendor's name and output.
    pub outputs: Vec<(String, String)>,
    pub rulings: Option<Vec<Ruling>>,
    absent: Vec<(SeatId, Failure)>,
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace()
        .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase())
        .filter(|word| !word.is_empty())
        .collect()
}

impl Verification {
    pub fn new(target: String, outputs: Vec<(String, String)>) -> Self {
        Self { target, outputs, rulings: None, absent: Vec::new() }
    }

    fn quotes_a_vendor(&self, paraphrase: &str) -> bool {
        let own = format!(" {} ", words(paraphrase).join(" "));
        let sentences =
            self.outputs.iter().flat_map(|(_, output)| output.lines()).flat_map(|line| line.split(". ")).map(words);
        let mut long_enough = sentences.filter(|sentence| sentence.len() >= SHORTEST_SENTENCE);
        VERDICT_TOKENS.iter().any(|token| paraphrase.contains(token))
            || long_enough
                .any(|it| it.windows(QUOTATION.min(it.len())).any(|run| own.contains(&format!(" {} ", run.join(" ")))))
    }

    fn ruling(&self, record: &Record) -> Option<Ruling> {
        let named = record.plain("vendor").unwrap_or_default().to_lowercase();
        let vendor = self.outputs.iter().find(|(vendor, _)| named.contains(vendor)).or(self.outputs.first())?.0.clone();
        let has_line = |place: &&str| {
            place.rsplit_once(':').is_some_and(|(_, line)| line.starts_with(|c: char| c.is_ascii_digit()))
        };
        let location =
            record.plain("location").and_then(|text| text.split([' ', '`', ',']).find(has_line)).map(str::to_owned);
        // Without a line that was checked, a claim is neither confirmed nor refuted.
        let fate = match words(record.plain("fate")?).as_slice() {
            [word] if word == "verified" && location.is_some() => Fate::Verified,
            [word] if word == "refuted" && location.is_some() => Fate::Refuted,
            [_] => Fate::Unverifiable,
            _ => return None,
        };
        let severity =
            (fate == Fate::Verified).then(|| record.plain("severity").and_then(read_severity).unwrap_or(Severity::P2));
        Some(Ruling { vendor, fate, severity, location, paraphrase: excerpt(record.get("claim")?, usize::MAX) })
    }
}

impl Panel for Verification {
    fn questions(&self) -> Vec<(SeatId, Ask)> {
        Vec::from_iter((self.rulings.is_none() && self.absent.is_empty()).then_some((VERIFIER, Ask::Verify)))
    }

    fn hear(&mut self, _: SeatId, answer: &str, last_chance: bool) -> Result<(), Unreadable> {
        let records = read_records(answer, &["vendor", "fate", "severity", "location", "claim"]);
        let rulings = records.iter().map(|record| self.ruling(record)).collect::<Option<Vec<_>>>();
        let mut rulings =
            rulings.filter(|all| !all.is_empty() || reports_nothing(answer)).ok_or(Unreadable::NoRecords)?;
        for ruling in rulings.iter_mut().filter(|ruling| self.quotes_a_vendor(&ruling.paraphrase)) {
            if !last_chance {
                return Err(Unreadable::Quoted);
            }
            ruling.paraphrase = WITHHELD.to_owned();
        }
        self.rulings = Some(rulings);
        Ok(())
    }

    fn absent(&mut self) -> &mut Vec<(SeatId, Failure)> {
        &mut self.absent
    }

    fn found_fault(&self) -> bool {
        self.rulings
            .iter()
            .flatten()
            .any(|ruling| ruling.severity.is_some_and(|severity| severity != Severity::StyleOnly))
    }
}
