//! Gets a description from a URL.

use bytes::Bytes;

use super::Address;
use crate::event::Reporter;
use crate::job::Job;
use crate::probe::{self, ProbeError};
use crate::stop::Stop;
use crate::template::Scope;

/// The answer to a job's request, and where it was after any redirects: a relative server is relative to that.
pub async fn fetch(job: &Job, scope: &Scope, reporter: &Reporter, stop: &Stop) -> Result<(Bytes, Address), ProbeError> {
    let response = probe::fetch(job, scope, reporter, stop).await?;
    Ok((response.body.bytes().cloned().unwrap_or_default(), Address::Url(response.url)))
}
