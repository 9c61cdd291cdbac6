//! The one place where credentials are taken out of text, before it is stored, shown or passed on.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

pub const MASK: &str = "[REDACTED]";

/// Text without credentials. Converting to it masks them, so whatever takes this type need not. Only our own stored
/// data is deserialised into it, and that was masked before it was written.
#[derive(
    Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
)]
#[schemars(with = "String", inline, description = "")]
pub struct Masked(String);

impl Masked {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Masked {
    fn from(text: &str) -> Self {
        Self(credentials(text))
    }
}

impl From<String> for Masked {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&anyhow::Error> for Masked {
    fn from(error: &anyhow::Error) -> Self {
        format!("{error:#}").into()
    }
}

impl From<Masked> for String {
    fn from(text: Masked) -> Self {
        text.0
    }
}

impl std::ops::Deref for Masked {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for Masked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.0)
    }
}

/// Tokens that their issuer's prefix and their length give away.
const TOKENS: [&str; 19] = [
    r"xai-[A-Za-z0-9]{20,}",
    r"(?:AIza|GOCSPX-|ya29\.)[\w-]{20,}",
    r"(?:gh[pousr]|npm|hf|gsk|shp(?:at|ss|ca|pa)|do[opr]_v1|lin_api)_[A-Za-z0-9]{30,}",
    r"github_pat_[0-9]\w{30,}",
    r"gl(?:pat|rt|dt|ptt)-[\w-]{20,}(?:\.[0-9a-z]{2}\.[0-9a-z]{9})?",
    r"(?:xox[abeprs]|xapp)-[0-9][A-Za-z0-9-]{20,}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
    r"whsec_[A-Za-z0-9+/=]{24,}",
    r"pplx-[A-Za-z0-9]{40,}",
    r"pypi-AgE[\w-]{40,}",
    r"SG\.[\w-]{22}\.[\w-]{43}",
    r"dckr_pat_[\w-]{27,}",
    r"hv[sb]\.[\w-]{40,}",
    r"AGE-SECRET-KEY-1[A-Z0-9]{58}",
    r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}",
    r"[0-9]{8,10}:AA[\w-]{33}",
    r"hooks\.slack\.com/services/T\w+/B\w+/\w{20,}",
    r"discord(?:app)?\.com/api/webhooks/[0-9]+/[\w-]{40,}",
];

