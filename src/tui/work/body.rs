//! A response made ready to look at: as a tree if it can be, else as text, else as bytes.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use regex::bytes::{Captures, Regex};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};

use crate::content::{Content, ContentError, Reading};
use crate::document::{Document, Kind, SavedFormat};
use crate::guess::{self, Suggestion};
use crate::job::Job;
use crate::secret::MASK;
use crate::select::Language;
use crate::tui::panes::log::Exchange;

pub struct Body {
    pub origin: Origin,
    pub headers: HeaderMap,
    pub bytes: Bytes,
    pub form: Form,
    pub suggestion: Option<Suggestion>,
}

pub enum Origin {
    Exchange(Arc<Exchange>),
    /// A file's name, or "stdin".
    Saved(String),
}

pub enum Form {
    Tree(Arc<Document>),
    Text(Arc<str>),
    /// It should have parsed.
    Malformed {
        text: Arc<str>,
        offset: usize,
        cause: String,
    },
    Bytes,
}

impl Body {
    pub(super) fn of(exchange: Arc<Exchange>, job: Option<&Job>) -> Self {
        let received = exchange.answer.as_ref().ok();
        let (headers, bytes) =
            received.map(|received| (received.headers.clone(), received.body.clone())).unwrap_or_default();
        let bytes = with_masks_quoted(bytes);
        // An error page is not in the format that the job expects of its data.
        let job = job.filter(|_| received.is_some_and(|received| received.status.is_success()));
        let form = Form::of(job.map(Reading::of).unwrap_or_default(), &headers, &bytes);
        let suggestion = match (&form, exchange.request.url.parse()) {
            (Form::Tree(document), Ok(url)) if job.is_some() => Some(guess::suggest(&url, &headers, document)),
            _ => None,
        };
        Self {
            origin: Origin::Exchange(exchange),
            headers,
            bytes,
            form,
            suggestion: suggestion.filter(|found| !found.is_empty()),
        }
    }

    /// A response from a file, or without one from a pipe.
    pub fn saved(file: Option<&Path>, bytes: Bytes) -> Self {
        let format = file.and_then(SavedFormat::of);
        let meant = format.is_some() || matches!(first_character(&bytes), Some(b'{' | b'[' | b'<'));
        let text = || {
            Reading::default().text(&HeaderMap::new(), &bytes).ok().filter(|text| !text.contains('\0')).map(Arc::from)
        };
        let form = match Document::saved(bytes.clone(), format) {
            Ok(document) => Form::Tree(document.into()),
            Err(cause) if meant => text().map_or(Form::Bytes, |text| Form::Malformed {
                text,
                offset: cause.offset,
                cause: format!("It does not parse: {cause}"),
            }),
            Err(_) => text().map_or(Form::Bytes, Form::Text),
        };
        // So that a job reads it the same way.
        let media = match (&form, format) {
            (Form::Tree(document), _) if document.is_xml() => "application/xml",
            (Form::Tree(_), Some(SavedFormat::Csv)) => "text/csv",
            (Form::Tree(_), Some(SavedFormat::Tsv)) => "text/tab-separated-values",
            (Form::Tree(document), _)
                if document.root().kind() == Kind::Array
                    && (format.is_some() || first_character(&bytes) != Some(b'[')) =>
            {
                "application/jsonl"
            }
            (Form::Tree(_) | Form::Malformed { .. }, _) => "application/json",
            (Form::Text(_), _) => "text/plain",
            (Form::Bytes, _) => "application/octet-stream",
        };
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(media))]);
        let name = file.and_then(Path::file_name).map_or("stdin".into(), |name| name.to_string_lossy().into_owned());
        Self { origin: Origin::Saved(name), headers, bytes, form, suggestion: None }
    }

    pub fn document(&self) -> Option<&Arc<Document>> {
        if let Form::Tree(document) = &self.form { Some(document) } else { None }
    }

    pub fn exchange(&self) -> Option<&Exchange> {
        if let Origin::Exchange(exchange) = &self.origin { Some(exchange) } else { None }
    }

    /// The name to propose for a copy of it.
    pub fn file_name(&self) -> &'static str {
        match (&self.form, first_character(&self.bytes)) {
            (Form::Bytes, _) => "response.bin",
            (_, Some(b'{' | b'[')) => "response.json",
            (_, Some(b'<')) => "response.xml",
            _ => "response.txt",
        }
    }
}

