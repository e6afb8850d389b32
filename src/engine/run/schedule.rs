//! Keeps calls in flight, and hands their results on in input order.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::admit::{Admitted, CallBuilder};
use super::in_flight::InFlight;
use super::rejects::RejectsPlan;
use super::report::Report;
use super::setup::{PreparedRun, SoFar};
use super::upsert_check::UpsertCheck;
use super::writer::{Delivery, OutputWriter, Room};
use crate::engine::call::Call;
use crate::engine::feed::CallInput;
use crate::engine::page_result::{NextStep, PageResult};
use crate::engine::plan::Plan;
use crate::engine::reject::{Reject, RejectKeeper};
use crate::engine::state::incremental::Advance;
use crate::engine::store::checkpoint_entry::{CallId, Mark};
use crate::engine::{CallError, Options, RunError};
use crate::event::{Detail, Kind, Outcome, Progress};
use crate::row::Row;
use crate::stop::Stop;

/// Calls that may be under way or waiting for their turn, for each that may be in flight. With only one, a slow
/// call would leave the other connections idle.
const WINDOW: usize = 2;

/// A call waits once it has this many pages in hand.
const PAGES_AHEAD: usize = 2;

const PROGRESS_EVERY: Duration = Duration::from_millis(25);

/// A call's place in the queue. That of a call that failed is never left, so nothing behind it comes out.
struct QueuedCall {
    results: VecDeque<PageResult>,
    /// The call, while it has more pages and none is in flight.
    resting: Option<Box<Call>>,
    id: CallId,
    rows: Option<Arc<[Row]>>,
    /// A trial sent it, so its records are none of those that `--limit` counts.
    is_replayed: bool,
    /// One of its pages was refused on its way out, so a later one that is still in flight must not follow it.
    is_refused: bool,
}

struct Scheduler<'r> {
    plan: Arc<Plan>,
    calls: CallBuilder,
    writer: &'r OutputWriter,
    so_far: &'r mut SoFar,
    rejects: Option<&'r mut RejectsPlan>,
    reject_keeper: Option<RejectKeeper>,
    upsert_check: Option<UpsertCheck>,
    report: &'r mut Report,
    limit: Option<u64>,
    slots: VecDeque<QueuedCall>,
    /// The number of the call in the first slot.
    first: u64,
    /// What stops the run, by call. No call starts after one, but those before it go on.
    faults: BTreeMap<u64, CallError>,
    /// A read has as many records as `--limit` asks for.
    has_enough: bool,
    /// What the pages since the last mark add to the state.
    unmarked: Vec<Advance>,
    progress_told: Option<Instant>,
}

