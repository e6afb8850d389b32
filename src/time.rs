//! Reads a time as APIs spell it. The `date` filters and watermarks both read their times here.

use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

#[derive(Debug, Clone)]
pub struct Time {
    /// In the text's own zone, else the job's, else UTC.
    pub zoned: ZonedDateTime,
    /// False where neither the text nor the job gave a zone. UTC is then assumed, which may be 14 hours off.
    pub zone_is_known: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UnixUnit {
    Seconds,
    Milliseconds,
}

impl Time {
    /// RFC 3339, the same without a zone or with a space, a plain date, `YYYYMMDD` or RFC 2822.
    pub fn from_calendar(text: &str, job_zone: Option<&TimeZone>) -> Option<Time> {
        let text = text.trim();
        // Other numbers of eight digits are far more likely to be ids or Unix seconds.
        if is_digits(text) && !["19", "20", "21"].iter().any(|century| text.starts_with(century)) {
            return None;
        }
        let iso = |text: &str| {
            let pieces = Pieces::parse(text).ok()?;
            let own_zone = match pieces.to_numeric_offset() {
                Some(offset) => Some(TimeZone::fixed(offset)),
                None => pieces.to_time_zone().ok()?,
            };
            let clock = pieces.date().to_datetime(pieces.time().unwrap_or_default());
            Time::in_zone(clock, own_zone.as_ref().or(job_zone))
        };
        // Ruby and many databases put a space before the zone.
        let iso_with_zone_apart = || match text.rsplit_once(' ').filter(|(clock, _)| clock.contains(':'))? {
            (clock, "UTC" | "GMT" | "Z") => iso(&format!("{clock}Z")),
            (clock, offset) if offset.starts_with(['+', '-']) => iso(&format!("{clock}{offset}")),
            _ => None,
        };
        iso(text).or_else(iso_with_zone_apart).or_else(|| rfc2822::parse(text).ok().map(Time::known))
    }

    /// Digits, perhaps with a sign and a fraction. Without a `unit`, up to 11 digits are seconds, and 12 or 13 are
    /// milliseconds.
    pub fn from_unix(text: &str, unit: Option<UnixUnit>, job_zone: Option<&TimeZone>) -> Option<Time> {
        let text = text.trim();
        let (sign, unsigned) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
        if !is_digits(whole) || !is_digits(fraction) {
            return None;
        }
        let places = match (unit, whole.len()) {
            (Some(UnixUnit::Seconds), _) | (None, ..=11) => 9,
            (Some(UnixUnit::Milliseconds), _) | (None, 12..=13) => 6,
            (None, _) => return None,
        };
        let nanoseconds: i128 = format!("{whole}{fraction:0<places$.places$}").parse().ok()?;
        let timestamp = Timestamp::from_nanosecond(sign * nanoseconds).ok()?;
        Some(Time::known(timestamp.to_zoned_datetime(job_zone.cloned().unwrap_or(TimeZone::UTC))))
    }

    /// By a strftime pattern, which must give at least a date.
    pub fn from_pattern(text: &str, pattern: &str, job_zone: Option<&TimeZone>) -> Option<Time> {
        let parts = strtime::parse(pattern, text.trim()).ok()?;
        if parts.offset().is_some() || parts.iana_time_zone().is_some() || parts.timestamp().is_some() {
            return parts.to_zoned_datetime().ok().map(Time::known);
        }
        let utc = spells_utc(pattern).then_some(TimeZone::UTC);
        Time::in_zone(parts.to_datetime().ok()?, utc.as_ref().or(job_zone))
    }

    pub fn timestamp(&self) -> Timestamp {
        self.zoned.timestamp()
    }

    fn known(zoned: ZonedDateTime) -> Time {
        Time { zoned, zone_is_known: true }
    }

