//! The URL line and the four panes. Each keeps its own state, and knows the others only through `JobState`.

pub mod log;
pub mod request;
pub mod response;
pub mod selector;
pub mod url;
pub mod url_completion;
