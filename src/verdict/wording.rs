//! What plain prose gives away. Most of this only ever turns a pass into a second request.

use regex::Regex;

use super::text::pattern;

const FAULT: &str = "(?:finding|issue|problem|concern|bug|defect|nit|nitpick|blocker|suggestion|regression)";

pattern!(
    /// `None.`, `No issues found`, but not `None of the callers` or `No test covers it`.
    NOTHING = r"^[(\[ -]*(?:overall,? |findings: )?(?:(?:none|nothing|n/a|nil|0|zero|not applicable",
    r"|all (?:good|clear)|looks good|lgtm)(?: (?:found|identified|noted|observed|remaining|remain|new",
    r"|open|outstanding|further|else|blocking|here|at all|of note|to [a-z]+|worth [a-z]+",
    r"|(?:at|in|for|from) (?:this|the|my) [a-z]+|this [a-z]+|that [a-z ]+))*(?:$|[.,;:!)\]|]| [-(])",
    r"|(?:(?:i|we) (?:found|have|see|saw|identified|noticed) |there (?:are|were|is) )?(?:no|0",
    r"|zero) (?:[a-z0-9/,-]+ ){0,5}?(?:",
    FAULT,
    r"s?|comments|changes (?:needed|required|requested))(?:$|[.,;:!)]| [-(]",
    r"| (?:found|identified|were|was|remain|in|to|at|with|from|of|this|that|for|or|and|on|here|noted|worth",
    r"|beyond|other|apart|except|but)\b)|(?:i|we) (?:found|have|see|saw) nothing\b",
    r"|(?:i|we) (?:did not|didn't|could not|couldn't) (?:find|spot|identify) any|(?:无|没有|暂无)(?:$|[.,]|问题|发现)",
    r"|未发现)"
);
pattern!(
    /// What turns a denial round.
    EXCEPTION = r"^[^.]*\b(?:but|except|other than|apart from|aside from|besides|beyond|just|only an?|only one)\b",
    r"|\. (?:however|but|that said|one)\b"
);
pattern!(
    PARTIAL = r"^[^.]*\b(?:blocking|blockers?|critical|major|serious|significant|high|p[0-3]|functional",
    r"|correctness)\b"
);
pattern!(
    TALLY = r"^(?:[0-9]+(?: ",
    FAULT,
    r"s?)?|none|nothing|n/a|no (?:",
    FAULT,
    r"s|comments))(?: (?:found|identified|noted|remaining|to [a-z]+|worth [a-z]+|this [a-z]+))?(?:\)?$",
    r"|\.(?:$| )|;| [-(|]|\] no |,? [a-z0-9 -]{1,16}: ?(?:[0-9]|none))"
);
pattern!(
    COUNT = r"^[0-9]+(?:$| ?[-,|/()]| (?:total|found|",
    FAULT,
    r"s?)\b)|^(?:please )?see\b|\b(?:findings|details|review|report|list)(?: [a-z]+){0,3} (?:in",
    r"|to) [^ ]+\.(?:md|json|txt)\.?$"
);
pattern!(
    /// `two nits`, `High: 1`, `findings below`, `Correctness: FAIL`
    PROMISE = r"\b(?:[1-9][0-9]*|one|two|three|four|five|few|some|several",
    r"|couple of) (?:(?:minor|small|tiny|new|more|optional|non-blocking|blocking|critical|major|high",
    r"|medium|low|real|p[0-3]) )*",
    FAULT,
    r"s?\b|\b(?:critical|high|medium|low|major|minor|p[0-3]|",
    FAULT,
    r"s?(?: found)?) ?[:|] ?[1-9][0-9]*(?:$|[ ,.|])|\b(?:",
    FAULT,
    r"s) (?:are |is )?(?:below|above|inline|listed in|written to|in [^ ]+\.md)|\bsee [^ ]+ for (?:the |my )?",
    FAULT,
    r"|^[a-z ]{1,30}[:|] ?(?:fail(?:ed)?|issues|needs changes)(?:$| ?[-(|.])"
);
pattern!(
    /// Findings that are counted in such a sentence are history.
    PAST = r"\b(?:fixed|fixes|resolve[sd]|addresse[sd]|previous|earlier|prior|last|gone|ruled out|turned out",
    r"|cycle [0-9])\b"
);
pattern!(
    RETRACTION = r"\b(?:approval|pass|verdict) (?:is |remains )?(?:only )?(?:conditional|contingent|provisional",
    r"|tentative|subject to|depends|assumes|holds only|only (?:holds|applies|stands))",
    r"|\b(?:conditional|provisional)(?:ly)? (?:approv|pass)",
    r"|^(?:provided|assuming|as long as|on condition|subject to|pending|only if",
    r"|once (?:you|ci|that|this|these))\b|\b(?:do not|don't|cannot|can't|should not|shouldn't",
    r"|must not|not ready to|not safe to) (?:yet )?(?:be )?(?:merged?|approve|ship|sign off)(?:$",
    r"|[.,;:!]| (?:this|it|yet|until|before|without|as)\b)|\bi (?:am |'m )?request(?:ing)? changes",
    r"|\b(?:chang(?:e|ing)|revis(?:e|ing)|withdraw(?:ing)?|retract(?:ing)?) (?:my|the",
    r"|that) (?:verdict|approval|pass)\b|\b(?:verdict (?:should be|is now|is actually|becomes)",
    r"|on second thought|scratch that|i take that back)\b",
    r"|\b(?:i (?:will|would|can|'ll)|happy to) approve (?:once|if|after|when)",
    r"|\b(?:could not|couldn't|cannot|can't|unable to|not able to|did not",
    r"|didn't) (?:actually )?(?:see|read|access|open|find|review|inspect|view) (?:the |any |this ",
    r"|your )(?:diff|changes?|code|files|branch|repo|repository|work|worktree)(?:$|[.,;:]| [a-z]+ )",
    r"|\bdiff (?:is|was) empty|\bnothing to review\b"
);
pattern!(
    /// `must be fixed`, `there is a race`
    DEMAND = r"\b(?:must|should|needs? to|ha(?:s|ve) to) be (?:fixed|addressed|corrected|resolved)\b",
    r"|\bplease (?:fix|add|remove|rename|change|update|address)\b",
    r"|\b(?:fix|address|add|remove)\b[^.]{0,80} before (?:you )?merg",
    r"|\b(?:there is|there's|i found|i noticed|i spotted|introduces|has) (?:still )?(?:a|an",
    r"|one) (?:[a-z-]+ ){0,2}(?:bug|race|leak|regression|vulnerability|defect|typo|injection)(?:$|[.,:;]",
    r"| (?:in|at|on|when|where|that|here|condition)\b)",
    r"|\b(?:one|a) (?:small|minor|tiny) (?:thing|point|quibble)\b"
);
pattern!(
    /// `should close`, `leaks`, `is wrong`
    COMPLAINT = r"\b(?:should(?: not|n't)? [a-z]+|must [a-z]+|needs? (?:to|an?)|ought to|consider [a-z]+ing",
    r"|could (?:be|use)|would be (?:better|clearer|nicer)",
    r"|(?:is|are) (?:wrong|incorrect|broken|missing|unused|unsafe|never [a-z]+ed",
    r"|not (?:checked|handled|closed|validated|escaped|tested))",
    r"|(?:will|can|would|may) (?:crash|panic|leak|overflow|deadlock|corrupt)|crashes|panics|leaks",
    r"|overflows|deadlocks|corrupts|divides by zero|off[ -]by[ -]one|fails to|silently|swallows|loses",
    r"|incorrectly|breaks|forgets|typo|sql injection|vulnerable|fix:)"
);
pattern!(
    NEGATION = r"\b(?:no|not|none|nothing|never|neither|nor|without|zero|cannot|used to|prevents?|avoids?|guards?",
    r"|fixes|previously|before|whether|if|old)\b|n't\b"
);
pattern!(
    APPROVAL = r"^(?:\[x\] )?(?:i |we )?(?:also )?(?:checked|verified|confirmed|reviewed|traced|read|ran|inspected",
    r"|good|nice|great|praise|well done|thanks)\b",
    r"|\b(?:correctly|looks (?:good|fine|right|correct)|(?:is|are) (?:correct|fine|sound))\b[^,;.]*\.?$"
);
pattern!(CONTRAST = r"\b(?:but|however|except|although|though|only|not|never|instead)\b|n't\b");
pattern!(
    REPORTED = r"\b(?:previous|earlier|prior|last (?:cycle|round|time)|(?:cycle|round) [0-9] (?:ended|was)|said",
    r"|says|wrote|claims?|example|sample|fixture|template|outputs?|prints?|printed|returns?|emits?",
    r"|contains?|would be)\b"
);
pattern!(ECHO = r"\bp0 ?\| ?p1 ?\| ?p2\b");

