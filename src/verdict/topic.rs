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
    EARLIER = r"\b(?:previous(?:ly)?|prior|earlier|original|old|last|cycle[ -][0-9]+(?:'s)?|round[ -][0-9]+)\b",
    r".*\b(?:findings?|issues|reviews?|comments|feedback|items|points|cycles?|rounds?|reported|raised)\b",
    r"|\b(?:findings|issues) from\b|^(?:re-?review|follow-up on|status of|disput|fix verification|verification of fix)",
    r"|上一?[轮次]|之前的"
);
pattern!(SETTLED = r"\b(?:fixed|resolved|addressed|closed|waived|withdrawn)\b|已修复|已解决");
pattern!(
    SETTLED_TITLE =
        r"^(?:(?:now|all|verified|confirmed|findings|issues) )*(?:fixed|resolved|addressed|closed|waived|withdrawn)\b"
);
pattern!(OPEN = r"\b(?:still|open|unresolved|unfixed|outstanding|remaining|not|partially|partly|new)\b");
pattern!(
    OPEN_TITLE = r"^(?:still (?:open|outstanding|present)|open|unresolved|outstanding|remaining|new|",
    r"(?:not|partially|partly) (?:yet )?(?:fixed|resolved|addressed))$"
);
pattern!(
    CHECKS = r"\b(?:checked|verified|confirmed|reviewed|inspected|examined|traced|looked (?:at|for)|ruled out|",
    r"i read|i ran|checks|checklist|verification|acceptance criteria|strengths|positives?|praise|highlights|",
    r"well|good|i liked?|non-issues|not findings|commands run|test results)\b|优点|已检查"
);
pattern!(
    FINDINGS = r"\b(?:",
    FAULTS,
    r")(?: (?:found|identified|noted|raised|remaining|list|by [a-z]+|in detail|to [a-z]+|(?:in )?this [a-z]+))?$",
    r"|^(?:(?:required|requested|suggested|recommended|needed) (?:changes|fixes)|(?:changes|fixes) (?:required|",
    r"requested|needed)|(?:must|should|to)[ -](?:fix|address)|(?:non[ -]?)?blocking|important|comments|",
    r"nice[ -]to[ -]have|optional|areas? for improvement|what (?:needs|must|to) .*|before merg[a-z]+)$|问题$|^发现$|^建议$"
);
pattern!(ANNOUNCES = r"\b(?:", FAULTS, r"|issue|problem|bug|nit|concern|suggestion|to (?:fix|change|address))\b");
pattern!(DENIES = r"\b(?:no|none|nothing|without|zero)\b|n't\b");
pattern!(
    NOTES = r"^(?:[a-z-]+ )?(?:summary|overview|notes?|observations?|remarks|context|scope|conclusion|assessment|",
    r"rationale|reasoning|background|limitations|risks?|questions|next steps|tests|testing)\b(?: (?:of|for|on) .*)?$",
    r"|^overall$|总结|备注"
);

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
    Assessment(Subject),
    /// Praise, and what was checked.
    Checks,
    Notes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subject {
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
        let is_short = words <= 5 && !title.contains(':');
        let first_part = title.split(" - ").next().unwrap_or(title);
        Some(match () {
            () if EVIDENCE.is_match(title) => Self::Assessment(Subject::Evidence),
            () if VALIDATION.is_match(title) => Self::Assessment(Subject::Validation),
            () if BOTH.is_match(title) => Self::Assessment(Subject::Both),
            () if grade(title).is_some() || (title.is_empty() && severity_in(written).is_some()) => {
                Self::Findings(severity_in(written))
            }
            () if words <= 9 && EARLIER.is_match(title) && !title.starts_with("new ") => Self::of_earlier(written),
            () if !is_short => return None,
            () if OPEN_TITLE.is_match(title) => Self::Findings(None),
            () if SETTLED_TITLE.is_match(title) && !OPEN.is_match(written) => Self::Settled,
            () if title.starts_with("no ") || NOTES.is_match(title) => Self::Notes,
            () if FINDINGS.is_match(title) && !title.starts_with("non-issues") => Self::Findings(severity_in(written)),
            () if CHECKS.is_match(first_part) => Self::Checks,
            () => return None,
        })
    }

    /// Reads a plain sentence that ends in a colon, such as `I found two problems:`.
    pub fn of_introduction(sentence: &str) -> Option<Self> {
        let last = sentence.rsplit(". ").next().unwrap_or(sentence);
        let announces = ANNOUNCES.is_match(last) && !DENIES.is_match(last);
        let only_checks = CHECKS.is_match(last) && (!announces || !(last.contains(" found") || last.contains(',')));
        Self::of_title(last).or(match () {
            () if EARLIER.is_match(last) && !last.contains("new ") => Some(Self::of_earlier(last)),
            () if only_checks => Some(Self::Checks),
            () if announces => Some(Self::Findings(severity_in(last))),
            () => None,
        })
    }

    fn of_earlier(title: &str) -> Self {
        if SETTLED.is_match(title) && !OPEN.is_match(title) { Self::Settled } else { Self::Earlier }
    }

    pub fn lists_findings(self) -> bool {
        matches!(self, Self::Findings(_))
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
