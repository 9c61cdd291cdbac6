//! What a section is about, and what a field of a finding holds, told from their titles.

use super::tag::{grade, severity_in};
use super::text::{pattern, word_count};
use crate::model::review::Severity;

const FAULTS: &str = "findings?|issues|problems|concerns|bugs|defects|nits|nitpicks|suggestions|blockers|warnings|\
                      recommendations|improvements|violations|regressions|(?:review|inline) comments|action items";

pattern!(TRIMMINGS = r"^(?:[0-9]+|[ivx]+)[.)] |\([^)]*\)|\[[^\]]*\]|[:.]$");
pattern!(
    EVIDENCE = r"^(?:(?:ui|visual) )?evidence(?: review| assessment| quality)?$|^review of (?:the )?evidence$|^证据"
);
pattern!(
    VALIDATION = r"^validation(?: review| assessment| quality)?$|^review of (?:the )?validation$|^验证(?:审查|评审)"
);
pattern!(BOTH = r"^(?:evidence (?:and|&|/) validation|validation (?:and|&|/) evidence)(?: reviews?)?$");
pattern!(
    EARLIER = r"\b(?:previous(?:ly)?|prior|earlier|original|old|last|cycle[ -][0-9]+(?:'s)?",
    r"|round[ -][0-9]+)\b.*\b(?:findings?|issues|reviews?|comments|feedback|items|points|cycles?|rounds?",
    r"|reported|raised)\b|\b(?:findings|issues) from\b",
    r"|^(?:re-?review|follow-up on|status of|disput|fix verification|verification of fix)|上一?[轮次]|之前的"
);
pattern!(SETTLED = r"\b(?:fixed|resolved|addressed|closed|waived|withdrawn)\b|已修复|已解决");
pattern!(
    SETTLED_TITLE = r"^(?:(?:now|all|verified|confirmed|findings|issues) )*(?:fixed|resolved|addressed|closed",
    r"|waived|withdrawn)\b"
);
pattern!(OPEN = r"\b(?:still|open|unresolved|unfixed|outstanding|remaining|not|partially|partly|new)\b");
pattern!(
    OPEN_TITLE = r"^(?:still (?:open|outstanding|present)|open|unresolved|outstanding|remaining|new",
    r"|(?:not|partially|partly) (?:yet )?(?:fixed|resolved|addressed))$"
);
pattern!(
    CHECKS = r"\b(?:checked|verified|confirmed|reviewed|inspected|examined|traced|looked (?:at|for)|ruled out",
    r"|i read|i ran|checks|checklist|verification|acceptance criteria|strengths|positives?|praise",
    r"|highlights|well|good|fine|i liked?|non-issues|not findings|commands run|test results)\b|优点|已检查"
);
pattern!(
    FINDINGS = r"\b(?:",
    FAULTS,
    r")(?: (?:found|identified|noted|raised|remaining|list|by [a-z]+|in detail|to [a-z]+",
    r"|(?:in )?this [a-z]+))?$|^(?:(?:required|requested|suggested|recommended|needed) (?:changes|fixes)",
    r"|(?:changes|fixes) (?:required|requested|needed)|(?:must|should|to)[ -](?:fix|address)",
    r"|(?:non[ -]?)?blocking|important|comments|nice[ -]to[ -]have|optional|areas? for improvement",
    r"|what (?:needs|must|to) .*|before merg[a-z]+)$|问题$|^发现$|^建议$"
);
pattern!(ANNOUNCES = r"\b(?:", FAULTS, r"|issue|problem|bug|nit|concern|suggestion|to (?:fix|change|address))\b");
pattern!(DENIES = r"\b(?:no|none|nothing|without|zero)\b|n't\b");
pattern!(
    NOTES = r"^(?:[a-z-]+ )?(?:summary|overview|notes?|observations?|remarks|context|scope|conclusion|assessment",
    r"|rationale|reasoning|background|limitations|risks?|questions|assumptions|next steps|tests",
    r"|testing)\b(?: (?:of|for|on|and|or|/|&) .*)?$|^overall$",
    r"|^no (?:[a-z]+ )?(?:findings|issues|problems|concerns)\b|^non-issues|总结|备注"
);

pattern!(
    /// Notes that are called lesser are findings by another name.
    LESSER = r"\b(?:non[ -]?blocking|optional)\b"
);