/// How much of `No findings` an entry says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Denial {
    Total,
    /// `No blocking findings` leaves room for lesser ones.
    Partial,
    /// `None, except…`
    WithException,
}

pub fn denial(plain: &str) -> Option<Denial> {
    if !NOTHING.is_match(plain) {
        None
    } else if EXCEPTION.is_match(plain) {
        Some(Denial::WithException)
    } else if PARTIAL.is_match(plain) {
        Some(Denial::Partial)
    } else {
        Some(Denial::Total)
    }
}

/// `The change is small and correct. No issues found.`
pub fn closing_denial(plain: &str) -> Option<Denial> {
    let (before, last) = plain.rsplit_once(". ")?;
    denial(last).filter(|_| !last.contains("other") && !last.contains("else") && !complains(before))
}

/// The words after a severity only say how many there are: `none found`, `0 · High: 2`.
pub fn is_tally(plain: &str) -> bool {
    TALLY.is_match(plain)
}

/// A number of findings, or a pointer to them, in place of a finding.
pub fn is_count(plain: &str) -> bool {
    COUNT.is_match(plain)
}

/// It says that there are findings, which must then be listed somewhere.
pub fn promises_findings(plain: &str) -> bool {
    plain.split(". ").any(|sentence| !PAST.is_match(sentence) && affirms(&PROMISE, sentence))
}