impl Form {
    fn of(reading: Reading, headers: &HeaderMap, bytes: &Bytes) -> Self {
        let text = || reading.text(headers, bytes).ok().filter(|text| !text.contains('\0')).map(Arc::from);
        match reading.read(headers, bytes.clone()) {
            _ if bytes.is_empty() => Self::Text("".into()),
            Ok(Content::Document(document)) => Self::Tree(document.into()),
            Err(ContentError::Parse { format, cause, .. }) => text().map_or(Self::Bytes, |text| Self::Malformed {
                text,
                offset: cause.offset,
                cause: format!("Not {format}: {cause}"),
            }),
            // JSON is often sent as text or bytes; a job with a selector reads it as JSON too.
            _ => match first_character(bytes)
                .filter(|first| b"{[".contains(first))
                .map(|_| reading.document(headers, bytes.clone(), Language::JsonPath))
            {
                Some(Ok(document)) => Self::Tree(document.into()),
                _ => text().map_or(Self::Bytes, Self::Text),
            },
        }
    }
}

fn first_character(bytes: &[u8]) -> Option<u8> {
    bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).trim_ascii_start().first().copied()
}

/// A secret of digits is masked where it stands as a JSON number too. Quotes around that keep the body JSON.
fn with_masks_quoted(bytes: Bytes) -> Bytes {
    if !matches!(first_character(&bytes), Some(b'{' | b'[')) || memchr::memmem::find(&bytes, MASK.as_bytes()).is_none()
    {
        return bytes;
    }
    let tokens =
        Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"|(?<bare>[-+.\w]*\*\*\*[-+.\w*]*)"#).expect("the pattern is tested");
    let quote = |token: &Captures| {
        if token.name("bare").is_some() { [b"\"", &token[0], b"\""].concat() } else { token[0].to_vec() }
    };
    tokens.replace_all(&bytes, quote).into_owned().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_saved_response_takes_the_best_form_it_can() {
        let form = |name: &str, bytes: &'static [u8]| match Body::saved(Some(name.as_ref()), bytes.into()).form {
            Form::Tree(document) => document.root().to_value().to_string(),
            Form::Text(text) => format!("text {text}"),
            Form::Malformed { offset, .. } => format!("malformed at {offset}"),
            Form::Bytes => "bytes".into(),
        };
        assert_eq!(form("stdin", b"\xef\xbb\xbf [1]"), "[1]");
        assert_eq!(form("stdin", b"{\"a\":1}\n{\"a\":2}\n"), r#"[{"a":1},{"a":2}]"#);
        assert_eq!(form("stdin", b"<a>1</a>"), r#"{"a":"1"}"#);
        assert_eq!(form("a.CSV", b"a,b\n1,2\n"), r#"[{"a":"1","b":"2"}]"#);
        assert_eq!(form("a.json", b"[1,?]"), "malformed at 3");
        assert_eq!(form("stdin", b"hello"), "text hello");
        assert_eq!(form("a.png", b"\x89PNG\0"), "bytes");
    }

    #[test]
    fn a_masked_number_leaves_the_body_json() {
        let quoted = with_masks_quoted(Bytes::from_static(br#"{"pin":***,"n":-1***.5,"s":"a\"***"}"#));
        assert_eq!(quoted, r#"{"pin":"***","n":"-1***.5","s":"a\"***"}"#);
    }
}
