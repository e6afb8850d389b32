//! The `'` that keeps a spreadsheet from running a cell as a formula: put on when writing, taken off when reading.

use std::borrow::Cow;

/// The cell as a table holds it. Text that only looks guarded gets one more `'`, so that it comes back as it was.
pub fn guarded(text: &str) -> Cow<'_, str> {
    if starts_as_formula(text) && !is_phone_number(text) { format!("'{text}").into() } else { text.into() }
}

/// The inverse of [`guarded`].
pub fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| starts_as_formula(text)).unwrap_or(cell)
}

fn starts_as_formula(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    match text.as_bytes() {
        // Rust also reads `-inf` and `+NaN` as numbers.
        [b'+' | b'-', b'0'..=b'9' | b'.', ..] => text.parse::<f64>().is_err(),
        [b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r', ..] => true,
        _ => false,
    }
}

/// Two numbers with only a space between them are no arithmetic, while `+1-555-0100` and `+1 - 2` would be worked out.
fn is_phone_number(text: &str) -> bool {
    let Some(number) = text.strip_prefix('+') else { return false };
    let is_gap = |around: &[u8]| matches!(around, [b'0'..=b'9' | b')', b' ', b'0'..=b'9' | b'(']);
    number.bytes().all(|byte| byte.is_ascii_digit() || b" ()-./".contains(&byte))
        && number.as_bytes().windows(3).any(is_gap)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_spreadsheet_would_run_is_guarded() {
        for text in ["+49 221 5179", "+1 (555) 010-0100", "-1.5", "'tis", "'-5", "a=b", ""] {
            assert_eq!((&*guarded(text), unguarded(text)), (text, text));
        }
        for text in ["=1", "@ann", "- milk", "+1-555-0100", "+1 - 2", "+1 2+cmd|x", "'=1", "''@a", "'+49 221 5179"] {
            assert_eq!((&*guarded(text), unguarded(&guarded(text))), (&*format!("'{text}"), text));
        }
    }
}
