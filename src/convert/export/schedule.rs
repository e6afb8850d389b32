//! When a job runs: a cron expression, checked, and the same times as systemd writes them.

use std::collections::BTreeSet;

const SHORTHANDS: [(&str, &str); 7] = [
    ("hourly", "0 * * * *"),
    ("daily", "0 0 * * *"),
    ("midnight", "0 0 * * *"),
    ("weekly", "0 0 * * 0"),
    ("monthly", "0 0 1 * *"),
    ("yearly", "0 0 1 1 *"),
    ("annually", "0 0 1 1 *"),
];
const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const WEEKDAYS: [&str; 7] = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];

pub struct Cron {
    /// Five fields with one space between them.
    pub text: String,
    /// Minute, hour, day, month and weekday.
    fields: [CronField; 5],
}

struct CronField {
    /// `None` is every value.
    values: Option<BTreeSet<usize>>,
    /// It begins with `*`, which decides how cron combines the day and the weekday.
    starred: bool,
}

impl Cron {
    /// Five fields, or a word such as `daily` or `@daily`.
    pub fn parse(text: &str) -> Option<Cron> {
        let shorthand =
            SHORTHANDS.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim().trim_start_matches('@')));
        let words: Vec<_> = shorthand.map_or(text, |(_, fields)| fields).split_whitespace().collect();
        let [minute, hour, day, month, weekday] = words[..] else { return None };
        let fields = [
            CronField::parse(minute, 0, 59, &[])?,
            CronField::parse(hour, 0, 23, &[])?,
            CronField::parse(day, 1, 31, &[])?,
            CronField::parse(month, 1, 12, &MONTHS)?,
            CronField::parse(weekday, 0, 7, &WEEKDAYS)?,
        ];
        Some(Cron { text: words.join(" "), fields })
    }

    /// The values of `OnCalendar=`. There are two where cron runs on the day *or* the weekday.
    pub fn calendars(&self) -> Vec<String> {
        let [minute, hour, day, month, _] =
            self.fields.each_ref().map(|field| field.list(|value| format!("{value:02}")));
        let weekday = self.fields[4].list(|value| WEEKDAYS[value % 7].to_owned());
        let calendar = |weekday: &str, day: &str| {
            format!("{weekday} *-{month}-{day} {hour}:{minute}:00").trim_start_matches("* ").to_owned()
        };
        if self.fields[2].starred || self.fields[4].starred {
            vec![calendar(&weekday, &day)]
        } else {
            vec![calendar("*", &day), calendar(&weekday, "*")]
        }
    }
}

impl CronField {
    fn parse(text: &str, least: usize, most: usize, names: &[&str]) -> Option<CronField> {
        let value = |word: &str| {
            let named = names.iter().position(|name| name.eq_ignore_ascii_case(word)).map(|at| at + least);
            named.or_else(|| word.parse().ok()).filter(|value| (least..=most).contains(value))
        };
        let mut values = BTreeSet::new();
        for item in text.split(',') {
            let (range, step) = item.split_once('/').map_or((item, None), |(range, step)| (range, Some(step)));
            let (first, last) = match range.split_once('-') {
                Some((first, last)) => (value(first)?, value(last)?),
                None if range == "*" => (least, most),
                None => value(range).filter(|_| step.is_none()).map(|only| (only, only))?,
            };
            let step = step.map_or(Some(1), |step| step.parse().ok()).filter(|step| *step > 0 && first <= last)?;
            values.extend((first..=last).step_by(step));
        }
        Some(CronField { values: (text != "*").then_some(values), starred: text.starts_with('*') })
    }

    fn list(&self, written: impl Fn(usize) -> String) -> String {
        self.values
            .as_ref()
            .map_or("*".to_owned(), |values| values.iter().copied().map(written).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cron_expressions_become_calendars() {
        for (cron, calendars) in [
            ("@Daily", &["*-*-* 00:00:00"][..]),
            (" 30  3 * * * ", &["*-*-* 03:30:00"]),
            ("*/20 8-12/2 * jan,7 mon-wed", &["Mon,Tue,Wed *-01,07-* 08,10,12:00,20,40:00"]),
            ("0 * 1 * 7", &["*-*-01 *:00:00", "Sun *-*-* *:00:00"]),
        ] {
            assert_eq!(Cron::parse(cron).unwrap().calendars(), calendars);
        }
    }

    #[test]
    fn what_cron_would_refuse_is_refused() {
        for cron in
            ["", "* * * *", "60 * * * *", "* * 0 * *", "*/0 * * * *", "5-1 * * * *", "5/2 * * * *", "* * * * * id"]
        {
            assert!(Cron::parse(cron).is_none(), "{cron}");
        }
    }
}