/// A pattern, and a test of what it matched after its group `keep`, which names the secret and stays.
type Rule = (&'static str, fn(&str) -> bool);

/// In a pattern, `{start}` stands for what may come before a token. An escape or a colour code ends in a letter or digit.
const START: &str =
    r"(?:\b|_|\\[a-z]|\\[xu][[:xdigit:]]{2,4}|\\[0-7]{3}|[%=][[:xdigit:]]{2}|%25[[:xdigit:]]{2}|\[[0-9;:]*[mK])";
/// `{gap}` stands for one thing that may lie between a name, its sign and its value: a space, a quote or a colour code.
const GAP: &str = r#"(?:[ \t"']|\\["'nt]|%2[02]|(?:\x1b|\\e|\\033|\\x1[bB]|\\u001[bB])\[[0-9;:]*[mK])"#;
const PRIVATE_KEY: &str = r#"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----[A-Za-z0-9+/=\s\\:,"'-]*?-----END [A-Z ]*PRIVATE KEY(?: BLOCK)?-----"#;

/// Shapes that code has too. A value takes in a bracket after it, by which a call is told from a key.
const CREDENTIALS: [Rule; 9] = [
    (r"sk-(?:ant|proj|svcacct)-[\w-]{8,}", is_model_key),
    (r"(?<keep>{start})sk-[\w-]{8,}", is_model_key),
    (PRIVATE_KEY, has_body),
    (r"(?<keep>(?i:authorization){gap}*(?::|%3A){gap}*(?i:bearer|basic){gap}+)[\w.~+/=-]{6,}", is_opaque),
    (
        r#"(?<keep>(?:ANTHROPIC_AUTH_TOKEN|CLAUDE_CODE_OAUTH_TOKEN|(?:ANTHROPIC|OPENAI|CODEX|XAI|GROK|GEMINI|GOOGLE|GOOGLE_CLOUD|CURSOR)_API_KEY)\\?["']?(?:=|%3D|[ \t]*[=:][ \t]*\\?["'])\\?["']?)[\w.~+/=-]+[(\[]?"#,
        is_opaque,
    ),
    (r"(?<keep>[A-Z]_(?:API_KEY|AUTH_TOKEN):[ \t]*)[\w-]{12,}[(\[]?", is_opaque),
    (
        r"(?<keep>(?i:(?:api|access|secret|account)[_-]?key|secret|token|password){gap}*(?:[=:]|%3[AD]){gap}*)[\w+/=-]{20,}[(\[]?",
        is_random,
    ),
    (r"(?<keep>ANTHROPIC_CUSTOM_HEADERS=)[[:print:]]+", always),
    (r#"(?<keep>://[\w.%+~-]*:)[[:graph:]--[/?#"'`]]+(?<after>@)"#, is_password),
];

/// Code that only names a key's first and last line has no body between them.
fn has_body(block: &str) -> bool {
    block.split("-----").nth(2).is_some_and(|body| body.contains(char::is_alphanumeric))
}

fn always(_: &str) -> bool {
    true
}

fn has_digit(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}

/// A name is short words with signs between them. A key has a long stretch of letters and digits.
fn is_random(value: &str) -> bool {
    !value.ends_with(['(', '[']) && value.split(['-', '_', '.']).any(|run| run.len() >= 16 && has_digit(run))
}

/// Whether a value in a key's place is more than a word, a constant's name or a call.
fn is_opaque(value: &str) -> bool {
    let is_constant = value.contains('_') && !value.contains(|c: char| c.is_ascii_lowercase());
    let is_long = value.split(['-', '_', '.']).any(|run| run.len() >= 20);
    !value.ends_with(['(', '[']) && (is_long || value.starts_with("eyJ") || (has_digit(value) && !is_constant))
}

/// `sk-` also begins class and file names, such as `sk-fading-circle`.
fn is_model_key(token: &str) -> bool {
    let has_vendor =
        ["sk-ant-", "sk-proj-", "sk-svcacct-", "sk-admin-", "sk-or-"].iter().any(|it| token.starts_with(it));
    let is_dense = token.contains(|c: char| c.is_ascii_uppercase()) || token.matches(char::is_numeric).count() > 3;
    (has_vendor && is_dense) || is_random(token) || token.split(['-', '_']).any(|run| run.len() >= 32)
}

/// Whether the password of a URL is one, and no variable or placeholder.
fn is_password(value: &str) -> bool {
    let is_word =
        ["password", "pass", "passwd", "pwd", "secret", "token", "%s"].iter().any(|it| value.eq_ignore_ascii_case(it));
    !is_word && !value.starts_with(['$', '{', '<', '[', '*'])
}

/// What gives away a private network, or may be a key. An agent may need these to understand a finding, so only stored
/// text loses them.
const PRIVATE: [&str; 4] = [
    r"(?<keep>\b(?i:authorization):[ \t]*(?i:bearer)[ \t]+)[\w.~+/=-]{6,}",
    r#"(?<keep>\b(?:ANTHROPIC_(?:AUTH_TOKEN|BASE_URL)|(?:GEMINI|GOOGLE|GOOGLE_CLOUD)_API_KEY)["']?[ \t]*[=:][ \t]*["']?)[[:graph:]--["',\[]]+"#,
    r#"(?<keep>\bANTHROPIC_CUSTOM_HEADERS["']?[ \t]*[=:][ \t]*)[[:print:]]+"#,
    r#"(?i)\bhttps?://(?:[[:graph:]--[/@]]+@)?(?:localhost|(?:127|10)(?:\.\d+){3}|192\.168(?:\.\d+){2}|172\.(?:1[6-9]|2\d|3[01])(?:\.\d+){2}|[a-z0-9.-]+\.(?:internal|local))\b[[:graph:]--["'`)>\]]]*"#,
];

type Compiled = (Regex, fn(&str) -> bool);

fn compile(source: &str, is_secret: fn(&str) -> bool) -> Compiled {
    let source = source.replace("{start}", START).replace("{gap}", GAP);
    (Regex::new(&format!("(?-u){source}")).expect("constant pattern"), is_secret)
}

fn mask(rules: &[Compiled], text: &str) -> String {
    rules.iter().fold(text.to_owned(), |text, (pattern, is_secret)| {
        let replace = |found: &Captures<'_>| {
            let [keep, after] = ["keep", "after"].map(|name| found.name(name).map_or("", |part| part.as_str()));
            let whole = &found[0];
            let value = &whole[keep.len()..whole.len() - after.len()];
            if is_secret(value) { [keep, MASK, after].concat() } else { whole.to_owned() }
        };
        pattern.replace_all(&text, replace).into_owned()
    })
}

/// Compiles the patterns, for a caller that has time now and will be in a hurry later.
pub fn prepare() {
    credentials("");
}

/// Takes out credentials and nothing else, as befits text that is relayed to an agent.
fn credentials(text: &str) -> String {
    static PATTERNS: LazyLock<Vec<Compiled>> = LazyLock::new(|| {
        let tokens = compile(&format!("(?<keep>{{start}})(?:{})", TOKENS.join("|")), always);
        CREDENTIALS.into_iter().map(|(source, is_secret)| compile(source, is_secret)).chain([tokens]).collect()
    });
    marked_up_keys(&mask(&PATTERNS, text)).into_owned()
}

/// Takes out the body of each private key and keeps every line break, so that line numbers stay true.
pub fn private_keys(text: &str) -> Cow<'_, str> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| compile(PRIVATE_KEY, always).0);
    static BODY: LazyLock<Regex> = LazyLock::new(|| compile("[A-Za-z0-9+/=]{16,}", always).0);
    match KEY.replace_all(text, |found: &Captures<'_>| BODY.replace_all(&found[0], MASK).into_owned()) {
        Cow::Borrowed(text) => marked_up_keys(text),
        Cow::Owned(text) => marked_up_keys(&text).into_owned().into(),
    }
}

