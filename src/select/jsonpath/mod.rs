//! JSONPath (RFC 9535): `jsonpath-rust` parses it, between a first look at the text and the lowering of its tree.

mod lower;
mod tokens;

use jsonpath_rust::parser::errors::JsonPathError;
use jsonpath_rust::parser::parse_json_path;
use pest::error::InputLocation;

use super::plan::SelectorPlan;
use super::scanner::{Scanner, SyntaxResult};
use super::{Language, SyntaxError};
use tokens::TokenScan;

pub fn parse(text: &str) -> SyntaxResult<SelectorPlan> {
    let tokens = TokenScan::of(text)?;
    let query = parse_json_path(&tokens.masked).map_err(|error| reword(&error, text, &tokens))?;
    let (steps, anchored) = lower::lower(query, tokens)?;
    Ok(SelectorPlan { text: text.to_owned(), language: Language::JsonPath, steps, anchored })
}

/// The crate's errors speak of its grammar's rules. These are the few that get past the token scan, in plain words.
fn reword(error: &JsonPathError, text: &str, tokens: &TokenScan<'_>) -> SyntaxError {
    let JsonPathError::PestError(error) = error else {
        let call = |names: &[&str]| tokens.calls.iter().find(|call| names.contains(&&text[(*call).clone()])).cloned();
        let (at, message) = match error.to_string() {
            said if said.contains("not comparable") => {
                (call(&["match", "search"]), "`match` and `search` are tests already, and can't be compared")
            }
            said if said.contains("`count`") => (call(&["count"]), "`count` takes a path, such as `@.items[*]`"),
            _ => (None, "this is not valid JSONPath"),
        };
        return SyntaxError::new(at.unwrap_or(0..text.len()), message);
    };
    let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
    let mut scan = Scanner::new(text);
    scan.at = text.floor_char_boundary(at);
    scan.skip_space();
    let before = text[..scan.at].trim_ascii_end();
    match scan.peek() {
        _ if before.ends_with(['=', '<', '>']) => scan.expected("a number, a string in quotes or a path to one value"),
        _ if before.ends_with(['?', '&', '|', '!', '(']) => scan.expected("a test such as `@.id > 1`"),
        _ if before.ends_with(['[', ',']) => scan.expected("a name in quotes, an index, `*` or a `?` filter"),
        Some('=' | '!' | '<' | '>') => SyntaxError::new(scan.next_span(), lower::ONE_VALUE),
        Some(']' | ')' | '&' | '|') if tokens.in_filter(scan.at) => scan.expected("a comparison or another argument"),
        _ if tokens.in_filter(scan.at) => scan.expected("a comparison, `&&`, `||` or the closing bracket"),
        _ => scan.expected("`.`, `[` or the closing bracket"),
    }
}
