//! One request of a job, tried on its own: for the workbench, `probe` and `schema`. It writes no file of the job's.

use std::sync::Arc;

use super::answer;
use super::call::Call;
use super::fetch::Caller;
use super::plan::Plan;
use super::store::state::RunValues;
use super::{Fault, Halt, Options, setup, shape, source};
use crate::event::{Reporter, Sent};
use crate::http::{Failure, Response};
use crate::job::{Given, Job, Mistakes};
use crate::row::Row;
use crate::stop::Stop;
use crate::template::Scope;

/// The rows of one call, or `None` for a job without input.
type Rows = Option<Arc<[Row]>>;

#[derive(Clone)]
pub struct Trial {
    plan: Arc<Plan>,
    options: Options,
}

impl Trial {
    /// Sends nothing.
    pub fn new(job: Arc<Job>, given: &Given, reporter: Reporter) -> Result<Trial, Mistakes> {
        let options = Options { given: given.clone(), scratch: true, ..Options::default() };
        let scope = setup::scope(&job, &options, &reporter)?;
        let run = setup::with_state(&job, &options, &scope, RunValues::fresh()).map_err(|halt| match halt {
            Halt::Wrong(mistakes) => mistakes,
            other => job.mistake("state.path", other.to_string()).into(),
        })?;
        // A download would leave a file behind.
        let mut job = Arc::unwrap_or_clone(job);
        job.response.download = None;
        Ok(Trial { plan: Arc::new(Plan::new(Arc::new(job), &scope, run, &options, reporter)?), options })
    }

    /// The rows of the first calls; none without `[input]`. With `input.job`, this runs that job.
    pub async fn calls(&self, most: usize, stop: &Stop) -> Result<Vec<Arc<[Row]>>, String> {
        let calls = async {
            let options = Options { limit: Some(most as u64), ..self.options.clone() };
            let Some(source) = source::open(&self.plan, &options, None, stop).await? else { return Ok(Vec::new()) };
            let (mut feed, mut calls) = (setup::feed(&self.plan, &self.options, Some(source), false)?.0, Vec::new());
            while calls.len() < most
                && let Some(order) = stop.unless(feed.next()).await?
            {
                calls.extend(order.map_err(Halt::failed)?.rows);
            }
            Ok(calls)
        };
        calls.await.map_err(|halt: Halt| self.plan.masked(&halt.to_string()))
    }

    /// What the templates of the call's first page can use.
    pub fn scope(&self, rows: Rows) -> Scope {
        let mut call = first_call(&self.plan, 0, rows, &Stop::default());
        call.scope()
    }

    /// The first page's request, masked.
    pub fn preview(&self, rows: Rows) -> Result<Sent, String> {
        preview(&self.plan, 0, rows).map_err(|fault| fault.message)
    }

    /// The first page's answer, of any status.
    pub async fn send(&self, rows: Rows, stop: &Stop) -> Result<Response, Failure> {
        let mut call =
            first_call(&self.plan, rows.as_ref().and_then(|rows| rows.first()).map_or(0, |row| row.index), rows, stop);
        let request = call.request().map_err(|fault| fault.into_failure(&self.plan))?;
        call.caller.fetch(&request, 1).await
    }

    /// The JSON Lines that the job would write for this answer.
    pub async fn records(&self, rows: Rows, response: &mut Response) -> Result<Vec<u8>, String> {
        let lines = async {
            let scope = self.plan.scope_for(rows);
            let caller = Caller::new(&self.plan, 0, scope.clone(), &Stop::default());
            let body = answer::judge(&caller, response).await.map_err(|refusal| refusal.into_fault(&caller, true))?;
            let (mut waiting, mut rejects) = (Vec::new(), Vec::new());
            let is_passthrough =
                matches!(self.plan.job.input.merge, crate::job::Merge::Passthrough) && !scope.rows().is_empty();
            let found = if is_passthrough { Vec::new() } else { answer::select(&self.plan, response, &body)? };
            let page = shape::page(&self.plan, &scope, response, &body, found, &mut waiting)?;
            let last = shape::ending(&self.plan, scope.rows(), page.count > 0, waiting, &mut rejects)?;
            Ok([page.bytes, last.bytes].concat())
        };
        lines.await.map_err(|fault: Fault| self.plan.masked(&fault.message))
    }
}

fn first_call(plan: &Arc<Plan>, number: u64, rows: Rows, stop: &Stop) -> Call {
    Call::new(Caller::new(plan, number, plan.scope_for(rows), stop), 1, false)
}

/// The first request of a call, as it would leave, and masked.
pub(super) fn preview(plan: &Arc<Plan>, number: u64, rows: Rows) -> Result<Sent, Fault> {
    let mut call = first_call(plan, number, rows, &Stop::default());
    let tag = call.caller.tag(1);
    let sent = call.request().and_then(|request| plan.client.preview(&request, &call.caller.scope).map_err(Fault::new));
    let mut sent =
        Sent { tag, ..sent.map_err(|fault| Fault { message: plan.masked(&tag.label(&fault.message)), ..fault })? };
    plan.reporter.mask_request(&mut sent);
    Ok(sent)
}
