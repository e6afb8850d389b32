//! Why a call, or a whole run, came to nothing.

use std::fmt::{self, Display};

use crate::event::Outcome;
use crate::http::Failure;
use crate::job::{Mistake, Mistakes};
use crate::request::RequestError;
use crate::secret::Secrets;
use crate::stop::Stopped;

/// Why a call came to nothing.
#[derive(Debug, Clone)]
pub struct Fault {
    pub message: String,
    pub outcome: Outcome,
    /// The job's key that it is about.
    pub blame: Option<String>,
    /// It was only waiting when the run stopped.
    pub stopped: bool,
}

impl Fault {
    pub fn new(message: impl Display) -> Fault {
        Fault { message: message.to_string(), outcome: Outcome::Failed, blame: None, stopped: false }
    }

    pub fn into_failure(self, secrets: &Secrets) -> Failure {
        Failure { message: secrets.mask(&self.message).into_owned(), outcome: self.outcome, stopped: self.stopped }
    }

    pub fn about(self, key: &str) -> Fault {
        Fault { blame: Some(key.to_owned()), ..self }
    }
}

impl From<Stopped> for Fault {
    fn from(_: Stopped) -> Fault {
        Fault { stopped: true, ..Fault::new("the run was stopped") }
    }
}

impl From<RequestError> for Fault {
    fn from(error: RequestError) -> Fault {
        Fault::new(&error).about(&error.key)
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Fault {
        Fault { message: failure.message, outcome: failure.outcome, blame: None, stopped: failure.stopped }
    }
}

/// Why a run ends before it is complete.
#[derive(Debug)]
pub enum Halt {
    /// Nothing was sent.
    Wrong(Mistakes),
    Failed(Fault),
    Stopped,
}

impl Halt {
    pub fn failed(message: impl Display) -> Halt {
        Halt::Failed(Fault::new(message))
    }
}

impl Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Halt::Wrong(mistakes) => {
                f.write_str(&mistakes.0.iter().map(Mistake::message).collect::<Vec<_>>().join("; "))
            }
            Halt::Failed(fault) => f.write_str(&fault.message),
            Halt::Stopped => f.write_str("it was stopped"),
        }
    }
}

impl From<Mistakes> for Halt {
    fn from(mistakes: Mistakes) -> Halt {
        Halt::Wrong(mistakes)
    }
}

impl From<Mistake> for Halt {
    fn from(mistake: Mistake) -> Halt {
        Halt::Wrong(mistake.into())
    }
}

impl From<Stopped> for Halt {
    fn from(_: Stopped) -> Halt {
        Halt::Stopped
    }
}
