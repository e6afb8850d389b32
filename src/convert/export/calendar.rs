//! Whether systemd takes a text as a calendar time (systemd.time(7)). A timer with any other never starts.

const WORDS: [&str; 10] = [
    "minutely",
    "hourly",
    "daily",
    "weekly",
    "monthly",
    "quarterly",
    "semiannually",
    "semi-annually",
    "yearly",
    "annually",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Weekdays, a date, a time and a zone, in that order. Each may be left out.
pub fn is_valid(text: &str) -> bool {
    let mut words: Vec<&str> = text.split(' ').filter(|word| !word.is_empty()).collect();
    words.pop_if(|zone| zone.eq_ignore_ascii_case("utc") || is_zone(zone));
    match words[..] {
        [] => false,
        [word] if WORDS.iter().any(|known| known.eq_ignore_ascii_case(word)) => true,
        _ => {
            words.pop_if(|word| is_time(word));
            words.pop_if(|word| is_date(word));
            words.pop_if(|word| are_weekdays(word));
            words.is_empty()
        }
    }
}

/// systemd looks the name up as a file, so its case counts.
fn is_zone(name: &str) -> bool {
    jiff::tz::TimeZone::get(name).is_ok_and(|zone| zone.iana_name() == Some(name))
}

fn are_weekdays(list: &str) -> bool {
    let day = |name: &str| WEEKDAYS.iter().position(|day| [*day, &day[..3]].contains(&name.to_lowercase().as_str()));
    list.strip_suffix(',').unwrap_or(list).split(',').all(|range| {
        let (first, last) = range.split_once("..").or(range.split_once('-')).unwrap_or((range, range));
        day(first).zip(day(last)).is_some_and(|(first, last)| first <= last)
    })
}

fn is_date(date: &str) -> bool {
    let Some((rest, day)) = date.rsplit_once(['-', '~']) else { return false };
    let (year, month) = rest.split_once('-').unwrap_or(("*", rest));
    // After `~` the days count back from the end of the month, and so do their steps.
    let is_day = match (date.contains('~'), day.split_once('/')) {
        (false, _) => is_field(day, 1, 31),
        (true, None) => is_field(day, 1, 28),
        (true, Some((first, step))) => {
            number(first).zip(number(step)).is_some_and(|(first, step)| first <= 28 && (1..first).contains(&step))
        }
    };
    (is_field(year, 1970, 2199) || number(year).is_some_and(|short| short < 100)) && is_field(month, 1, 12) && is_day
}

fn is_time(time: &str) -> bool {
    match time.split(':').collect::<Vec<_>>()[..] {
        [hour, minute] => is_field(hour, 0, 23) && is_field(minute, 0, 59),
        [hour, minute, second] => {
            let whole = second.split_once('.').filter(|(_, fraction)| number(fraction).is_some());
            is_field(hour, 0, 23)
                && is_field(minute, 0, 59)
                && is_field(whole.map_or(second, |(whole, _)| whole), 0, 59)
        }
        _ => false,
    }
}

/// `*`, or a list of `first[..last][/step]`. Without a `last`, the second value must still be in range.
fn is_field(field: &str, least: u32, most: u32) -> bool {
    let is_item = |item: &str| {
        let (range, step) = match item.split_once('/') {
            Some((range, step)) => (range, number(step).filter(|step| *step > 0)?),
            None => (item, 0),
        };
        let (first, last) = match range.split_once("..") {
            Some((first, last)) => (number(first)?, number(last)?),
            None => (number(range)?, number(range)?.checked_add(step)?),
        };
        Some(least <= first && first <= last && last <= most)
    };
    field == "*" || field.split(',').all(|item| is_item(item) == Some(true))
}

fn number(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    /// Each verdict is that of `systemd-analyze calendar`.
    #[test]
    fn what_systemd_refuses_is_refused() {
        for text in ["*:0/15", "Mon..Fri 9:00 UTC", "quarterly", "*-*~1", "*-*-* 1..5/2:00", "12-25", "Wed, 17:48"] {
            assert!(super::is_valid(text), "{text}");
        }
        for text in
            ["", "nightly", "Mon 25:00", "Fri..Mon", "*/5:00", "*:59/5", "*-13-01", "3:00 Mon", "3:00 Mars/Base"]
        {
            assert!(!super::is_valid(text), "{text}");
        }
    }
}