/// Takes out a private key whose lines stand among other signs, as in a comment, a quotation or a script that prints
/// it. There may be code between its first and last line, so only what looks random goes.
fn marked_up_keys(text: &str) -> Cow<'_, str> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)BEGIN [A-Z0-9 ]*PRIVATE KEY.*?END [A-Z0-9 ]*PRIVATE KEY").expect("constant pattern")
    });
    static BODY: LazyLock<[Compiled; 1]> = LazyLock::new(|| [compile("[A-Za-z0-9+/]{16,}=*", is_base64)]);
    if !text.contains("PRIVATE KEY") {
        return text.into();
    }
    KEY.replace_all(text, |found: &Captures<'_>| mask(&*BODY, &found[0]))
}

/// Whether a run of letters and digits is encoded bytes, and no name.
fn is_base64(run: &str) -> bool {
    run.len() >= 60 || (has_digit(run) && run.contains(char::is_uppercase) && run.contains(char::is_lowercase))
}

/// Takes out credentials and private addresses, from text that goes to no agent.
pub fn stored(text: &str) -> String {
    static PATTERNS: LazyLock<Vec<Compiled>> = LazyLock::new(|| PRIVATE.map(|source| compile(source, always)).into());
    mask(&PATTERNS, &credentials(text))
}

/// Takes out what may be a secret in a command line: the value of a name that says so, a long token, and a login.
pub fn arguments(line: &str) -> String {
    const SUSPECT: [&str; 3] = [
        r#"(?<keep>(?i:key|token|secret|passw(?:or)?d|auth(?:orization)?)(?:=|:? )["']?(?i:bearer |basic )?)[[:graph:]--["'-]][[:graph:]--["']]*"#,
        r"(?<keep>://)[[:graph:]--[/@]]+@",
        r"(?<keep>^| )[A-Za-z0-9_]{24,}\b",
    ];
    static PATTERNS: LazyLock<Vec<Compiled>> = LazyLock::new(|| SUSPECT.map(|source| compile(source, always)).into());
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
    fn a_key_of_any_issuer_goes() {
        let body = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6";
        for prefix in
            ["sk-", "sk-proj-", "sk_live_", "rk_test_", "whsec_", "ghp_", "npm_", "hf_", "AIza", "xoxb-1-", "glpat-"]
        {
            assert_eq!(credentials(&format!("use `{prefix}{body}`.")), "use `[REDACTED]`.", "{prefix}");
        }
        for named in ["aws_secret_access_key = {}", "\"client_secret\": \"{}\"", "Authorization: Basic {}"] {
            assert_eq!(credentials(&named.replace("{}", body)), named.replace("{}", MASK));
        }
        assert_eq!(credentials("postgres://app:hun@ter2@db/x"), "postgres://app:[REDACTED]@db/x");
    }

    #[test]
    fn a_private_key_goes_however_its_lines_are_marked_up() {
        let key = "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEAq7made+up/0123456789\nabcDEF123ghiJKL45==\n\
                   -----END RSA PRIVATE KEY-----";
        for form in ["# {}", "> {}", " * {}", "echo \"{}\" >> id", "b'{}\\n' +", "{}<br>"] {
            let text: String = key.lines().map(|line| form.replace("{}", line) + "\n").collect();
            for masked in [credentials(&text), private_keys(&text).into_owned()] {
                assert!(!masked.contains("MIIE") && !masked.contains("abcDEF"), "{masked}");
            }
        }
        let code =
            "if (has('-----BEGIN PRIVATE KEY-----')) parseEncryptedContainer();\nend('-----END PRIVATE KEY-----')";
        assert_eq!((&*credentials(code), &*private_keys(code)), (code, code));
    }

    #[test]
    fn code_that_only_begins_like_a_key_stays() {
        for code in [
            ".sk-circle, .sk-fading-circle, .sk-cube-grid-item-number-12 in sk-spinner.css",
            "@keyframes sk-circleBounceDelayAnimation, sk-admin-panel-2",
            "npm_config_registry_for_the_whole_workspace and sk_live_mode",
            "The Authorization: Bearer header is missing",
            "Client(OPENAI_API_KEY=os.environ['K'], GEMINI_API_KEY=b64decode(k))",
            "MAPS_API_KEY: DEFAULT_MAPS_API_KEY_V2, token = parse_utf8_token_from_header",
            "postgres://app:${PASSWORD}@db, https://user:password@host and http://host:8080/@me",
        ] {
            assert_eq!(credentials(code), code);
        }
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
