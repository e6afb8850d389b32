//! Keeps calls in flight, and hands their pieces on in input order.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::admit::{Admitted, Door};
use super::call::{Call, Piece, Sequel};
use super::feed::Order;
use super::flight::Flight;
use super::plan::Plan;
use super::scribe::{Delivery, Room, Scribe};
use super::setup::Ready;
use super::shape::Reject;
use super::store::checkpoint::Mark;
use super::store::state::Watermark;
use super::{Fault, Halt, Options, Report};
use crate::event::{Detail, Kind, Outcome, Progress};
use crate::stop::Stop;

/// Calls that may be under way or waiting for their turn, for each that may be in flight. With only one, a slow
/// call would leave the other connections idle.
const WINDOW: usize = 2;

/// A call waits once it has this many pages in hand.
const PAGES_AHEAD: usize = 2;

const PROGRESS_EVERY: Duration = Duration::from_millis(25);

/// A call's place in the line. That of a call that failed is never left, so nothing behind it comes out.
struct Slot {
    pieces: VecDeque<Piece>,
    /// The call, while it has more pages and none is in flight.
    resting: Option<Box<Call>>,
    rows: u64,
    through: u128,
}

struct Line<'r> {
    plan: Arc<Plan>,
    door: Door,
    scribe: &'r Scribe,
    report: &'r mut Report,
    limit: Option<u64>,
    slots: VecDeque<Slot>,
    /// The number of the call in the first slot.
    first: u64,
    /// What stops the run, by call. No call starts after one, but those before it go on.
    faults: BTreeMap<u64, Fault>,
    /// A read has as many records as `--limit` asks for.
    has_enough: bool,
    watermark: Watermark,
    progress: Progress,
    progress_told: Option<Instant>,
}

/// `Ok` once every call has come out, or as many records as `--limit` asks for.
pub async fn drive(ready: &mut Ready, options: &Options, stop: &Stop, report: &mut Report) -> Result<(), Halt> {
    let Ready { plan, feed, scribe, checkpoint, unfinished, progress, .. } = ready;
    let (scribe, concurrency) = (&*scribe, plan.job.throttle.concurrency);
    let mut line = Line {
        plan: plan.clone(),
        first: unfinished.calls,
        door: Door {
            plan: plan.clone(),
            checkpoint: checkpoint.clone(),
            unfinished: std::mem::take(unfinished),
            resend_unknown: options.resend_unknown,
            stop: stop.child(),
        },
        scribe,
        watermark: Watermark::new(plan.run.started, report.tally.watermark.clone()),
        report,
        limit: options.limit,
        slots: VecDeque::new(),
        faults: BTreeMap::new(),
        has_enough: false,
        progress: *progress,
        progress_told: None,
    };
    let mut flying = Flight::default();
    // In a set, the two are polled only once woken, and not at every turn of the loop.
    let mut cut = FuturesUnordered::from_iter([stop.requested().boxed(), scribe.gone().boxed()]);
    let (mut is_fed, mut is_cut) = (false, false);
    while !line.has_enough {
        while !is_cut
            && flying.len() < concurrency
            && let Some(call) = line.wake()
        {
            flying.push(call);
        }
        let takes_more = !is_fed && !is_cut && line.faults.is_empty();
        let next_size = line.slots.front().and_then(|slot| slot.pieces.front()).map(|piece| piece.lines.bytes.len());
        let next_size = next_size.filter(|_| !is_cut);
        // Only a write in flight is worth waiting for after a signal: its outcome must be known.
        if (flying.is_empty() && !takes_more && next_size.is_none()) || (is_cut && !plan.writes()) {
            break;
        }
        let has_room = takes_more && flying.len() < concurrency && line.slots.len() < concurrency * WINDOW;
        tokio::select! {
            biased;
            _ = cut.next(), if !is_cut => {
                is_cut = true;
                line.door.stop.request();
            }
            Some(room) = scribe.room(next_size.unwrap_or_default()), if next_size.is_some() => line.deliver(room),
            order = feed.next(), if has_room => match order {
                Some(Ok(order)) => line.admit(order).into_iter().for_each(|call| flying.push(call)),
                Some(Err(error)) => line.fail(line.next_number(), Fault::new(error)),
                None => is_fed = true,
            },
            landed = flying.landed() => landed.into_iter().for_each(|(piece, call)| line.land(piece, call)),
            () = options.abandon.requested(), if is_cut => break,
        }
    }
    let is_fed = is_fed || matches!(feed.next().now_or_never(), Some(None));
    line.report.closing.all_sent = is_fed && flying.is_empty() && line.faults.is_empty();
    line.close(is_fed)
}

