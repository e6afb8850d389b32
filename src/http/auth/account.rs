//! A user name and its password.

use crate::http::setup::{SetupError, setting};
use crate::job;
use crate::secret::Secret;
use crate::template::Scope;

pub struct Account {
    pub username: String,
    pub password: Secret,
}

impl Account {
    pub const SETTINGS: &str = "`auth.username` and `auth.password`";

    pub fn new(account: &job::Password, scope: &Scope) -> Result<Account, SetupError> {
        let password = scope.call_secrets().add(&setting("auth.password", &account.password, scope)?);
        Ok(Account { username: setting("auth.username", &account.username, scope)?, password })
    }
}
