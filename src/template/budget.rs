//! How much work and text one filling of a template may take.

use bytesize::ByteSize;

use super::error::TemplateError;
use crate::text::grouped;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Budget {
    /// Jinja's fuel: one for each instruction, and one for each 64 bytes that it makes or reads.
    pub steps: u64,
    /// For the text of a template with a loop, and for a list or a table that a template makes.
    pub bytes: u64,
}

impl Budget {
    pub const DEFAULT: Budget = Budget { steps: 10_000_000, bytes: 64 << 20 };

    /// A large batch has honest work for each of its rows.
    pub fn for_rows(rows: usize) -> Budget {
        let thousands = rows.div_ceil(1000).max(1) as u64;
        Budget { steps: Budget::DEFAULT.steps * thousands, bytes: Budget::DEFAULT.bytes * thousands }
    }

    pub fn too_much_work(self) -> TemplateError {
        TemplateError::Unfit(format!(
            "the template takes more than {} steps; make its loops shorter",
            grouped(self.steps)
        ))
    }

    pub fn too_much_text(self) -> TemplateError {
        TemplateError::Unfit(format!(
            "the template makes more than {}; make its loops and lists shorter",
            ByteSize(self.bytes)
        ))
    }
}
