//! What the requests of one call have in common, and the request for each of its pages.

use std::path::PathBuf;
use std::sync::Arc;

use reqwest::header::HeaderValue;
use xxhash_rust::xxh3::xxh3_128;

use super::journal::Journal;
use super::paging::Position;
use super::plan::Plan;
use super::{CallError, RunMode};
use crate::event::Tag;
use crate::request::{self, Request, RequestError};
use crate::stop::Stop;
use crate::template::Scope;

#[derive(Clone)]
pub struct Caller {
    pub plan: Arc<Plan>,
    /// The call's place among the run's calls, from 0.
    pub number: u64,
    pub scope: Scope,
    pub stop: Stop,
    /// Only a write of a run has one.
    pub journal: Option<Arc<Journal>>,
}

impl Caller {
    pub fn new(plan: &Arc<Plan>, number: u64, scope: Scope, stop: &Stop) -> Caller {
        Caller { plan: plan.clone(), number, scope, stop: stop.clone(), journal: None }
    }

    pub fn tag(&self, page: u64) -> Tag {
        let row = self.scope.rows().first().map(|row| row.index + 1);
        Tag { row, page: self.plan.job.pagination.is_some().then_some(page) }
    }

    /// The scope of the request for `position`.
    pub fn page_scope(&self, position: &Position) -> Option<Scope> {
        let paging = self.plan.job.pagination.as_ref()?;
        Some(self.scope.with_paging(position.value(), paging.size))
    }

    pub fn request(&self, position: &Position, page: u64) -> Result<Request, RequestError> {
        let job = &self.plan.job;
        let params =
            job.pagination.as_ref().map(|spec| request::page_params(spec, position.value())).unwrap_or_default();
        let scope = self.page_scope(position);
        let mut request = request::build_page(
            &job.request,
            scope.as_ref().unwrap_or(&self.scope),
            &params,
            self.plan.connection.root.as_ref(),
        )?;
        if let Position::Link(link) = position {
            request.url = link.clone();
        }
        if let Some(name) = &job.retry.idempotency_header {
            // Derived, not drawn, so that a resumed run sends the same key.
            let digest = xxh3_128(format!("{} {} {page}", self.plan.run.id, self.number).as_bytes());
            let key = uuid::Builder::from_random_bytes(digest.to_le_bytes()).into_uuid().to_string();
            request.headers.extend(HeaderValue::try_from(key).ok().map(|key| (name.clone(), key)));
        }
        Ok(request)
    }

    pub fn download_folder(&self) -> Result<Option<PathBuf>, CallError> {
        const KEY: &str = "response.download";
        let folder = self.plan.job.response.download.as_ref().filter(|_| !matches!(self.plan.mode, RunMode::Trial));
        folder
            .map(|folder| folder.render(&self.scope))
            .transpose()
            .map_err(|error| CallError::new(format!("`{KEY}`: {error}")).about(KEY))
    }
}
