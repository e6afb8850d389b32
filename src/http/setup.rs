//! Renders the settings of `[auth]` and `[network]`.

use std::fmt::Display;

use crate::job::Setting;
use crate::template::{Scope, Template};

/// A setting of `[auth]` or `[network]` that can't be used. Nothing was sent.
#[derive(Debug, thiserror::Error)]
#[error("`{key}`: {cause}")]
pub struct SetupError {
    pub key: &'static str,
    pub cause: String,
}

impl SetupError {
    pub fn new(key: &'static str, cause: impl Display) -> SetupError {
        SetupError { key, cause: cause.to_string() }
    }
}

/// The text of the setting at `key`.
pub fn setting(key: &'static str, template: &Template, scope: &Scope) -> Result<String, SetupError> {
    template.render(scope).map_err(|error| SetupError::new(key, error))
}

pub fn value<T: Clone>(key: &'static str, setting: &Setting<T>, scope: &Scope) -> Result<T, SetupError> {
    setting.value(scope).map_err(|error| SetupError::new(key, error))
}