impl Line<'_> {
    fn next_number(&self) -> u64 {
        self.first + self.slots.len() as u64
    }

    /// Gives the rows a slot, and gives back their call if it is to be sent.
    fn admit(&mut self, order: Order) -> Option<Box<Call>> {
        let (number, rows) = (self.next_number(), order.rows.as_ref().map_or(0, |rows| rows.len() as u64));
        self.slots.push_back(Slot { pieces: VecDeque::with_capacity(1), resting: None, rows, through: order.through });
        match self.door.admit(number, order) {
            Admitted::ToSend(call) => return Some(call),
            Admitted::Settled(piece) => self.queue(number, *piece, None),
        }
        None
    }

    /// A resting call that may fetch its next page.
    fn wake(&mut self) -> Option<Box<Call>> {
        self.plan.job.pagination.as_ref()?;
        let before_fault =
            self.faults.keys().next().map_or(usize::MAX, |call| call.saturating_sub(self.first) as usize);
        let mut slots = self.slots.iter_mut().take(before_fault);
        slots.find(|slot| slot.resting.is_some() && slot.pieces.len() < PAGES_AHEAD)?.resting.take()
    }

    fn land(&mut self, mut piece: Piece, mut call: Box<Call>) {
        let (number, errors) = (call.caller.number, &self.plan.job.errors);
        let (go_on, keeps_rejects) = (errors.go_on && !call.caller.scope.rows().is_empty(), errors.rejects.is_some());
        match std::mem::take(&mut piece.sequel) {
            Sequel::Failed(fault) if go_on && !fault.stopped => piece = call.rejected(piece, Some(&fault)),
            Sequel::Failed(fault) => {
                self.report.closing.ended_by_row |= !fault.stopped && !call.caller.scope.rows().is_empty();
                if keeps_rejects && !fault.stopped {
                    piece.rejects = call.rejected(Piece::default(), Some(&fault)).rejects;
                }
                call.caller.journal.iter().for_each(|journal| journal.failed(&fault));
                piece.sequel = Sequel::Failed(fault);
            }
            sequel => {
                // `reject_when` failed a row of a batch that is done. The batch is recorded, and then the run stops.
                if let Some(reject) = piece.rejects.iter().find(|reject| reject.outcome == Outcome::Failed && !go_on) {
                    self.fail(number, Fault::new(&reject.error));
                }
                piece.sequel = sequel;
            }
        }
        if let (Some(journal), Sequel::Done | Sequel::Ended(_)) = (&call.caller.journal, &piece.sequel)
            && let Err(error) = journal.done(&piece)
        {
            self.fail(number, Fault::new(error));
        }
        self.queue(number, piece, Some(call));
    }

    fn queue(&mut self, number: u64, piece: Piece, call: Option<Box<Call>>) {
        if let Sequel::Failed(fault) = &piece.sequel {
            self.fail(number, fault.clone());
        }
        if let Some(slot) = self.slots.get_mut((number - self.first) as usize) {
            slot.resting = call.filter(|_| matches!(piece.sequel, Sequel::More(_)));
            slot.pieces.push_back(piece);
        }
    }

    fn fail(&mut self, number: u64, fault: Fault) {
        self.faults.insert(number, fault);
        // Writes that only wait for their turn must not leave now.
        if self.plan.writes() {
            self.door.stop.request();
        }
    }

    /// Hands on the piece whose turn it is.
    fn deliver(&mut self, room: Room) {
        let Some(slot) = self.slots.front_mut() else { return };
        let Some(Piece { mut lines, rejects, pages, watermark, items, sequel }) = slot.pieces.pop_front() else {
            return;
        };
        let (through, rows, tally) = (slot.through, slot.rows, &mut self.report.tally);
        let wanted = self.limit.map(|limit| limit.saturating_sub(tally.records));
        // A write's rows are limited as they are read, and each that was sent must be heard out.
        self.has_enough = wanted.is_some_and(|wanted| lines.count >= wanted) && !self.plan.writes();
        lines.truncate(wanted.unwrap_or(u64::MAX));
        tally.records += lines.count;
        tally.pages += pages;
        if let Some(value) = watermark {
            self.watermark.offer(value);
            tally.watermark.clone_from(&self.watermark.value);
        }
        if let (false, Some((done, total))) = (self.progress.by_rows, items) {
            (self.progress.done, self.progress.total) = (done, total);
        }
        let (is_done, bookmark) = match sequel {
            Sequel::More(bookmark) => (false, bookmark),
            Sequel::Done => (true, None),
            Sequel::Ended(ending) => {
                tally.cut_short |= ending.cut_short;
                self.report.stopped = Some(ending.why);
                (true, None)
            }
            Sequel::Failed(_) => {
                // All before it are out, so nothing that still waits is of use.
                self.door.stop.request();
                (false, None)
            }
        };
        if is_done {
            self.slots.pop_front();
            self.first += 1;
            self.progress.done += rows;
        }
        self.tell_rejects(&rejects);
        let mark = (self.door.checkpoint.is_some() && (is_done || bookmark.is_some())).then(|| {
            Box::new(Mark { calls: self.first, through, bookmark, tally: self.report.tally.clone(), ..Mark::default() })
        });
        self.scribe.send(Delivery { lines: lines.bytes, rejects, mark, room: Some(room) });
        if self.progress_told.is_none_or(|told| told.elapsed() >= PROGRESS_EVERY) {
            self.tell_progress();
        }
    }

    fn close(mut self, is_fed: bool) -> Result<(), Halt> {
        self.tell_progress();
        if self.has_enough || (self.limit.is_some() && self.plan.writes()) {
            self.report.stopped = self.limit.map(|limit| format!("--limit is {limit}"));
        }
        if self.limit.is_some() && self.plan.writes() && self.next_number() == 0 && self.progress.total > Some(0) {
            self.plan.reporter.warn("nothing was sent, since the first group has more rows than --limit");
        }
        if self.has_enough {
            return Ok(());
        }
        // Calls that failed out of turn are told too: one of them may be a write of unknown outcome.
        let failed = self.slots.iter_mut().flat_map(|slot| &mut slot.pieces);
        let failed = failed.filter(|piece| matches!(piece.sequel, Sequel::Failed(_)));
        let rejects: Vec<_> = failed.flat_map(|piece| std::mem::take(&mut piece.rejects)).collect();
        self.tell_rejects(&rejects);
        self.scribe.send(Delivery { lines: Vec::new(), rejects, mark: None, room: None });
        let mut faults = self.faults.into_values().filter(|fault| !fault.stopped);
        let first = faults.next();
        faults.filter(|_| self.plan.writes()).for_each(|fault| self.plan.reporter.warn(fault.message));
        match first {
            Some(fault) => Err(Halt::Failed(fault)),
            None if is_fed && self.slots.is_empty() => Ok(()),
            None => Err(Halt::Stopped),
        }
    }

    fn tell_rejects(&mut self, rejects: &[Reject]) {
        self.report.tally.rejected += rejects.len() as u64;
        for Reject { row, error, outcome } in rejects {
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
            reporter.emit(Kind::Progress(Progress { records, pages, rejected, retries, ..self.progress }));
            self.progress_told = Some(Instant::now());
        }
    }
}
