//! Reads an agent's error: whether it is a limit that waiting will lift, and when. Panes and headless seats share it.

use std::sync::LazyLock;

use chrono::{DateTime, Datelike, Month, NaiveDate, NaiveTime, TimeDelta, TimeZone, Utc, Weekday};
use regex::{Captures, Regex};

use crate::model::Time;
use crate::model::turn::Ending;

/// A CLI may go on refusing after the time that it names. A time up to this long ago therefore means today, not tomorrow.
const JUST_GONE: TimeDelta = TimeDelta::hours(1);

fn pattern(parts: &[&str]) -> Regex {
    Regex::new(&format!("(?i-u){}", parts.concat())).expect("constant pattern")
}

/// How a turn that failed with this message has ended.
///
/// `flagged` says that the CLI's own error code names a limit. `said_at` is in the zone in which the agent shows times.
pub fn ending<Zone: TimeZone>(message: String, flagged: bool, said_at: &DateTime<Zone>) -> Ending {
    if is_too_long(&message) {
        return Ending::TooLong(message.into());
    }
    let stated = stated_time(&message, said_at);
    // Credits that run out "until 3pm" come back by themselves.
    let lifts = if is_cap(&message) { stated.is_some() } else { flagged || is_limit(&message) };
    if !lifts || allows_nothing(&message) {
        return Ending::Failed(message.into());
    }
    Ending::Limited { until: stated.filter(|time| *time >= said_at.to_utc()), message: message.into() }
}

/// Whether an error speaks of a rate limit, a usage limit or an overloaded model.
pub fn is_limit(message: &str) -> bool {
    static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&[
            r"\b[45]29\b|(rate|usage)[ _-]?limit|too many requests|resource[ _](has been )?exhausted",
            r"|(hit|reached) your ([\w'-]+ ){0,3}limit|(hour|session|daily|weekly) limit",
            r"|quota[ _](exceeded|exhausted|reached)|(exceeded|exhausted) your ([\w-]+ ){0,2}(quota|capacity)",
            r"|overloaded|(at|no) capacity|high demand",
        ])
    });
    LIMIT.is_match(message)
}

/// Whether the request is more than the model, or the account's limit for one minute, can take.
fn is_too_long(message: &str) -> bool {
    static TOO_LONG: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&[
            r"(prompt|input|request|payload|message|entity)( is| was)?[ _]too[ _](long|large)|context[ _]length[ _]exceeded",
            r"|maximum (context|prompt) length|(exceed\w*|out of room in|larger than)[ -~]{0,40} context (window|length|limit|size)",
            r"|(input|prompt) (token count|exceeds)[ -~]{0,60}(maximum|limit)|context ?(window ?(will ?)?)?overflow",
        ])
    });
    TOO_LONG.is_match(message)
}

/// Whether the limit lifts only with a payment or another plan.
fn is_cap(message: &str) -> bool {
    static CAP: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&[
            r"spend(ing)? (cap|limit)|monthly ([\w-]+ ){0,2}(limit|quota)|billing[ _](hard[ _])?limit",
            r"|(out of|requires|needs) (usage )?credits|out of (extra )?usage|credit balance|all available credits",
            r"|insufficient[ _](quota|credits?|balance|funds)|no (quota|credits)|payment required|\b402\b",
            r"|plan and billing|use codex with your|usage_not_included|usage allocation",
        ])
    });
    // Google's message for a limit per minute resembles OpenAI's for an empty account. Only these phrases tell them apart.
    static PASSING: LazyLock<Regex> = LazyLock::new(|| pattern(&["again later|/rate-limits"]));
    CAP.is_match(message) && !PASSING.is_match(message)
}

/// A limit of zero comes with a time to retry like any other, but no retry can succeed.
fn allows_nothing(message: &str) -> bool {
    static ZERO: LazyLock<Regex> = LazyLock::new(|| pattern(&[r"limit(:| is set to) \$?0($|[,\s]|\.($|\s))"]));
    ZERO.is_match(message)
}

