//! What one page adds to the output, and what follows it.

use super::Bookmark;
use crate::engine::Fault;
use crate::engine::paging::Ending;
use crate::engine::shape::{Lines, Reject};
use crate::engine::watermark::Watermark;

#[derive(Default)]
pub struct Piece {
    pub lines: Lines,
    pub rejects: Vec<Reject>,
    pub pages: u64,
    pub watermark: Option<Watermark>,
    /// Items so far in this call, and the server's total.
    pub items: Option<(u64, Option<u64>)>,
    pub sequel: Sequel,
}

#[derive(Default)]
pub enum Sequel {
    /// More pages follow. A resumed run can go on from the bookmark, if there is one.
    More(Option<Box<Bookmark>>),
    #[default]
    Done,
    Ended(Ending),
    Failed(Fault),
}

impl From<Fault> for Piece {
    fn from(fault: Fault) -> Piece {
        Piece { sequel: Sequel::Failed(fault), ..Piece::default() }
    }
}
