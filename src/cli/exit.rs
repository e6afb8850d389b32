//! The exit codes, in one place.

use std::fmt::Display;
use std::process::ExitCode;

use super::say;
use crate::job::Mistakes;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Complete = 0,
    Failed = 1,
    /// The job or the command line is wrong. Nothing was sent.
    Wrong = 2,
    Rejected = 3,
    HungUp = 129,
    Interrupted = 130,
    Terminated = 143,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> ExitCode {
        ExitCode::from(exit as u8)
    }
}

pub fn failed(why: impl Display) -> Exit {
    say(format_args!("error: {why}"));
    Exit::Failed
}

pub fn wrong(why: impl Display) -> Exit {
    say(format_args!("error: {why}"));
    Exit::Wrong
}

pub fn mistaken(mistakes: &Mistakes) -> Exit {
    say(mistakes);
    Exit::Wrong
}
