//! Which names say that a value is a credential.

/// These say where a secret is, or count something: `TOKEN_URL`, `max_tokens`.
const NOT_AT_THE_END: [&str; 8] = ["url", "file", "path", "type", "limit", "count", "ttl", "maxtokens"];

/// Whether a header, parameter or field of this name holds a credential, wherever its value comes from.
pub fn is_credential_name(name: &str) -> bool {
    const CREDENTIAL: [&str; 10] = [
        "authorization",
        "cookie",
        "token",
        "secret",
        "password",
        "passwd",
        "apikey",
        "accesskey",
        "privatekey",
        "subscriptionkey",
    ];
    // `pageToken` is a position.
    const NOT: [&str; 6] = ["pagetoken", "nexttoken", "skiptoken", "continuationtoken", "tokenizer", "secretary"];
    let name: String = name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    CREDENTIAL.iter().any(|word| name.contains(word))
        && !NOT.iter().any(|word| name.contains(word))
        && !NOT_AT_THE_END.iter().any(|word| name.ends_with(word))
}

/// The same for an `env` name, or a place that an `env` value fills. More words count there: a row's `key` is data,
/// but one from the environment is a credential.
pub fn is_credential_env_name(name: &str) -> bool {
    const CREDENTIAL: [&str; 6] = ["pass", "sig", "appid", "auth", "credential", "credentials"];
    const NOT_BEFORE_KEY: [&str; 4] = ["project", "space", "issue", "sort"];
    let has_credential_word = |name: &str| {
        let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()).collect();
        let says_where = words.last().is_some_and(|last| NOT_AT_THE_END.contains(last));
        words.iter().enumerate().any(|(at, &word)| match word {
            // A webhook's URL is the credential itself.
            "webhook" => true,
            _ if says_where => false,
            "key" => !words[..at].last().is_some_and(|before| NOT_BEFORE_KEY.contains(before)),
            _ => CREDENTIAL.contains(&word),
        })
    };
    // `appId` is one word, and `authKey` two.
    is_credential_name(name)
        || has_credential_word(&name.to_ascii_lowercase())
        || has_credential_word(&snake_case(name))
}

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    let mut follows_lower_case = false;
    for c in name.chars() {
        if follows_lower_case && c.is_ascii_uppercase() {
            snake.push('_');
        }
        snake.push(c.to_ascii_lowercase());
        follows_lower_case = c.is_ascii_lowercase();
    }
    snake
}

/// `include_token=1` and `USE_AUTH=true` are switches, and masking every 1 would garble each message.
pub fn is_switch(value: &str) -> bool {
    ["true", "false", "null", "yes", "no", "on", "off"].iter().any(|word| value.eq_ignore_ascii_case(word))
        || (value.len() < 4 && value.bytes().all(|byte| byte.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_like_credentials() {
        for name in ["Authorization", "X-API-Key", "SHOP_TOKEN", "client_secret", "Set-Cookie"] {
            assert!(is_credential_name(name) && is_credential_env_name(name), "{name}");
        }
        for name in ["key", "X-Auth-Key", "DB_PASS", "SAS_SIG", "appId", "userKey", "KEY2", "SLACK_WEBHOOK_URL"] {
            assert!(!is_credential_name(name) && is_credential_env_name(name), "{name}");
        }
        for name in
            ["nextPageToken", "TOKEN_URL", "KEY_FILE", "author", "keyword", "BYPASS", "JIRA_PROJECT_KEY", "sortKey"]
        {
            assert!(!is_credential_env_name(name), "{name}");
        }
    }
}