/// `Ok` once every call has come out, or as many records as `--limit` asks for.
pub async fn drive(run: &mut PreparedRun, options: &Options, stop: &Stop, report: &mut Report) -> Result<(), RunError> {
    let PreparedRun { plan, feed, writer, checkpoint, push, target, rejects, so_far, .. } = run;
    let writer = &*writer;
    let concurrency = plan.job.throttle.concurrency;
    let mut scheduler = Scheduler {
        plan: plan.clone(),
        first: so_far.unfinished.calls,
        calls: CallBuilder {
            plan: plan.clone(),
            checkpoint: checkpoint.clone(),
            push: push.clone(),
            unfinished: std::mem::take(&mut so_far.unfinished),
            resend_unknown: options.resend_unknown,
            confirmed_unknown: options.resend.iter().flat_map(|resend| resend.confirmed_unknown.clone()).collect(),
            stop: stop.child(),
        },
        writer,
        so_far,
        rejects: rejects.as_mut(),
        reject_keeper: options.keeps_rejects.clone(),
        upsert_check: UpsertCheck::new(plan, target),
        report,
        limit: options.limit,
        slots: VecDeque::new(),
        faults: BTreeMap::new(),
        has_enough: false,
        unmarked: Vec::new(),
        progress_told: None,
    };
    let mut running = InFlight::default();
    // In a set, the two are polled only once woken, and not at every turn of the loop.
    let mut cut = FuturesUnordered::from_iter([stop.requested().boxed(), writer.gone().boxed()]);
    let (mut is_fed, mut is_cut) = (false, false);
    while !scheduler.has_enough {
        while !is_cut
            && running.len() < concurrency
            && let Some(call) = scheduler.wake()
        {
            running.push(call);
        }
        let takes_more = !is_fed && !is_cut && scheduler.faults.is_empty();
        let next_size =
            scheduler.slots.front().and_then(|slot| slot.results.front()).map(|result| result.lines.bytes.len());
        let next_size = next_size.filter(|_| !is_cut);
        // Only a write in flight is worth waiting for after a signal: its outcome must be known.
        if (running.is_empty() && !takes_more && next_size.is_none()) || (is_cut && !plan.writes()) {
            break;
        }
        let has_room = takes_more && running.len() < concurrency && scheduler.slots.len() < concurrency * WINDOW;
        tokio::select! {
            biased;
            _ = cut.next(), if !is_cut => {
                is_cut = true;
                scheduler.calls.stop.request();
            }
            Some(room) = writer.room(next_size.unwrap_or_default()), if next_size.is_some() => scheduler.deliver(room),
            input = feed.next(), if has_room => match input {
                Some(Ok(input)) => scheduler.admit(input).into_iter().for_each(|call| running.push(call)),
                Some(Err(error)) => scheduler.fail(scheduler.next_number(), CallError::new(error)),
                None => is_fed = true,
            },
            finished = running.finished() => finished.into_iter().for_each(|(result, call)| scheduler.take_result(result, call)),
            () = options.abandon.requested(), if is_cut => break,
        }
    }
    let is_fed = is_fed || matches!(feed.next().now_or_never(), Some(None));
    scheduler.report.closing.all_sent = is_fed && running.is_empty() && scheduler.faults.is_empty();
    scheduler.close(is_fed, options.limit)
}