    fn in_zone(clock: DateTime, zone: Option<&TimeZone>) -> Option<Time> {
        let zoned = clock.to_zoned_datetime(zone.cloned().unwrap_or(TimeZone::UTC)).ok()?;
        Some(Time { zoned, zone_is_known: zone.is_some() })
    }
}

/// Whether a strftime pattern says in its own text that the time is in UTC, as `%H:%M:%SZ` does.
pub fn spells_utc(pattern: &str) -> bool {
    let after_directive = |text| str::split_once(text, char::is_alphabetic).map_or("", |(_, own)| own);
    pattern.split('%').skip(1).map(after_directive).any(|own| {
        own.split(|c: char| !c.is_alphabetic()).any(|word| matches!(word, "Z" | "UTC" | "GMT"))
            || ["+00:00", "+0000"].iter().any(|offset| own.contains(offset))
    })
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(time: Option<Time>) -> String {
        time.map_or("none".into(), |time| format!("{}{}", time.timestamp(), if time.zone_is_known { "" } else { "?" }))
    }

    fn plus_one() -> TimeZone {
        TimeZone::fixed(jiff::tz::offset(1))
    }

    #[test]
    fn calendar_spellings_with_and_without_the_jobs_zone() {
        for text in [
            "2026-01-02T00:00:00Z",
            "2026-01-02T02:00:00.000+0200",
            "2026-01-02 02:00:00+02",
            "2026-01-01 19:00:00 -0500",
            "2026-01-02 00:00:00 UTC",
            "Fri, 02 Jan 2026 00:00:00 GMT",
            "2 Jan 2026 03:00 +0300",
        ] {
            assert_eq!(shown(Time::from_calendar(text, Some(&plus_one()))), "2026-01-02T00:00:00Z", "{text}");
        }
        for text in ["2026-01-02T00:00:00", " 2026-01-02 00:00 ", "2026-01-02", "20260102"] {
            assert_eq!(shown(Time::from_calendar(text, None)), "2026-01-02T00:00:00Z?", "{text}");
            assert_eq!(shown(Time::from_calendar(text, Some(&plus_one()))), "2026-01-01T23:00:00Z", "{text}");
        }
        for text in ["", "2026", "10000101", "20261302", "2026010200", "02/01/2026", "2026-01-02 00:00:00 CET"] {
            assert_eq!(shown(Time::from_calendar(text, None)), "none", "{text}");
        }
    }

    #[test]
    fn unix_times() {
        for (text, unit, time) in [
            ("1767312000", None, "2026-01-02T00:00:00Z"),
            ("1767312000.000200", None, "2026-01-02T00:00:00.0002Z"),
            ("1767312000123.5", None, "2026-01-02T00:00:00.1235Z"),
            ("-1.5", None, "1969-12-31T23:59:58.5Z"),
            ("1000", Some(UnixUnit::Milliseconds), "1970-01-01T00:00:01Z"),
            ("1767312000000", Some(UnixUnit::Seconds), "none"),
            ("20260102030405", None, "none"),
            ("1e9", None, "none"),
        ] {
            assert_eq!(shown(Time::from_unix(text, unit, None)), time, "{text}");
        }
    }

    #[test]
    fn a_pattern_gives_the_zone_or_leaves_it_to_the_job() {
        for (text, pattern, time) in [
            ("02.01.2026", "%d.%m.%Y", "2026-01-01T23:00:00Z"),
            ("02.01.2026 02:00 +0200", "%d.%m.%Y %H:%M %z", "2026-01-02T00:00:00Z"),
            ("20260102000000Z", "%Y%m%d%H%M%SZ", "2026-01-02T00:00:00Z"),
            ("/Date(1767312000)/", "/Date(%s)/", "2026-01-02T00:00:00Z"),
            ("2026-01-02", "%d.%m.%Y", "none"),
        ] {
            assert_eq!(shown(Time::from_pattern(text, pattern, Some(&plus_one()))), time, "{text}");
        }
        assert_eq!(shown(Time::from_pattern("1/2/2026", "%m/%d/%Y", None)), "2026-01-02T00:00:00Z?");
    }
}
