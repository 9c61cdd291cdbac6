//! The one place where credentials are taken out of text, before it is stored, shown or passed on.

use std::sync::LazyLock;

use regex::Regex;

const MASK: &str = "[REDACTED]";

/// Each starts at a word boundary, so `task-runner.rs` holds no key. `keep` is the part that names the secret.
const CREDENTIALS: [&str; 9] = [
    r"\bsk-[A-Za-z0-9_-]{6,}",
    r"\bxai-[A-Za-z0-9]{20,}",
    r"\bAIza[A-Za-z0-9_-]{20,}",
    r"\b(?:gh[pousr]_|github_pat_|glpat-|npm_|xox[abprs]-)[A-Za-z0-9_-]{24,}",
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[A-Za-z0-9+/=\s\\:,-]*?-----END [A-Z ]*PRIVATE KEY-----",
    r"(?<keep>\b(?i:authorization):[ \t]*(?i:bearer)[ \t]+)[A-Za-z0-9._~+/=-]{6,}",
    r#"(?<keep>\b(?:ANTHROPIC_AUTH_TOKEN|CLAUDE_CODE_OAUTH_TOKEN|(?:ANTHROPIC|OPENAI|CODEX|XAI|GROK|GEMINI|GOOGLE|GOOGLE_CLOUD|CURSOR)_API_KEY)["']?(?:=|[ \t]*[=:][ \t]*["'])["']?)[A-Za-z0-9._~+/=-]+"#,
    r"(?<keep>\bANTHROPIC_CUSTOM_HEADERS=)[[:print:]]+",
];

/// Takes out credentials and nothing else, as befits text that is relayed to an agent.
pub fn credentials(text: &str) -> String {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        CREDENTIALS.map(|source| Regex::new(&format!("(?-u){source}")).expect("constant pattern")).into()
    });
    let replacement = format!("${{keep}}{MASK}");
    PATTERNS.iter().fold(text.to_owned(), |text, pattern| pattern.replace_all(&text, &replacement).into_owned())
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
    fn code_and_addresses_are_relayed_as_they_are() {
        let text = "task-runner.rs calls http://localhost:8080/x with OPENAI_API_KEY=$KEY; OPENAI_API_KEY: is unset";
        assert_eq!(credentials(text), text);
    }
}