/// The time at which the message says that the limit lifts. It may be in the past.
fn stated_time<Zone: TimeZone>(message: &str, said_at: &DateTime<Zone>) -> Option<Time> {
    static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&[
            r"\b(?:again|resets?|access|until)(?: at| on)? (?<tomorrow>tomorrow,? )?",
            r"(?:(?<weekday>mon|tue|wed|thu|fri|sat|sun)[a-z]*\b,? ?)?",
            r"(?:(?<iso>\d{4}-\d\d-\d\d)[t ]?",
            r"|(?<month>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* (?<day>\d{1,2})[a-z]{0,2},? ?",
            r"(?:(?<year>\d{4}),? ?)?)?",
            r"(?:(?:at )?(?<hour>\d{1,2})(?::(?<minute>\d\d)(?::\d\d)?)? ?(?<half>[ap]m)?)?",
            r"(?<utc> ?\(?(?:etc/)?(?:utc|gmt|z)(?:$|[)., ]))?",
        ])
    });
    if let Some(delay) = delay(message) {
        return said_at.to_utc().checked_add_signed(delay);
    }
    // Newer locales put a narrow space before AM and PM.
    CLOCK.captures_iter(&message.replace(['\u{202f}', '\u{a0}'], " ")).find_map(|found| match found.name("utc") {
        Some(_) => clock_time(&found, &said_at.with_timezone(&Utc)),
        None => clock_time(&found, said_at),
    })
}

/// Reads a delay such as `try again in 3s` or `resets in 2 hours 5 minutes`.
fn delay(message: &str) -> Option<TimeDelta> {
    static PHRASE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&[r"(?:again|retry|resets?) (?:in|after) (?:about |~)?((?:\d+(?:\.\d+)? ?[a-z]+,? ?(?:and )?)+)"])
    });
    let phrase = PHRASE.captures(message)?[1].to_lowercase().replace("and ", "").replace(',', "");
    TimeDelta::from_std(humantime::parse_duration(&phrase).ok()?).ok()
}

