//! Stops a program that never ends, recurses for ever or eats memory.
//!
//! jaq can't be cancelled, and `try` would catch an error. But it calls into this folder for every term and every
//! operation on a value, so each of those counts as a step here, and a step past a limit unwinds to [`guarded`].

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};

use bytesize::ByteSize;

use crate::stop::Stop;
use crate::text::grouped;

/// The clock is read once in this many steps.
const STEPS_PER_CHECK: usize = 1 << 14;
const BYTES_PER_STEP: usize = 32;
/// A longer time between two checks was spent suspended, or waiting for the reader of the output.
const LONGEST_GAP: Duration = Duration::from_millis(250);
/// Most programs have ended before their memory is first measured.
const MEMORY_INTERVAL: Duration = Duration::from_millis(40);
/// In a run that is stopping, a quick program still finishes its page.
const GRACE: Duration = Duration::from_millis(300);

/// What a program may use of its caller's stack. One that needs more starts again on a thread of its own.
const BORROWED_STACK: usize = 384 << 10;
const OWN_STACK: usize = 128 << 20;
/// How deep a value may be. Dropping one recurses, with no step to stop at.
pub const DEEPEST_VALUE: u16 = 512;

#[derive(Clone, Debug)]
pub struct JqLimits {
    pub time: Duration,
    pub memory: usize,
    pub outputs: u64,
    pub stop: Option<Stop>,
}

impl JqLimits {
    /// For a run and for `tapwire select`.
    pub fn for_input(bytes: usize) -> Self {
        Self {
            time: Duration::from_secs(10 + bytes as u64 / 100_000),
            memory: (1 << 30) + 32 * bytes,
            outputs: 10_000_000 + bytes as u64,
            stop: None,
        }
    }

    /// For text that is being typed.
    pub fn while_typing(bytes: usize) -> Self {
        Self { time: Duration::from_secs(3 + bytes as u64 / 1_000_000), ..Self::for_input(bytes) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum Exceeded {
    #[error("it ran for more than {} s, so it may never end", .0.as_secs())]
    Time(Duration),
    #[error("it needs more than {} of memory", ByteSize(*.0 as u64))]
    Memory(usize),
    #[error("it gave more than {} values, so it may never end", grouped(*.0))]
    Outputs(u64),
    #[error("its recursion is too deep; a function may be calling itself for ever")]
    Recursion,
    #[error("it made a value that is nested more than {DEEPEST_VALUE} deep")]
    Nesting,
    #[error("the run is ending")]
    Cancelled,
    #[error("the process that ran it died")]
    Crashed,
}

/// What the program on this thread has used.
struct Usage {
    limits: JqLimits,
    last_check: Option<Instant>,
    time: Duration,
    next_memory_check: Duration,
    memory_at_start: Option<usize>,
}

thread_local! {
    static USAGE: RefCell<Option<Usage>> = const { RefCell::new(None) };
    static STEPS_LEFT: Cell<usize> = const { Cell::new(0) };
    /// The lowest address that the stack may reach. It grows downward on every platform that tapwire runs on.
    static STACK_FLOOR: Cell<usize> = const { Cell::new(0) };
}

/// Runs `work` under the limits. It is called a second time, from its start, if it needs a larger stack.
pub fn guarded<T: Send>(limits: &JqLimits, mut work: impl FnMut() -> T + Send) -> Result<T, Exceeded> {
    match attempt(limits, BORROWED_STACK, &mut work) {
        // The second half of the stack is for dropping what the recursion made.
        Err(Exceeded::Recursion) => on_stack_of(2 * OWN_STACK, || attempt(limits, OWN_STACK, &mut work))?,
        outcome => outcome,
    }
}

/// Parsing and compiling recurse, at worst once for each byte of the text.
pub fn with_stack_for<T: Send>(code: &str, work: impl FnOnce() -> T + Send) -> Result<T, Exceeded> {
    on_stack_of((4 << 20) + code.len() * (16 << 10), work)
}

fn on_stack_of<T: Send>(size: usize, work: impl FnOnce() -> T + Send) -> Result<T, Exceeded> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(size).spawn_scoped(scope, work);
        Ok(thread.map_err(|_| Exceeded::Memory(size))?.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}

fn attempt<T>(limits: &JqLimits, stack: usize, work: &mut impl FnMut() -> T) -> Result<T, Exceeded> {
    USAGE.set(Some(Usage {
        limits: limits.clone(),
        last_check: None,
        time: Duration::ZERO,
        next_memory_check: MEMORY_INTERVAL,
        memory_at_start: None,
    }));
    STEPS_LEFT.set(STEPS_PER_CHECK);
    STACK_FLOOR.set(stack_address().saturating_sub(stack));
    let outcome = catch_unwind(AssertUnwindSafe(work));
    STACK_FLOOR.set(0);
    USAGE.set(None);
    outcome.map_err(|payload| *payload.downcast().unwrap_or_else(|panic| resume_unwind(panic)))
}

/// Unlike a panic, it prints nothing and calls no hook.
#[cold]
pub fn exceed(limit: Exceeded) -> ! {
    resume_unwind(Box::new(limit))
}

#[inline]
fn stack_address() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

/// Counts the evaluation of a term, which is the only way for a program to recurse.
#[inline]
pub fn enter_term() {
    if stack_address() < STACK_FLOOR.get() {
        exceed(Exceeded::Recursion);
    }
    step();
}

#[inline]
pub fn step() {
    allocate(0);
}

/// Counts an operation that is about to take this much memory, or to go through it.
#[inline]
pub fn allocate(bytes: usize) {
    match STEPS_LEFT.get().checked_sub(1 + bytes / BYTES_PER_STEP) {
        Some(left) => STEPS_LEFT.set(left),
        None => {
            STEPS_LEFT.set(STEPS_PER_CHECK);
            if let Some(Err(limit)) = USAGE.with_borrow_mut(|usage| usage.as_mut().map(|usage| usage.check(bytes))) {
                exceed(limit);
            }
        }
    }
}

impl Usage {
    #[cold]
    fn check(&mut self, wanted: usize) -> Result<(), Exceeded> {
        let now = Instant::now();
        self.time += self.last_check.replace(now).map_or(Duration::ZERO, |last| (now - last).min(LONGEST_GAP));
        if self.time > self.limits.time {
            return Err(Exceeded::Time(self.limits.time));
        }
        if self.time > GRACE && self.limits.stop.as_ref().is_some_and(Stop::is_requested) {
            return Err(Exceeded::Cancelled);
        }
        if self.time >= self.next_memory_check || wanted > self.limits.memory / 16 {
            self.next_memory_check = self.time + MEMORY_INTERVAL;
            let resident = resident_bytes().unwrap_or(0);
            let grown = resident.saturating_sub(*self.memory_at_start.get_or_insert(resident));
            if grown.saturating_add(wanted) > self.limits.memory {
                return Err(Exceeded::Memory(self.limits.memory));
            }
        }
        Ok(())
    }
}

/// The whole process is measured, since most of what a program allocates is inside jaq.
fn resident_bytes() -> Option<usize> {
    let kibibytes = if cfg!(target_os = "linux") {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        status.split_once("VmRSS:")?.1.to_owned()
    } else {
        let id = std::process::id().to_string();
        String::from_utf8(std::process::Command::new("/bin/ps").args(["-o", "rss=", "-p", &id]).output().ok()?.stdout)
            .ok()?
    };
    Some(kibibytes.split_whitespace().next()?.parse::<usize>().ok()? << 10)
}
