//! What a reviewer said, once it has been read.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::location::Places;

/// Ordered from the gravest down, so `a <= b` reads "at least as grave as".
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Severity {
    P0,
    P1,
    P2,
    P3,
    #[serde(rename = "nit")]
    Nit,
    #[serde(rename = "style-only")]
    StyleOnly,
}

impl Severity {
    pub const ALL: [Self; 6] = [Self::P0, Self::P1, Self::P2, Self::P3, Self::Nit, Self::StyleOnly];

    /// Whether it is a nit, or milder still.
    pub fn is_nit(self) -> bool {
        self >= Self::Nit
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::P0 => "P0",
            Self::P1 => "P1",
            Self::P2 => "P2",
            Self::P3 => "P3",
            Self::Nit => "nit",
            Self::StyleOnly => "style-only",
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl std::str::FromStr for Severity {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|severity| severity.name().eq_ignore_ascii_case(word));
        known.ok_or_else(|| format!("`{word}` is no severity; use P0, P1, P2, P3, nit or style-only"))
    }
}

/// A reviewer's conclusion.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Verdict {
    Pass,
    Issues,
    Blocked,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "PASS",
            Self::Issues => "ISSUES",
            Self::Blocked => "BLOCKED",
        })
    }
}

/// What a finding is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    Work,
    Evidence,
    Validation,
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Work => "Work",
            Self::Evidence => "Evidence",
            Self::Validation => "Validation",
        })
    }
}

/// One finding in its reviewer's own words.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Remark {
    pub severity: Severity,
    pub location: Option<String>,
    pub text: String,
}

impl Remark {
    /// Writes its place from the worktree's root.
    pub fn resolve(&mut self, places: &Places) {
        if let Some(resolved) = self.location.as_ref().and_then(|written| places.get(written)) {
            self.location = Some(resolved.clone());
        }
    }
}

/// A reviewer's opinion of the worker's evidence or validation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Assessment {
    pub text: String,
    /// The reviewer calls it weak or missing.
    pub lacking: bool,
}

/// One answer of a reviewer's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Review {
    /// As the reviewer wrote it, whatever the findings say.
    pub stated: Verdict,
    pub findings: Vec<Remark>,
    pub evidence: Option<Assessment>,
    pub validation: Option<Assessment>,
    /// All that it says besides the verdict, the findings, weak ratings and bare good ones.
    pub other_words: String,
    /// It has no other words, and no finding runs on into words that may be about something else.
    pub is_plain: bool,
}

impl Review {
    /// The verdict once the findings are weighed: any that is not style-only overrules a pass.
    pub fn verdict(&self) -> Result<Verdict, Unreadable> {
        let blocks = self.findings.iter().any(|finding| finding.severity != Severity::StyleOnly);
        match self.stated {
            Verdict::Blocked => Ok(Verdict::Blocked),
            _ if blocks => Ok(Verdict::Issues),
            Verdict::Pass => Ok(Verdict::Pass),
            Verdict::Issues => Err(Unreadable::NothingToFix),
        }
    }

    pub fn weak_ratings(&self) -> impl Iterator<Item = (Subject, &str)> {
        [(Subject::Evidence, &self.evidence), (Subject::Validation, &self.validation)]
            .into_iter()
            .filter_map(|(subject, rating)| Some((subject, rating.as_ref().filter(|it| it.lacking)?.text.as_str())))
    }

    /// The verdict for a reader who will not see the text: a weak rating overrules a pass too, and a pass must be plain.
    pub fn strict_verdict(&self) -> Result<Verdict, Unreadable> {
        let has_gap = self.weak_ratings().next().is_some();
        match self.verdict() {
            Ok(Verdict::Pass) | Err(_) if has_gap => Ok(Verdict::Issues),
            Ok(Verdict::Pass) if !self.is_plain => Err(Unreadable::WordyPass),
            verdict => verdict,
        }
    }
}

/// Why an answer gives no verdict. The sentences are shown to people and to the reviewer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum Unreadable {
    #[error("it states no verdict")]
    NoVerdict,
    #[error("its verdict is cut short or runs on into other words")]
    Unclear,
    #[error("it states verdicts that contradict each other")]
    Contradictory,
    #[error("it asks for changes but lists no blocking finding")]
    NothingToFix,
    #[error("it lists nothing that blocks but says more than that, and those words may hold a finding")]
    #[serde(alias = "unlisted-findings")]
    WordyPass,
    #[error("it does not hold the records that were asked for")]
    NoRecords,
    #[error("it repeats a vendor's words, and must give each claim in its own")]
    Quoted,
    #[error("it calls a claim verified without the path and line at which it was checked")]
    NoLine,
    #[error("it has fewer rulings than there are claims, and each claim needs its own")]
    PassedOver,
    #[error("it does not show whole between its two marker lines, perhaps because it is taller than its pane")]
    Unframed,
}
