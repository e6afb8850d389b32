//! How long a server asks a client to wait.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use reqwest::StatusCode;
use reqwest::header::{DATE, HeaderMap};

/// Each header that says when a quota is refilled, and the one that says how much of it is left.
const QUOTA_HEADERS: [(&str, &str); 3] = [
    ("X-RateLimit-Reset", "X-RateLimit-Remaining"),
    ("X-Rate-Limit-Reset", "X-Rate-Limit-Remaining"),
    ("RateLimit-Reset", "RateLimit-Remaining"),
];

/// No delay is three years long, and no Unix time in seconds is past the year 5000.
const LEAST_UNIX_SECONDS: Duration = Duration::from_secs(100_000_000);
const LEAST_UNIX_MILLISECONDS: Duration = Duration::from_secs(100_000_000_000);

/// The least wait that a server asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DemandedWait {
    pub wait: Duration,
    /// The header, or whatever else said so.
    pub source: &'static str,
}

/// RFC 9110, 10.2.3.
pub fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<DemandedWait> {
    let source = "Retry-After";
    let text = header(headers, source)?;
    Some(DemandedWait { wait: seconds(text).or_else(|| Some(until(date(text)?, headers, now)))?, source })
}

/// The wait for a quota that is used up. A 403 has many other causes, so it must show that nothing is left.
pub fn quota_reset(status: StatusCode, headers: &HeaderMap, now: SystemTime) -> Option<DemandedWait> {
    let separate = QUOTA_HEADERS.map(|(reset, remaining)| (reset, header(headers, reset), header(headers, remaining)));
    let lines = headers.get_all("RateLimit").iter().filter_map(|line| line.to_str().ok());
    // The IETF's drafts write `limit=100, remaining=0, reset=30`, and later `"day";r=0;t=30` for each policy.
    let policies = lines.flat_map(|line| line.split(if line.contains(';') { ',' } else { '\n' }));
    let joined =
        policies.map(|policy| ("RateLimit", parameter(policy, ["reset", "t"]), parameter(policy, ["remaining", "r"])));
    let waits = separate.into_iter().chain(joined).filter_map(|(source, reset, remaining)| {
        let is_used_up =
            remaining.map_or(status != StatusCode::FORBIDDEN, |left| seconds(left) == Some(Duration::ZERO));
        let reset = reset.filter(|_| is_used_up)?;
        let wait = match seconds(reset) {
            Some(delay) if delay < LEAST_UNIX_SECONDS => delay,
            Some(unix) if unix < LEAST_UNIX_MILLISECONDS => until(UNIX_EPOCH + unix, headers, now),
            Some(unix) => until(UNIX_EPOCH.checked_add(unix / 1000)?, headers, now),
            None => until(date(reset)?, headers, now),
        };
        Some(DemandedWait { wait, source })
    });
    waits.max_by_key(|demand| demand.wait)
}

/// GitHub may say this in the message alone, while the quota in its headers is not used up.
pub fn is_secondary_limit(body: &[u8]) -> bool {
    let start = body[..body.len().min(1024)].to_ascii_lowercase();
    ["secondary rate limit", "abuse detection mechanism"]
        .iter()
        .any(|words| memchr::memmem::find(&start, words.as_bytes()).is_some())
}

fn header<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

fn parameter<'p>(policy: &'p str, names: [&str; 2]) -> Option<&'p str> {
    let mut pairs = policy.split([',', ';']).filter_map(|pair| pair.split_once('='));
    pairs.find(|(name, _)| names.contains(&name.trim())).map(|(_, value)| value.trim())
}

fn seconds(text: &str) -> Option<Duration> {
    let number = text.parse().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'))?;
    Some(Duration::try_from_secs_f64(number).unwrap_or(Duration::MAX))
}

fn date(text: &str) -> Option<SystemTime> {
    let rfc_3339 =
        || Some(UNIX_EPOCH + Duration::from_secs(text.parse::<jiff::Timestamp>().ok()?.as_second().try_into().ok()?));
    httpdate::parse_http_date(text).ok().or_else(rfc_3339)
}

/// A moment is by the server's clock, which may not agree with ours.
fn until(moment: SystemTime, headers: &HeaderMap, now: SystemTime) -> Duration {
    moment.duration_since(header(headers, DATE.as_str()).and_then(date).unwrap_or(now)).unwrap_or_default()
}