impl Scheduler<'_> {
    fn next_number(&self) -> u64 {
        self.first + self.slots.len() as u64
    }

    /// Gives the rows a slot, and gives back their call if it is to be sent.
    fn admit(&mut self, input: CallInput) -> Option<Box<Call>> {
        let CallInput { id, rows } = input.clone();
        self.rejects.iter_mut().for_each(|rejects| rejects.supersede(rows.as_deref().unwrap_or_default()));
        let mut slot = QueuedCall {
            results: VecDeque::with_capacity(1),
            resting: None,
            id,
            rows,
            is_replayed: false,
            is_refused: false,
        };
        match self.calls.admit(input) {
            Admitted::ToSend(call) => {
                slot.is_replayed = call.caller.journal.as_ref().is_some_and(|journal| journal.is_replayed());
                self.slots.push_back(slot);
                Some(call)
            }
            Admitted::Settled(result) => {
                self.slots.push_back(slot);
                self.queue(id.number, *result, None);
                None
            }
        }
    }

    /// A resting call that may fetch its next page.
    fn wake(&mut self) -> Option<Box<Call>> {
        self.plan.job.pagination.as_ref()?;
        let before_fault =
            self.faults.keys().next().map_or(usize::MAX, |call| call.saturating_sub(self.first) as usize);
        let mut slots = self.slots.iter_mut().take(before_fault);
        slots.find(|slot| slot.resting.is_some() && slot.results.len() < PAGES_AHEAD)?.resting.take()
    }

    fn take_result(&mut self, mut result: PageResult, mut call: Box<Call>) {
        let (number, errors) = (call.caller.number, &self.plan.job.errors);
        let (go_on, keeps_rejects) = (errors.go_on && !call.caller.scope.rows().is_empty(), errors.rejects.is_some());
        if let (Some(journal), NextStep::Failed(fault)) = (&call.caller.journal, &result.next_step) {
            journal.failed(fault);
        }
        match std::mem::take(&mut result.next_step) {
            NextStep::Failed(fault) if go_on && !fault.stopped => result = call.rejected(result, Some(&fault)),
            NextStep::Failed(fault) => {
                self.report.closing.ended_by_row |= !fault.stopped && !call.caller.scope.rows().is_empty();
                if keeps_rejects && !fault.stopped {
                    result.rejects = call.rejected(PageResult::default(), Some(&fault)).rejects;
                }
                result.next_step = NextStep::Failed(fault);
            }
            next_step => {
                // `reject_when` failed a row of a batch that is done. The batch is recorded, and then the run stops.
                if let Some(reject) = result.rejects.iter().find(|reject| reject.outcome == Outcome::Failed && !go_on) {
                    self.fail(number, CallError::new(&reject.error));
                }
                result.next_step = next_step;
            }
        }
        if let (Some(journal), NextStep::Done | NextStep::Ended(_)) = (&call.caller.journal, &result.next_step)
            && let Err(error) = journal.done(&result)
        {
            self.fail(number, CallError::new(error));
        }
        self.queue(number, result, Some(call));
    }

    fn queue(&mut self, number: u64, result: PageResult, call: Option<Box<Call>>) {
        if let NextStep::Failed(fault) = &result.next_step {
            self.fail(number, fault.clone());
        }
        if let Some(slot) = self.slots.get_mut((number - self.first) as usize).filter(|slot| !slot.is_refused) {
            slot.resting = call.filter(|_| matches!(result.next_step, NextStep::More(_)));
            slot.results.push_back(result);
        }
    }

    fn fail(&mut self, number: u64, fault: CallError) {
        self.faults.entry(number).or_insert(fault);
        // Writes that only wait for their turn must not leave now.
        if self.plan.writes() {
            self.calls.stop.request();
        }
    }

    /// What can be judged only in the order of the output: the keys of an upsert, and the state.
    fn take_in(&mut self, result: &mut PageResult) -> Result<(), CallError> {
        let rows = self.slots.front().and_then(|slot| slot.rows.as_deref()).unwrap_or_default();
        if let Some(check) = &mut self.upsert_check {
            check.page(&result.lines.bytes, rows, !matches!(result.next_step, NextStep::More(_)))?;
        }
        if let Some(incremental) = &self.plan.incremental {
            let advance = Advance { rows: incremental.keys(rows), seen: result.watermark.take().unwrap_or_default() };
            incremental.add(&mut self.so_far.advances, &advance)?;
            self.unmarked.extend((self.calls.checkpoint.is_some() && !advance.seen.is_empty()).then_some(advance));
        }
        Ok(())
    }

    /// Hands on the result whose turn it is.
    fn deliver(&mut self, room: Room) {
        let Some(mut result) = self.slots.front_mut().and_then(|slot| slot.results.pop_front()) else { return };
        if let Err(fault) = self.take_in(&mut result) {
            if let Some(slot) = self.slots.front_mut() {
                slot.results.clear();
                slot.resting = None;
                slot.is_refused = true;
            }
            self.fail(self.first, fault.clone());
            result = fault.into();
        }
        let Some(slot) = self.slots.front() else { return };
        let PageResult { mut lines, rejects, pages, is_miss, items, next_step, .. } = result;
        let through = slot.id.through;
        let rows = slot.rows.as_ref().map_or(0, |rows| rows.len() as u64);
        if slot.is_replayed {
            self.limit = self.limit.map(|limit| limit + lines.count);
        }
        let tally = &mut self.report.tally;
        let wanted = self.limit.map(|limit| limit.saturating_sub(tally.records));
        // A write's rows are limited as they are read, and each that was sent must be heard out.
        self.has_enough = wanted.is_some_and(|wanted| lines.count >= wanted) && !self.plan.writes();
        lines.truncate(wanted.unwrap_or(u64::MAX));
        tally.records += lines.count;
        tally.pages += pages;
        tally.misses += u64::from(is_miss);
        let progress = &mut self.so_far.progress;
        if let (false, Some((done, total))) = (progress.by_rows, items) {
            (progress.done, progress.total) = (done, total);
        }
        let (is_done, bookmark) = match next_step {
            NextStep::More(bookmark) => (false, bookmark),
            NextStep::Done => (true, None),
            NextStep::Ended(ending) => {
                tally.cut_short |= ending.cut_short;
                self.report.stopped = Some(ending.why);
                (true, None)
            }
            NextStep::Failed(_) => {
                // All before it are out, so nothing that still waits is of use.
                self.calls.stop.request();
                (false, None)
            }
        };
        if is_done {
            self.slots.pop_front();
            self.first += 1;
            self.so_far.progress.done += rows;
        }
        self.tell_rejects(&rejects);
        let mark = (self.calls.checkpoint.is_some() && (is_done || bookmark.is_some())).then(|| {
            let advances = std::mem::take(&mut self.unmarked);
            Box::new(Mark {
                calls: self.first,
                through,
                bookmark,
                advances,
                tally: self.report.tally.clone(),
                ..Mark::default()
            })
        });
        self.writer.send(Delivery { lines: lines.bytes, rejects, mark, room: Some(room) });
        if self.progress_told.is_none_or(|told| told.elapsed() >= PROGRESS_EVERY) {
            self.tell_progress();
        }
    }

    fn close(mut self, is_fed: bool, limit: Option<u64>) -> Result<(), RunError> {
        self.tell_progress();
        if self.has_enough || (self.limit.is_some() && self.plan.writes()) {
            self.report.stopped = limit.map(|limit| format!("--limit is {limit}"));
        }
        if self.limit.is_some() && self.plan.writes() && self.next_number() == 0 && self.so_far.progress.total > Some(0)
        {
            self.plan.reporter.warn("nothing was sent, since the first group has more rows than --limit");
        }
        if self.has_enough {
            return Ok(());
        }
        // Calls that failed out of turn are told too: one of them may be a write of unknown outcome.
        let failed = self.slots.iter_mut().flat_map(|slot| &mut slot.results);
        let failed = failed.filter(|result| matches!(result.next_step, NextStep::Failed(_)));
        let rejects: Vec<_> = failed.flat_map(|result| std::mem::take(&mut result.rejects)).collect();
        self.tell_rejects(&rejects);
        self.writer.send(Delivery { lines: Vec::new(), rejects, mark: None, room: None });
        let mut faults = self.faults.into_values().filter(|fault| !fault.stopped);
        let first = faults.next();
        faults.filter(|_| self.plan.writes()).for_each(|fault| self.plan.reporter.warn(fault.message));
        match first {
            Some(fault) => Err(RunError::Failed(fault)),
            None if is_fed && self.slots.is_empty() => Ok(()),
            None => Err(RunError::Stopped),
        }
    }

    fn tell_rejects(&mut self, rejects: &[Reject]) {
        self.report.tally.rejected += rejects.len() as u64;
        if let Some(keeper) = &self.reject_keeper {
            rejects.iter().for_each(|reject| keeper.add(reject.clone()));
        }
        for Reject { row, error, outcome } in rejects {
            self.so_far.rejected.extend(self.calls.push.is_some().then_some((row.index, *outcome)));
            self.plan.reporter.emit(Kind::Reject { row: row.index + 1, outcome: *outcome, error: error.clone() });
            if *outcome == Outcome::Unknown && self.plan.job.errors.rejects.is_none() {
                self.plan
                    .reporter
                    .warn(format!("row {} has an unknown outcome, and no `errors.rejects` keeps it", row.index + 1));
            }
        }
    }

    fn tell_progress(&mut self) {
        let (reporter, tally) = (&self.plan.reporter, &self.report.tally);
        if reporter.wants(Detail::Progress) {
            let (records, pages, rejected, retries) = (tally.records, tally.pages, tally.rejected, reporter.retries());
            reporter.emit(Kind::Progress(Progress { records, pages, rejected, retries, ..self.so_far.progress }));
            self.progress_told = Some(Instant::now());
        }
    }
}
