//! One agent checks the claims of other vendors' models. Only what it confirms at a line can block.

use serde::{Deserialize, Serialize};

use super::{Panel, Protocol};
use crate::model::ask::Ask;
use crate::model::id::SeatId;
use crate::model::review::{Remark, Severity, Unreadable};
use crate::model::text::excerpt;
use crate::model::turn::Failure;
use crate::rules::answer::claims::remarks_in;
use crate::rules::answer::records::{FieldRecord, read_records};
use crate::rules::answer::{named_place, read_severity, reports_nothing};

pub const VERIFIER: SeatId = SeatId(1);
/// So many words in a row, or a whole shorter sentence, are a quotation and no paraphrase.
const QUOTATION: usize = 8;
const SHORTEST_SENTENCE: usize = 3;
const VERDICT_TOKENS: [&str; 8] =
    ["APPROVE", "REQUEST CHANGES", "REQUEST_CHANGES", "CHANGES_REQUESTED", "LGTM", "VERDICT", "REVISE", "BLOCKED"];
const PASSED_OVER: &str = "(The verifier passed over some of its claims. The transcript has them.)";
const WITHHELD: &str = "(The verifier repeated the vendor's words, so they are left out.)";

/// What the verifier made of a claim.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ClaimStatus {
    Verified,
    Refuted,
    Unverifiable,
}

/// The verifier's word on one claim.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Ruling {
    pub vendor: String,
    #[serde(rename = "fate")]
    pub status: ClaimStatus,
    /// Only a verified claim has one.
    pub severity: Option<Severity>,
    pub location: Option<String>,
    pub paraphrase: String,
}

/// The claims to verify, and then the rulings.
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

    pub fn of(protocol: &Protocol) -> Option<&Self> {
        if let Protocol::Verification(verification) = protocol { Some(verification) } else { None }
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

    /// The first vendor that lists more claims than there are rulings. A claim that two have made gets only one.
    fn passed_over(&self, rulings: usize) -> Option<&String> {
        let claims = |output: &str| remarks_in(output).iter().filter(|remark| remark.location.is_some()).count();
        let is_short = |output: &str| !reports_nothing(output) && claims(output) > rulings;
        self.outputs.iter().find(|(_, output)| is_short(output)).map(|(vendor, _)| vendor)
    }

    fn ruling(&self, record: &FieldRecord) -> Option<Ruling> {
        let named = record.plain("vendor").unwrap_or_default().to_lowercase();
        let vendor = self.outputs.iter().find(|(vendor, _)| named.contains(vendor)).or(self.outputs.first())?.0.clone();
        let has_line =
            |place: &String| place.rsplit_once([':', '#']).is_some_and(|(_, line)| line.contains(char::is_numeric));
        let location = record.get("location").and_then(named_place).filter(has_line);
        let status = match words(record.plain("status")?).first()?.as_str() {
            "verified" | "confirmed" => ClaimStatus::Verified,
            // Without a line that was checked, a claim is not refuted.
            "refuted" | "disproved" if location.is_some() => ClaimStatus::Refuted,
            "refuted" | "disproved" | "unverifiable" | "unverified" | "unconfirmed" | "not" | "cannot" => {
                ClaimStatus::Unverifiable
            }
            _ => return None,
        };
        let severity = (status == ClaimStatus::Verified)
            .then(|| record.plain("severity").and_then(read_severity).unwrap_or(Severity::P2));
        Some(Ruling { vendor, status, severity, location, paraphrase: excerpt(record.get("claim")?, usize::MAX) })
    }
}

impl Panel for Verification {
    fn questions(&self) -> Vec<(SeatId, Ask)> {
        if self.rulings.is_none() && self.absent.is_empty() { vec![(VERIFIER, Ask::Verify)] } else { Vec::new() }
    }

    fn take_answer(&mut self, _: SeatId, answer: &str, last_chance: bool) -> Result<(), Unreadable> {
        let records = read_records(answer, &["vendor", "status", "severity", "location", "claim"]);
        // A heading such as "Claim 1" is no record.
        let rulings = records
            .iter()
            .filter(|it| it.get("vendor").or(it.get("status")).is_some())
            .map(|it| self.ruling(it))
            .collect::<Option<Vec<_>>>();
        let mut rulings =
            rulings.filter(|all| !all.is_empty() || reports_nothing(answer)).ok_or(Unreadable::NoRecords)?;
        for ruling in rulings.iter_mut().filter(|ruling| self.quotes_a_vendor(&ruling.paraphrase)) {
            if !last_chance {
                return Err(Unreadable::Quoted);
            }
            ruling.paraphrase = WITHHELD.to_owned();
        }
        for ruling in
            rulings.iter_mut().filter(|ruling| ruling.status == ClaimStatus::Verified && ruling.location.is_none())
        {
            if !last_chance {
                return Err(Unreadable::NoLine);
            }
            (ruling.status, ruling.severity) = (ClaimStatus::Unverifiable, None);
        }
        if let Some(vendor) = self.passed_over(rulings.len()).cloned() {
            if !last_chance {
                return Err(Unreadable::PassedOver);
            }
            let paraphrase = PASSED_OVER.to_owned();
            rulings.push(Ruling {
                vendor,
                status: ClaimStatus::Unverifiable,
                severity: None,
                location: None,
                paraphrase,
            });
        }
        self.rulings = Some(rulings);
        Ok(())
    }

    fn absent(&mut self) -> &mut Vec<(SeatId, Failure)> {
        &mut self.absent
    }

    fn findings(&self) -> Vec<(SeatId, Remark)> {
        let fault = |ruling: &Ruling| {
            let severity = ruling.severity.filter(|&severity| severity != Severity::StyleOnly)?;
            Some((VERIFIER, Remark { severity, location: ruling.location.clone(), text: ruling.paraphrase.clone() }))
        };
        self.rulings.as_deref().unwrap_or_default().iter().filter_map(fault).collect()
    }
}
