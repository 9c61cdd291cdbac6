//! Recognises files that hold credentials, by their names and by their content.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::content::is_source;
use crate::redact::{self, MASK, Masked};

/// How much of a file's start tells what it is.
pub const SNIFFED: usize = 16 << 10;
/// Stands for a value that the other side of the diff does not have.
const NEW_VALUE: &str = "[REDACTED, NEW]";
const SAMPLE_WORDS: [&str; 7] = ["example", "sample", "template", "dist", "tmpl", "defaults", "pub"];

/// How a file holds credentials.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Secrecy {
    /// The file is there to hold credentials, so none of it is shown.
    Whole,
    /// Credentials are among its settings or commands, so the file can be shown without its values.
    Values,
}

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?-u){source}")).expect("constant pattern")
}

/// `start` is the text that the file begins with.
pub fn secrecy(path: &Path, start: &str) -> Option<Secrecy> {
    if start.len() < SNIFFED && is_public(start) {
        return None;
    }
    let start = start[..start.floor_char_boundary(SNIFFED)].trim_start();
    if is_key(start) && !is_source(path) {
        return Some(Secrecy::Whole);
    }
    let is_shell = path.extension().is_some_and(|ending| ending == "sh");
    by_name(path).or_else(|| match is_secret_environment(start) && !is_sample(path) {
        true if is_shell => Some(Secrecy::Values),
        true if !is_source(path) => Some(Secrecy::Whole),
        _ => None,
    })
}

fn is_sample(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.rsplit(['.', '-', '_']).next().is_some_and(|ending| SAMPLE_WORDS.contains(&ending))
        || name.split('.').any(|word| SAMPLE_WORDS[..2].contains(&word))
}

/// A copy counts like its original: `.env~`, `.env copy`, `secrets.yml.bak`, `#.env#`, `.id_rsa.swp`.
pub fn by_name(path: &Path) -> Option<Secrecy> {
    const COPY: &str =
        r"([ ._-]*(copy|bak|backup|bkp|old|orig|save|saved|sw[a-p]|tmp|new|prev|local|txt|\(?[0-9]+\)?|[~#]))*";
    static WHOLE: LazyLock<Regex> = LazyLock::new(|| {
        let names = [
            r"([[:ascii:]]*\.)env([ ._~(-][[:ascii:]]*)?|\.flaskenv|\.dev\.vars(\.[[:ascii:]]*)?",
            r"[[:ascii:]]+\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|keytab|ovpn|secrets?|tfvars|tfvars\.json|tfstate)",
            r"id_(rsa|dsa|ecdsa|ed25519)[\w-]*|kubeconfig|[._]netrc",
            r"\.(pgpass|htpasswd|git-credentials|dockercfg|s3cfg|my\.cnf|vault-token)",
            r"(credentials|secrets?)(\.\w+)?\.(json|ya?ml|toml|ini|txt|csv|properties)|credentials|secrets",
            r"(client_secret|service[_-]?account)[[:ascii:]]*\.json",
        ];
        pattern(&format!("^(#|copy of )?\\.?({}){COPY}$", names.join("|")))
    });
    static VALUES: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"^#?\.+(envrc|npmrc|pypirc){COPY}$")));
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = name.replace(|c: char| !c.is_ascii(), "x");
    if is_source(path) || is_sample(path) {
        None
    } else if VALUES.is_match(&name) {
        Some(Secrecy::Values)
    } else {
        WHOLE.is_match(&name).then_some(Secrecy::Whole)
    }
}

/// Whether the text is nothing but certificates and public keys, as many a `.pem` is.
fn is_public(text: &str) -> bool {
    static PUBLIC: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"\A(\s*-----BEGIN (CERTIFICATE|(RSA )?PUBLIC KEY)-----[A-Za-z0-9+/=\s]+-----END [A-Z ]+-----)+\s*\z")
    });
    text.trim_start().starts_with("-----BEGIN") && PUBLIC.is_match(text)
}

/// Whether a private key stands anywhere in the text.
pub fn has_private_key(text: &str) -> bool {
    text.contains("PRIVATE KEY") && redact::private_keys(text) != text
}

/// A private key in PEM, PuTTY's, age's or JWK form, also with a preamble or inside a service account's JSON.
fn is_key(start: &str) -> bool {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r"\A-----BEGIN [A-Z0-9 ]*PRIVATE KEY",
            r"(?m)^-{4,5} ?BEGIN [A-Z0-9 ]*(PRIVATE KEY|Static key)",
            r#""private_key"\s*:\s*"-----BEGIN"#,
            r"(?m)^(PuTTY-User-Key-File-|AGE-SECRET-KEY-1)",
            r#"\A\{[[:ascii:]]*"kty"[[:ascii:]]*"d"\s*:"#,
            r"(?m)^\s*client-key-data: [[:graph:]]{40}",
        ];
        pattern(&forms.map(|form| format!("({form})")).join("|"))
    });
    KEY.is_match(start)
}

/// Whether the text is nothing but variables, one of which holds a secret. That is a `.env` under any name.
fn is_secret_environment(text: &str) -> bool {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:export +)?([A-Z][A-Z0-9_]*)="));
    static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(^|_)(PASS(WORD|WD|PHRASE)?|PWD|SECRET|TOKEN|(API)?KEY|CREDENTIALS?|DSN|SALT)(_|$)")
    });
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let (mut variables, mut others, mut has_secret) = (0, 0, false);
    for line in lines {
        let Some(found) = VARIABLE.captures(line) else {
            others += 1;
            continue;
        };
        let value = line[found[0].len()..].trim_matches(['"', '\'']);
        let is_literal = !value.is_empty() && !value.starts_with(['$', '<', '{']);
        has_secret |= is_literal && (SECRET_NAME.is_match(&found[1]) || Masked::from(line).as_str() != line);
        variables += 1;
    }
    // A value may run over several lines, and the sniffed start may end in mid-line.
    has_secret && others * 4 <= variables
}

