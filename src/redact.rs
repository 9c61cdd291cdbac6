//! The one place where credentials are taken out of text, before it is stored, shown or passed on.

use std::sync::LazyLock;

use regex::Regex;

pub const MASK: &str = "[REDACTED]";

/// Each starts at a word boundary, so `task-runner.rs` holds no key. `keep` is the part that names the secret.
const CREDENTIALS: [&str; 10] = [
    r"\bsk-[A-Za-z0-9_-]{6,}",
    r"\bxai-[A-Za-z0-9]{20,}",
    r"\bAIza[A-Za-z0-9_-]{20,}",
    r"\b(?:gh[pousr]_|github_pat_|glpat-|npm_|xox[abprs]-)[A-Za-z0-9_-]{24,}",
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[A-Za-z0-9+/=\s\\:,-]*?-----END [A-Z ]*PRIVATE KEY-----",
    r"(?<keep>\b(?i:authorization):[ \t]*(?i:bearer)[ \t]+)[A-Za-z0-9._~+/=-]{6,}",
    r#"(?<keep>\b(?:ANTHROPIC_AUTH_TOKEN|CLAUDE_CODE_OAUTH_TOKEN|(?:ANTHROPIC|OPENAI|CODEX|XAI|GROK|GEMINI|GOOGLE|GOOGLE_CLOUD|CURSOR)_API_KEY)["']?(?:=|[ \t]*[=:][ \t]*["'])["']?)[A-Za-z0-9._~+/=-]+"#,
    r"(?<keep>\b[A-Z_]+_(?:API_KEY|AUTH_TOKEN):[ \t]*)[A-Za-z0-9_-]{12,}",
    r"(?<keep>\bANTHROPIC_CUSTOM_HEADERS=)[[:print:]]+",
];

/// What gives away a private network. An agent may need these to understand a finding, so only stored text loses them.
const PRIVATE: [&str; 3] = [
    r#"(?<keep>\b(?:ANTHROPIC_(?:AUTH_TOKEN|BASE_URL)|(?:GEMINI|GOOGLE|GOOGLE_CLOUD)_API_KEY)["']?[ \t]*[=:][ \t]*["']?)[[:graph:]--["',\[]]+"#,
    r#"(?<keep>\bANTHROPIC_CUSTOM_HEADERS["']?[ \t]*[=:][ \t]*)[[:print:]]+"#,
    r#"(?i)\bhttps?://(?:[[:graph:]--[/@]]+@)?(?:localhost|(?:127|10)(?:\.\d+){3}|192\.168(?:\.\d+){2}|172\.(?:1[6-9]|2\d|3[01])(?:\.\d+){2}|[a-z0-9.-]+\.(?:internal|local))\b[[:graph:]--["'`)>\]]]*"#,
];

fn compile(sources: &[&str]) -> Vec<Regex> {
    sources.iter().map(|source| Regex::new(&format!("(?-u){source}")).expect("constant pattern")).collect()
}

fn mask(patterns: &[Regex], text: &str) -> String {
    let replacement = format!("${{keep}}{MASK}");
    patterns.iter().fold(text.to_owned(), |text, pattern| pattern.replace_all(&text, &replacement).into_owned())
}

/// Compiles the patterns, for a caller that has time now and will be in a hurry later.
pub fn prepare() {
    credentials("");
}

/// Takes out credentials and nothing else, as befits text that is relayed to an agent.
pub fn credentials(text: &str) -> String {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| compile(&CREDENTIALS));
    mask(&PATTERNS, text)
}

/// Takes out credentials and private addresses, from text that goes to no agent.
pub fn stored(text: &str) -> String {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| compile(&PRIVATE));
    mask(&PATTERNS, &credentials(text))
}

/// Takes out what may be a secret in a command line: the value of a name that says so, a long token, and a login.
pub fn arguments(line: &str) -> String {
    const SUSPECT: [&str; 3] = [
        r#"(?<keep>(?i:key|token|secret|passw(?:or)?d|auth(?:orization)?)(?:=|:? )["']?(?i:bearer |basic )?)[[:graph:]--["'-]][[:graph:]--["']]*"#,
        r"(?<keep>://)[[:graph:]--[/@]]+@",
        r"(?<keep>^| )[A-Za-z0-9_]{24,}\b",
    ];
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| compile(&SUSPECT));
    mask(&PATTERNS, line)
}

/// Takes out values that are known to be secret, longest first, since one may hold another.
pub fn values(text: &str, secrets: &[String]) -> String {
    let mut secrets: Vec<_> = secrets.iter().filter(|secret| !secret.is_empty()).collect();
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_go_and_their_names_stay() {
        let text = "key sk-ant-api03-AAAABBBB, GEMINI_API_KEY=\"abc123\" and Authorization: Bearer eyJhbGci.x";
        assert_eq!(
            credentials(text),
            "key [REDACTED], GEMINI_API_KEY=\"[REDACTED]\" and Authorization: Bearer [REDACTED]"
        );
    }

    #[test]
    fn stored_text_loses_private_addresses_too() {
        let text = "see (http://10.0.0.7:80/v1), https://git.corp.internal/x, ANTHROPIC_BASE_URL: https://p.example and https://docs.rs";
        assert_eq!(stored(text), "see ([REDACTED]), [REDACTED] ANTHROPIC_BASE_URL: [REDACTED] and https://docs.rs");
    }

    #[test]
    fn a_command_line_loses_what_may_be_a_secret() {
        let line = "--fast --api-key tok9 -c MY_TOKEN='tok9' -H 'X-Auth: Bearer tok9' https://u:tok9@h/ tok9aaaaaaaaaaaaaaaaaaaaaaa";
        assert!(arguments(line).starts_with("--fast --api-key [REDACTED] -c") && !arguments(line).contains("tok9"));
    }

    #[test]
    fn code_and_addresses_are_relayed_as_they_are() {
        let text = "task-runner.rs calls http://localhost:8080/x with OPENAI_API_KEY=$KEY; OPENAI_API_KEY: is unset";
        assert_eq!(credentials(text), text);
    }
}
