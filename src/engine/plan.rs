//! What all the calls of a run share.

use std::sync::Arc;

use url::{Origin, Url};

use super::misses::Misses;
use super::store::state::RunValues;
use super::{Halt, Options};
use crate::content::Reading;
use crate::event::Reporter;
use crate::http::Client;
use crate::job::{Job, Merge, Mistakes};
use crate::records::Normaliser;
use crate::request;
use crate::row::Row;
use crate::template::{PathTemplate, Scope, TemplateError};

pub struct Plan {
    pub job: Arc<Job>,
    /// With `run`, and without a row.
    pub scope: Scope,
    pub run: RunValues,
    pub reporter: Reporter,
    pub client: Client,
    pub reading: Reading,
    pub normaliser: Normaliser,
    pub root: Option<Url>,
    pub trusted: Vec<Origin>,
    pub misses: Misses,
    /// The key that gave the selector of the records.
    pub select_key: &'static str,
    /// Whether a template reads `http`, which is costly to build.
    pub needs_http: bool,
    /// Whether a rejected row comes out, with `_error`. As another job's input it would be sent on.
    pub shows_errors: bool,
}

impl Plan {
    pub fn new(
        job: Arc<Job>,
        scope: &Scope,
        run: RunValues,
        options: &Options,
        reporter: Reporter,
    ) -> Result<Plan, Mistakes> {
        let scope = run.scope(scope, options.shard);
        let trusted =
            request::trusted(&job.network, &scope).map_err(|error| job.mistake(&error.key, error.to_string()))?;
        let client = Client::new(&job, &scope, options.shard.count, reporter.clone())
            .map_err(|error| job.mistake(error.key, error.to_string()))?;
        let (reading, normaliser, needs_http) =
            (Reading::of(&job), Normaliser::new(&job.records), job.needs("records.").http);
        let shows_errors = options.feeds.is_empty() && !matches!(job.input.merge, Merge::Replace);
        let select_key = if job.tree.has("response.select") { "response.select" } else { "pagination.items" };
        Ok(Plan {
            root: request::root(&job.request, &scope),
            job,
            scope,
            run,
            reporter,
            client,
            reading,
            normaliser,
            trusted,
            misses: Misses::default(),
            select_key,
            needs_http,
            shows_errors,
        })
    }

    /// What fails whatever the row is the job's mistake, not a failed call.
    pub fn check_names(&self) -> Result<(), Mistakes> {
        let job = &self.job;
        let mut scope = self.scope.clone();
        if let Some(spec) = job.pagination.as_ref().filter(|_| !job.needs("pagination.").row) {
            let first =
                request::first_position(spec, &scope).map_err(|error| job.mistake(&error.key, error.to_string()))?;
            scope = scope.with_paging(first, spec.size);
        }
        for used in
            job.uses.iter().filter(|used| used.key.starts_with("request.") && !used.key.starts_with("request.update"))
        {
            let needs = used.template.needs();
            if !needs.row
                && (!needs.paging || !job.needs("pagination.").row)
                && let Err(error @ TemplateError::Undefined(_)) = used.template.render(&scope)
            {
                return Err(job.mistake(&used.key, format!("`{}`: {error}", used.key)).at(used.place.clone()).into());
            }
        }
        match (!job.needs("request.").row).then(|| request::build(&job.request, &scope)) {
            Some(Err(error)) if matches!(error.key.as_str(), "request.url" | "request.method") => {
                Err(job.mistake(&error.key, error.to_string()).into())
            }
            _ => Ok(()),
        }
    }

    pub fn scope_for(&self, rows: Option<Arc<[Row]>>) -> Scope {
        rows.map_or_else(|| self.scope.clone(), |rows| self.scope.with_rows(rows))
    }

    pub fn writes(&self) -> bool {
        !self.job.request.read_only
    }

    pub fn masked(&self, text: &str) -> String {
        self.reporter.secrets().mask(text).into_owned()
    }
}

/// The path at one of the job's keys.
pub fn path_at(job: &Job, key: &str, path: &PathTemplate, scope: &Scope) -> Result<std::path::PathBuf, Halt> {
    Ok(path.render(scope).map_err(|error| job.mistake(key, format!("`{key}`: {error}")))?)
}