/// What a section is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    /// No title has said what this is.
    Untitled,
    Verdict,
    /// With the severity that the title gives to all below it.
    Findings(Option<Severity>),
    /// Findings of an earlier cycle, each with its own outcome.
    Earlier,
    /// Findings of an earlier cycle that the title says are done with.
    Settled,
    Assessment(RatingSubject),
    /// Praise, and what was checked.
    Checks,
    Notes,
}

/// What a rating is of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RatingSubject {
    Evidence,
    Validation,
    Both,
}

impl Topic {
    /// Reads a plain heading, label or JSON key.
    pub fn of_title(written: &str) -> Option<Self> {
        let title = TRIMMINGS.replace_all(written, "");
        let title = title.trim();
        let words = word_count(title);
        let topic = if EVIDENCE.is_match(title) {
            Self::Assessment(RatingSubject::Evidence)
        } else if VALIDATION.is_match(title) {
            Self::Assessment(RatingSubject::Validation)
        } else if BOTH.is_match(title) {
            Self::Assessment(RatingSubject::Both)
        } else if grade(title).is_some() || (title.is_empty() && severity_in(written).is_some()) {
            Self::Findings(severity_in(written))
        } else if words <= 9 && EARLIER.is_match(title) && !title.starts_with("new ") {
            Self::of_earlier(written)
        } else if words > 5 || title.contains(':') {
            return None;
        } else if SETTLED_TITLE.is_match(title) && !OPEN.is_match(written) {
            Self::Settled
        } else if NOTES.is_match(title) && !LESSER.is_match(written) {
            Self::Notes
        } else if CHECKS.is_match(title) && !FINDINGS.is_match(title) {
            Self::Checks
        } else if OPEN_TITLE.is_match(title) || FINDINGS.is_match(title) || NOTES.is_match(title) {
            Self::Findings(severity_in(written))
        } else {
            return None;
        };
        Some(topic)
    }

    /// Reads a plain sentence that ends in a colon, such as `I found two problems:`.
    pub fn of_introduction(sentence: &str) -> Option<Self> {
        let last = sentence.rsplit(". ").next().unwrap_or(sentence);
        let announces = ANNOUNCES.is_match(last) && !DENIES.is_match(last);
        let only_checks = CHECKS.is_match(last) && (!announces || !(last.contains(" found") || last.contains(',')));
        if let Some(topic) = Self::of_title(last) {
            Some(topic)
        } else if EARLIER.is_match(last) && !last.contains("new ") {
            Some(Self::of_earlier(last))
        } else if only_checks {
            Some(Self::Checks)
        } else {
            announces.then(|| Self::Findings(severity_in(last)))
        }
    }

    fn of_earlier(title: &str) -> Self {
        if SETTLED.is_match(title) && !OPEN.is_match(title) { Self::Settled } else { Self::Earlier }
    }

    pub fn lists_findings(self) -> bool {
        matches!(self, Self::Findings(_))
    }

    pub fn holds_entries(self) -> bool {
        self.lists_findings() || self.looks_back()
    }

    /// Findings take the severity of the section around them, unless that would make them harmless.
    pub fn within(self, outer: Self) -> Self {
        match (self, outer) {
            (Self::Findings(None), Self::Findings(severity)) if severity != Some(Severity::StyleOnly) => outer,
            _ => self,
        }
    }

    pub fn looks_back(self) -> bool {
        matches!(self, Self::Earlier | Self::Settled)
    }
}

/// A labelled part of one finding: a line of a record, a column or a JSON key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Id,
    Severity,
    Location,
    Line,
    Status,
    Claim,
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
            "status" | "state" | "resolution" | "outcome" | "disposition" | "状态" => Self::Status,
            "title" | "claim" | "finding" | "issue" | "problem" | "description" | "what" | "message" | "问题"
            | "说明" => Self::Claim,
            "evidence" | "validation" | "consequence" | "impact" | "why" | "why it matters" | "fix" | "suggestion"
            | "suggested fix" | "recommended fix" | "proposed fix" | "recommendation" | "remediation" | "details"
            | "detail" | "repro" | "reproduction" | "scenario" | "example" | "expected" | "actual" | "confidence"
            | "category" | "type" | "rationale" | "reason" | "risk" | "note" | "test" | "input" | "verified"
            | "verification" | "建议" | "影响" => Self::Detail,
            _ => return None,
        })
    }
}