/// `11:12 AM`, `3pm`, `Mon 12:00am`, `Jan 3 at 12pm`, `Dec 27th, 2026 9:05 PM`, `2027-01-01 at 00:00`.
fn clock_time<Zone: TimeZone>(found: &Captures<'_>, said_at: &DateTime<Zone>) -> Option<Time> {
    let word = |name| found.name(name).map(|word| word.as_str());
    let number = |name| word(name).and_then(|digits| digits.parse::<u32>().ok());
    let hour = match word("half").map(|half| half.eq_ignore_ascii_case("pm")) {
        Some(afternoon) => number("hour")? % 12 + if afternoon { 12 } else { 0 },
        None if word("minute").is_some() => number("hour")?,
        // A day without a time means its start.
        None => ["tomorrow", "weekday", "iso", "month"].into_iter().find_map(word).map(|_| 0)?,
    };
    // The stated minute is rounded down, so the limit may last to its end.
    let time = NaiveTime::from_hms_opt(hour, number("minute").unwrap_or(0), 59)?;
    let on = |date: NaiveDate| Some(date.and_time(time).and_local_timezone(said_at.timezone()).latest()?.to_utc());
    let today = said_at.date_naive();
    if let Some(date) = word("iso") {
        return on(date.parse().ok()?);
    } else if let Some(month) = word("month") {
        let (month, day) = (month.parse::<Month>().ok()?.number_from_month(), number("day")?);
        let years = number("year").map_or(today.year() - 1..=today.year() + 1, |year| year as i32..=year as i32);
        let dates = years.filter_map(|year| NaiveDate::from_ymd_opt(year, month, day));
        return on(dates.min_by_key(|date| (*date - today).abs())?);
    } else if word("tomorrow").is_some() {
        return on(today.succ_opt()?);
    }
    let weekday = word("weekday").and_then(|name| name.parse::<Weekday>().ok());
    let days = today.pred_opt()?.iter_days().take(9).filter(|date| weekday.is_none_or(|day| date.weekday() == day));
    days.filter_map(on).find(|moment| said_at.to_utc() - *moment <= JUST_GONE)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How a message is read at this local time, two hours east of UTC.
    fn read_at(local: &str, message: &str, flagged: bool) -> String {
        let said_at = DateTime::parse_from_rfc3339(&format!("{local}:00+02:00")).unwrap();
        match ending(message.to_owned(), flagged, &said_at) {
            Ending::Limited { until: Some(time), .. } => time.format("%F %T").to_string(),
            Ending::Limited { until: None, .. } => "soon".to_owned(),
            other => {
                assert_eq!(other, Ending::Failed(message.into()));
                "failed".to_owned()
            }
        }
    }

    /// How a message is read at noon on a Friday.
    fn read(message: &str) -> String {
        read_at("2026-12-25T12:00", message, false)
    }

    #[test]
    fn a_request_that_is_too_long_is_told_from_a_limit() {
        for message in [
            "Prompt is too long",
            "Your input exceeds the context window of this model.",
            "Codex ran out of room in the model's context window.",
            "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
            "This model's maximum prompt length is 131072 but the request contains 150000 tokens.",
            "prompt token count of 150000 exceeds the limit of 128000",
            "429 Request too large for gpt on tokens per min (TPM): Limit 30000, Requested 50000.",
        ] {
            assert_eq!(ending(message.to_owned(), true, &Utc::now()), Ending::TooLong(message.into()));
        }
        assert!(!is_too_long("This request would exceed the rate limit of 30,000 input tokens per minute."));
    }

    #[test]
    fn a_delay_counts_from_the_message() {
        assert_eq!(read("Rate limit reached. Please try again in 3s. Visit the docs."), "2026-12-25 10:00:03");
        assert_eq!(read("Usage limit. Try again in 2 hours and 5 minutes"), "2026-12-25 12:05:00");
        assert_eq!(read("You have exhausted your capacity. It will reset after 1h2m3s."), "2026-12-25 11:02:03");
    }

    #[test]
    fn a_clock_time_is_the_next_such_moment_in_the_agents_zone() {
        for (time, lifts) in [
            ("resets 3pm (Europe/Athens)", "2026-12-25 13:00:59"),
            ("resets 3pm (UTC)", "2026-12-25 15:00:59"),
            ("purchase more credits or try again at 9:12\u{202f}AM.", "2026-12-26 07:12:59"),
            ("try again at Jan 2nd, 2027 12:30 AM", "2027-01-01 22:30:59"),
            ("resets Jan 3 at 12pm", "2027-01-03 10:00:59"),
            ("resets Jan 3, 1am", "2027-01-02 23:00:59"),
            ("resets Jan 3", "2027-01-02 22:00:59"),
            ("resets Mon 12:00am", "2026-12-27 22:00:59"),
            ("resets Friday at 9am", "2027-01-01 07:00:59"),
            ("resets tomorrow at 1pm", "2026-12-26 11:00:59"),
            ("You will regain access on 2027-01-01 at 00:00 UTC.", "2027-01-01 00:00:59"),
        ] {
            assert_eq!(read(&format!("You've hit your weekly limit · {time}")), lifts, "{time}");
        }
    }

    #[test]
    fn a_time_that_has_just_gone_by_means_soon() {
        for time in ["11:58am", "11:30", "Fri 11:58am", "Dec 25 at 11am", "Dec 24 at 11pm"] {
            assert_eq!(read(&format!("You've hit your limit · resets {time}")), "soon", "{time}");
        }
        for time in ["11:59pm", "Thu 11:59pm", "Dec 31 at 11:59pm"] {
            let message = format!("You've hit your limit · resets {time}");
            assert_eq!(read_at("2027-01-01T00:02", &message, false), "soon", "{time}");
        }
    }

    #[test]
    fn a_limit_without_a_time_is_tried_again_soon() {
        for message in [
            "exceeded retry limit, last status: 429; try again in a moment",
            "You've hit your session limit · resets 99:99",
            "Selected model is at capacity. Please try a different model.",
            "You’ve hit your usage limit. Upgrade to Plus to continue using Codex, or try again later.",
            "You exceeded your current quota, please check your plan and billing details. See /docs/rate-limits",
        ] {
            assert_eq!(read(message), "soon", "{message}");
        }
        assert_eq!(read_at("2026-12-25T12:00", "Slow down", true), "soon");
    }

    #[test]
    fn a_cap_that_never_lifts_is_a_failure_whatever_its_error_code() {
        for message in [
            "You've hit your monthly spend limit.",
            "You hit your spend cap set in your workspace.",
            "Your workspace is out of credits. Add credits to continue.",
            "Credit balance is too low",
            "Quota exceeded. Check your plan and billing details.",
            "To use Codex with your ChatGPT plan, upgrade to Plus",
            "Your group's usage limit is set to $0",
            "Quota exceeded for metric: free_tier_requests, limit: 0, model: pro. Please retry in 44s.",
        ] {
            assert_eq!(read_at("2026-12-25T12:00", message, true), "failed", "{message}");
        }
    }

    #[test]
    fn a_cap_that_names_a_time_is_waited_out() {
        assert_eq!(read("You're out of extra usage · resets 3pm"), "2026-12-25 13:00:59");
        assert_eq!(read("Check your plan and billing details. Please retry in 44.09s."), "2026-12-25 10:00:44");
    }

    #[test]
    fn other_errors_are_no_limits() {
        for message in ["403: this API requires a quota project", "Invalid model name", "500. Try again in 3s"] {
            assert_eq!(read(message), "failed", "{message}");
        }
    }
}
