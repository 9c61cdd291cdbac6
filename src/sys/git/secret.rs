//! Recognises files that hold credentials, whose content is neither sent to a reviewer nor kept.

use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::sys::files;

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    let names = [
        r"\.env([._-].*)?|.+\.env|\.envrc|\.flaskenv|\.dev\.vars(\..*)?",
        r".+\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|keytab|ovpn|secrets?|tfvars|tfvars\.json|tfstate(\.backup)?)",
        r"id_(rsa|dsa|ecdsa|ed25519)[\w-]*|kubeconfig|[._]netrc",
        r"\.(npmrc|pypirc|pgpass|htpasswd|git-credentials|dockercfg|s3cfg|my\.cnf|vault-token)",
        r"\.?(credentials|secrets?)(\.\w+)?\.(json|ya?ml|toml|ini|txt|csv|properties)|\.?credentials|\.?secrets",
        r"(client_secret|service[_-]?account).*\.json",
    ];
    Regex::new(&format!("(?i)^({})$", names.join("|"))).expect("constant pattern")
});
/// Samples, and source code such as `.env.ts`, are there to be reviewed.
const HARMLESS_ENDINGS: [&str; 12] =
    ["example", "sample", "template", "dist", "tmpl", "md", "js", "mjs", "cjs", "ts", "py", "pub"];

pub fn has_secret_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let ending = name.rsplit(['.', '-', '_']).next().unwrap_or_default();
    NAME.is_match(&name) && !HARMLESS_ENDINGS.contains(&ending)
}

/// Whether the file is a private key or a service account's key, whatever it is called.
pub(super) fn holds_a_key(path: &Path) -> bool {
    let mut start = Vec::new();
    let _ = files::open_plain(path).and_then(|file| file.take(512).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    let start = start.trim_start_matches('\u{feff}').trim_start();
    (start.starts_with(['-', '{']) && start.contains("-----BEGIN ") && start.contains(" PRIVATE KEY"))
        || start.starts_with("PuTTY-User-Key-File")
}