/// Whether most lines of the `secret` are in the text, as after a rename or a copy.
pub fn is_copy_of(text: &str, secret: &str) -> bool {
    let lines: BTreeSet<_> = secret.lines().map(str::trim).filter(|it| it.len() > 3 && !it.starts_with('#')).collect();
    let shared: BTreeSet<_> = text.lines().map(str::trim).filter(|line| lines.contains(line)).collect();
    shared.len() * 2 > lines.len()
}

/// The text without the value of any setting. One that `before` lacks is marked, so that its line shows as changed.
/// A value that only names a variable or runs a command is code, and stays.
pub fn without_values(text: &str, before: &str) -> String {
    static SETTING: LazyLock<Regex> = LazyLock::new(|| {
        let (spaced, word) = (r"[ \t]+=[ \t]*|=[ \t]+", r#"(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s;&|])+"#);
        let source = format!(r"(?<a>[\w\]](?:{spaced}))[^\r\n]+|(?<b>[\w\]]=){word}");
        Regex::new(&source).expect("constant pattern")
    });
    static CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^"?(\$\(|`|\$\{?\w+\}?"?$)|^(true|false)$"#));
    // A reviewer must see where packages come from. A login or a path may be secret.
    static HOST: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^["']?https?://[\w.-]+(:[0-9]+)?(/|["']?$)"#));
    // People keep old passwords in comments, which no program reads.
    static COMMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^([ \t]*#)[^!\r\n][^\r\n]*").expect("constant pattern"));
    // In an `.npmrc`, a setting's name may hold a registry's path, and some registries put their token there.
    static REGISTRY_PATH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^([ \t]*//[^/\s]+/)[^\s=]+/:").expect("constant pattern"));
    let mask = |found: &Captures<'_>| {
        let name = found.name("a").or(found.name("b")).map_or("", |name| name.as_str());
        let value = &found[0][name.len()..];
        if CODE.is_match(value) {
            return found[0].to_owned();
        }
        let mask = if before.contains(&found[0]) { MASK } else { NEW_VALUE };
        let host = HOST.find(value).map_or("", |host| host.as_str());
        let mask = if host == value { "" } else { mask };
        format!("{name}{host}{mask}{}", "\n".repeat(value.matches('\n').count()))
    };
    let text = SETTING.replace_all(text, mask);
    COMMENT
        .replace_all(&REGISTRY_PATH.replace_all(&text, format!("${{1}}{MASK}/:")), format!("${{1}} {MASK}"))
        .into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(name: &str, text: &str) -> Option<Secrecy> {
        secrecy(Path::new(name), text)
    }

    #[test]
    fn a_copy_of_a_file_of_secrets_is_one() {
        let names = ".env|.ENV|.env~|.env copy|.env (1)|prod.env.bak|app.env.local|#.env#|..env.swp|.env_old|é.env|\
                     secrets.yml.bak|Copy of secrets.json|id_rsa.old|server.key.2024-01-01|terraform.tfstate.backup";
        for name in names.split('|') {
            assert_eq!(of(name, ""), Some(Secrecy::Whole), "{name}");
        }
    }

    #[test]
    fn scripts_sources_and_samples_are_not() {
        let names =
            ".env-setup.sh .env.ts vite-env.d.ts env.py environment.yml .env.example .env.sample.local id_rsa.pub";
        for name in names.split(' ') {
            assert_eq!(of(name, "echo hello\nPASSWORD = 1"), None, "{name}");
        }
        assert_eq!(of("versions", "NODE=20\nMONKEY=yes\nAPI_KEY=$KEY"), None);
        assert_eq!(of(".env.example", "API_KEY=yours"), None);
        let certificate = "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n";
        assert_eq!(of("ca.pem", certificate), None);
        assert_eq!(of("ca.pem", &format!("{certificate}password: hush")), Some(Secrecy::Whole));
    }

    #[test]
    fn content_gives_a_secret_away_under_any_name() {
        for text in [
            "# local\nHOST=db\nexport DB_PASS='hunter'\n",
            "Bag Attributes\n-----BEGIN RSA PRIVATE KEY-----\nabc",
            "PuTTY-User-Key-File-3: ssh-ed25519",
            r#"{"type": "service_account", "private_key": "-----BEGIN PRIVATE KEY-----\nabc"}"#,
        ] {
            assert_eq!(of("notes.txt", text), Some(Secrecy::Whole), "{text}");
        }
    }

    #[test]
    fn commands_show_and_values_do_not() {
        let before = "export A=old\n";
        let text = "export A=old B=\"two\nlines\"; rm -rf x\n//r.example/:_authToken=hush\npassword = two words\nC=$(run it)\n";
        let masked = "export A=[REDACTED] B=[REDACTED, NEW]\n; rm -rf x\n//r.example/:_authToken=[REDACTED, NEW]\n\
                      password = [REDACTED, NEW]\nC=$(run it)\n";
        assert_eq!(without_values(text, before), masked);
        let text = "# was: hush\na=https://evil.example/\nb=https://hooks.example/hush\nc=https://me:hush@r.example/\n";
        let masked =
            "# [REDACTED]\na=https://evil.example/\nb=https://hooks.example/[REDACTED, NEW]\nc=[REDACTED, NEW]\n";
        assert_eq!(without_values(text, ""), masked);
        assert_eq!(without_values("//r.example/hush/me/:auth=true", ""), "//r.example/[REDACTED]/:auth=true");
    }
}
