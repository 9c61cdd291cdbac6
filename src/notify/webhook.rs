//! A JSON POST that Slack and Discord accept as it is. The URL is a secret, so no error here repeats it.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::Value;
use ureq::config::ConfigBuilder;
use ureq::http::Uri;
use ureq::tls::TlsConfig;
use ureq::typestate::AgentScope;

use super::{Alert, Channel};

pub(super) const CHANNEL: Channel = Channel { name: "--notify-webhook", send: |alert| Box::pin(post(alert)) };

const DEADLINE: Duration = Duration::from_secs(10);
const ATTEMPTS: u32 = 3;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// Discord refuses more than 2,000 characters, and escaping mentions can double a text's length.
const LONGEST_REASON: usize = 700;

/// Refuses an address that could never work, while the user is still there to fix it.
pub fn check(url: &str) -> Result<()> {
    let is_web = |uri: Uri| {
        matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some_and(|host| !host.is_empty())
    };
    ensure!(url.parse().is_ok_and(is_web), "the webhook is no web address; give one that starts with https://");
    Ok(())
}

struct PostError {
    cause: String,
    /// Whether the same request could succeed later.
    is_temporary: bool,
    retry_after: Option<Duration>,
}

async fn post(alert: &Alert) -> Result<()> {
    let Some(url) = alert.setup.notify_webhook.clone() else { return Ok(()) };
    check(&url)?;
    let body = body(alert)?.to_string();
    tokio::task::spawn_blocking(move || deliver(&url, &body)).await?
}

fn body(alert: &Alert) -> Result<Value> {
    // The reason can quote agents, and an `@everyone` or `<!channel>` in it must notify nobody.
    let words = format!("{}. {}", alert.title(), alert.body(LONGEST_REASON)).replace('@', "@\u{200b}");
    let mut body = serde_json::to_value(alert.payload())?;
    body["text"] = words.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").into();
    body["content"] = words.into();
    Ok(body)
}

#[allow(
    deprecated,
    reason = "rustls marks `ring` for its lack of post-quantum key exchange; the alternative is `aws-lc`"
)]
fn client() -> ConfigBuilder<AgentScope> {
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    // A redirect would turn the POST into a GET, and look like success.
    let config = ureq::Agent::config_builder().timeout_global(Some(DEADLINE)).max_redirects(0);
    config.tls_config(tls.build()).http_status_as_error(false)
}

fn deliver(url: &str, body: &str) -> Result<()> {
    let agent = client().build().new_agent();
    let mut tries = 1;
    while let Err(failure) = attempt(&agent, url, body) {
        if !failure.is_temporary || tries == ATTEMPTS {
            bail!("{} (attempt {tries}); check the address and its service", failure.cause);
        }
        std::thread::sleep(failure.retry_after.unwrap_or(Duration::from_secs(tries.into())).min(LONGEST_PAUSE));
        tries += 1;
    }
    Ok(())
}

fn attempt(agent: &ureq::Agent, url: &str, body: &str) -> Result<(), PostError> {
    let sent = agent.post(url).content_type("application/json").send(body);
    let response =
        sent.map_err(|error| PostError { cause: describe(&error), is_temporary: true, retry_after: None })?;
    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    let seconds = response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
    Err(PostError {
        cause: format!("the server answered {status}"),
        is_temporary: status.is_server_error() || matches!(status.as_u16(), 408 | 429),
        retry_after: seconds.map(Duration::from_secs),
    })
}

/// Describes an error without the URL, which some of the HTTP client's own messages quote.
fn describe(error: &ureq::Error) -> String {
    match error {
        ureq::Error::Timeout(_) => format!("no answer came within {} s", DEADLINE.as_secs()),
        ureq::Error::HostNotFound => "its host was not found".to_owned(),
        ureq::Error::Io(error) => format!("the connection failed: {}", error.kind()),
        ureq::Error::Tls(_) | ureq::Error::Rustls(_) => "no TLS connection could be made".to_owned(),
        _ => "the request could not be made".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::notify::tests::escalation;

    fn body_for(reason: &str) -> Value {
        let mut alert = escalation();
        (alert.notice.reason, alert.notice.next_step) = (reason.into(), Some("Run `loop extend`.".into()));
        alert.setup.root = "/src/api".into();
        body(&alert).unwrap()
    }

    #[test]
    fn an_agents_words_call_nobody_in_a_chat() {
        let body = body_for("<!channel> & @everyone");
        assert_eq!(
            body["text"],
            "api: loop has escalated. &lt;!channel&gt; &amp; @\u{200b}everyone Run `loop extend`."
        );
        assert!(!body["content"].as_str().unwrap().contains("@everyone"));
    }

    #[test]
    fn the_content_fits_discords_limit() {
        for filler in ["@", "🦀"] {
            assert!(body_for(&filler.repeat(5000))["content"].as_str().unwrap().encode_utf16().count() <= 2000);
        }
    }

    #[test]
    fn an_https_address_gets_a_tls_handshake() {
        use std::io::Read;
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("https://{}/hook", server.local_addr().unwrap());
        let first_bytes = std::thread::spawn(move || {
            let mut bytes = [0; 2];
            server.accept().unwrap().0.read_exact(&mut bytes).unwrap();
            bytes
        });
        assert!(attempt(&client().proxy(None).build().new_agent(), &url, "{}").is_err());
        assert_eq!(first_bytes.join().unwrap(), [0x16, 0x03]);
    }

    #[test]
    fn a_bad_address_is_refused_without_being_repeated() {
        for url in ["hooks.example/SECRET", "ftp://example/SECRET", "https://exa mple/SECRET", ""] {
            assert!(!check(url).unwrap_err().to_string().contains("SECRET"));
        }
        assert!(check("https://hooks.example/services/a?b=c").is_ok());
    }
}
