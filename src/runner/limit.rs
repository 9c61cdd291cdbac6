//! Reads when a rate or usage limit lifts from the message that announces it.

use std::sync::LazyLock;

use chrono::{DateTime, Datelike, Days, Month, NaiveDate, NaiveTime, TimeDelta, TimeZone};
use regex::Regex;

use crate::model::Time;

/// Whether an error speaks of a limit, for a CLI that records only the words.
pub fn is_limit(message: &str) -> bool {
    static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
        let phrases =
            r"\b429\b|(rate|usage)[ _-]limit|hit your limit|quota|resource_exhausted|too many requests|overloaded";
        Regex::new(&format!("(?i-u){phrases}")).expect("constant pattern")
    });
    LIMIT.is_match(message)
}

/// `said_at` is in the zone in which the agent shows times.
pub fn lifts_at<Zone: TimeZone>(message: &str, said_at: &DateTime<Zone>) -> Option<Time> {
    let lifts = match delay(message) {
        Some(delay) => said_at.clone().checked_add_signed(delay)?,
        None => clock_time(message, said_at)?,
    };
    Some(lifts.to_utc())
}

/// `try again in 3s`, `resets in 2 hours 5 minutes`.
fn delay(message: &str) -> Option<TimeDelta> {
    static PHRASE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)(?:again|retry|resets?) (?:in|after) ((?:[0-9.]+ ?[a-z]+,? ?(?:and )?)+)")
            .expect("constant pattern")
    });
    let phrase = PHRASE.captures(message)?[1].to_lowercase().replace("and ", "").replace(',', "");
    TimeDelta::from_std(humantime::parse_duration(&phrase).ok()?).ok()
}

/// `try again at 11:12 AM`, `resets 3pm`, `try again at Dec 27th, 2026 9:05 PM`.
fn clock_time<Zone: TimeZone>(message: &str, said_at: &DateTime<Zone>) -> Option<DateTime<Zone>> {
    static PHRASE: LazyLock<Regex> = LazyLock::new(|| {
        let date = r"(?:(?<month>[a-z]{3,9}) (?<day>\d{1,2})[a-z]{0,2},? (?:\d{4},? )?(?:at )?)?";
        let time = r"(?<hour>\d{1,2})(?::(?<minute>\d\d))? ?(?<half>[ap]m)?\b";
        Regex::new(&format!(r"(?i-u)(?:again|resets?)(?: at| on)? {date}{time}")).expect("constant pattern")
    });
    let found = PHRASE.captures(message)?;
    let field = |name| found.name(name).and_then(|digits| digits.as_str().parse::<u32>().ok());
    let hour = match found.name("half").map(|half| half.as_str().eq_ignore_ascii_case("pm")) {
        Some(afternoon) => field("hour")? % 12 + if afternoon { 12 } else { 0 },
        None => field("minute").and(field("hour"))?,
    };
    // The stated minute is rounded down, so the limit may last to its end.
    let time = NaiveTime::from_hms_opt(hour, field("minute").unwrap_or(0), 59)?;
    let today = said_at.date_naive();
    let dates = match found.name("month") {
        Some(month) => {
            let (month, day) = (month.as_str().parse::<Month>().ok()?.number_from_month(), field("day")?);
            [today.year(), today.year() + 1].map(|year| NaiveDate::from_ymd_opt(year, month, day))
        }
        None => [Some(today), today.checked_add_days(Days::new(1))],
    };
    let moments =
        dates.into_iter().filter_map(|date| date?.and_time(time).and_local_timezone(said_at.timezone()).latest());
    moments.into_iter().find(|moment| moment >= said_at)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lifts(message: &str) -> Option<String> {
        let said_at = DateTime::parse_from_rfc3339("2026-12-25T12:00:00+02:00").unwrap();
        lifts_at(message, &said_at).map(|time| time.format("%F %T").to_string())
    }

    #[test]
    fn a_delay_counts_from_the_message() {
        assert_eq!(lifts("Rate limit reached. Please try again in 3s.").unwrap(), "2026-12-25 10:00:03");
        assert_eq!(lifts("Try again in 2 hours and 5 minutes").unwrap(), "2026-12-25 12:05:00");
    }

    #[test]
    fn a_clock_time_is_the_next_such_moment_in_the_agents_zone() {
        assert_eq!(lifts("You've hit your limit · resets 3pm (Europe/Athens)").unwrap(), "2026-12-25 13:00:59");
        assert_eq!(lifts("purchase more credits or try again at 11:12 AM.").unwrap(), "2026-12-26 09:12:59");
        assert_eq!(lifts("try again at Jan 2nd, 2027 12:30 AM").unwrap(), "2027-01-01 22:30:59");
    }

    #[test]
    fn a_message_without_a_time_gives_none() {
        assert_eq!(lifts("exceeded retry limit, last status: 429; try again in a moment"), None);
        assert_eq!(lifts("resets 99:99"), None);
    }
}