/// It takes back or conditions a pass, or admits that the work went unseen.
pub fn undermines_pass(plain: &str) -> bool {
    plain.split(". ").any(|sentence| RETRACTION.is_match(sentence))
}

/// It asks for a change in so many words.
pub fn demands(plain: &str) -> bool {
    affirms(&DEMAND, plain)
}

/// It sounds like a fault. Too loose to use on prose that points at no line.
pub fn complains(plain: &str) -> bool {
    affirms(&COMPLAINT, plain)
}

/// It reports a check or gives praise, without reservation.
pub fn approves(plain: &str) -> bool {
    APPROVAL.is_match(plain) && !CONTRAST.is_match(plain) && !complains(plain)
}

/// It introduces somebody else's words, or a program's.
pub fn introduces_exhibit(plain: &str) -> bool {
    REPORTED.is_match(plain.rsplit(". ").next().unwrap_or(plain))
}

/// It repeats the request's list of severities.
pub fn echoes_template(plain: &str) -> bool {
    plain.contains("[severity") && ECHO.is_match(plain)
}

/// Whether a clause holds the phrase with no negation before it.
pub fn affirms(phrase: &Regex, plain: &str) -> bool {
    let mut clauses = plain.split(". ").flat_map(|sentence| sentence.split(';')).flat_map(|part| part.split(" but "));
    phrase.is_match(plain)
        && clauses.any(|clause| phrase.find(clause).is_some_and(|found| !NEGATION.is_match(&clause[..found.start()])))
}
