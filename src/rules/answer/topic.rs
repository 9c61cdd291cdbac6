//! What a section is about, and what a field of a finding holds, told from their titles.

use super::tag::{SEVERITY, grade, severity_in};
use super::text::pattern;
use crate::model::review::Severity;

/// No known title is longer, and trimming an endless line would take quadratic time.
const LONGEST_TITLE: usize = 120;

pattern!(TRIMMINGS = r"^(?:[0-9]+|[ivx]+)[.)] |\([^)]*\)|\[[^\]]*\]|[:.]$");
pattern!(
    /// Captures the evidence, the validation or both.
    RATING = r"^(?:review of (?:the )?|ui |visual )?(?:(evidence|证据.*)|(validation|验证(?:审查|评审).*)",
    r"|((?:evidence|validation) (?:and|&|/) (?:evidence|validation)))(?: reviews?| assessment| quality)?$"
);
pattern!(
    FINDINGS =
        r"^(?:(?:new|additional|other|open|remaining|key|main|full|review|optional|a few|some|(?:non-?)?blocking|",
    SEVERITY,
    r"|priority|severity)[ -])*(?:findings|issues|problems|concerns|bugs|comments|nits|nitpicks|suggestions",
    r"|(?:required|requested) changes|(?:must|should)[ -]fix|问题)(?: found)?$"
);

/// What a section is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Verdict,
    /// Holds the severity that the title gives to the findings below it.
    Findings(Option<Severity>),
    Rating(RatingSubject),
    /// The section has no title, or an unknown one.
    Other,
}

/// What a rating is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RatingSubject {
    Evidence,
    Validation,
    Both,
}

impl Topic {
    /// Reads a plain heading, label or JSON key.
    pub fn of_title(written: &str) -> Option<Self> {
        if written.len() > LONGEST_TITLE {
            return None;
        }
        let title = TRIMMINGS.replace_all(written, "");
        let title = title.trim();
        if let Some(found) = RATING.captures(title) {
            return Some(Self::Rating(match (found.get(1), found.get(2)) {
                (Some(_), _) => RatingSubject::Evidence,
                (_, Some(_)) => RatingSubject::Validation,
                _ => RatingSubject::Both,
            }));
        }
        let severity = severity_in(written);
        let is_known = FINDINGS.is_match(title) || grade(title).is_some() || (title.is_empty() && severity.is_some());
        is_known.then_some(Self::Findings(severity))
    }

    pub fn lists_findings(self) -> bool {
        matches!(self, Self::Findings(_))
    }

    pub fn severity(self) -> Option<Severity> {
        if let Self::Findings(severity) = self { severity } else { None }
    }

    /// A subsection inherits the severity of the section around it. Style-only is not inherited, since it never blocks.
    pub fn within(self, outer: Self) -> Self {
        match (self, outer) {
            (Self::Findings(None), Self::Findings(severity)) if severity != Some(Severity::StyleOnly) => outer,
            _ => self,
        }
    }
}

/// A labelled part of one finding: a line of a record, a column or a JSON key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Id,
    Severity,
    Location,
    Line,
    Text,
    /// A part of a finding whose label could be mistaken for a severity, a rating or a verdict.
    Detail,
}

impl Field {
    pub fn named(label: &str) -> Option<Self> {
        Some(match label {
            "id" | "finding id" | "#" => Self::Id,
            "severity" | "sev" | "priority" | "level" | "严重程度" | "严重性" | "级别" => Self::Severity,
            "location" | "locations" | "loc" | "file" | "files" | "path" | "file path" | "filename" | "file name"
            | "where" | "file:line" | "file/line" | "code location" | "absolute file path" | "artifact" | "位置"
            | "文件" => Self::Location,
            "line" | "lines" | "line(s)" | "line number" | "line range" | "start line" | "line start" | "行号" => {
                Self::Line
            }
            "title" | "claim" | "finding" | "issue" | "problem" | "description" | "what" | "message" | "问题"
            | "说明" => Self::Text,
            "evidence" | "validation" | "suggestion" | "recommendation" | "fix" => Self::Detail,
            _ => return None,
        })
    }
}
