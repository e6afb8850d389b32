//! Request bodies on their way out. Files are streamed, and opened anew for each exchange.

use std::path::Path;

use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, multipart};
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;

use super::outgoing::Outgoing;
use crate::request::{Body, Part, PartContent};

const CHUNK: usize = 256 * 1024;

/// Opens the body, and sets the headers that frame it. Every body has a length: many servers refuse chunks.
/// `client` only frames a form, and sends nothing.
pub fn open(outgoing: &mut Outgoing, client: &reqwest::Client) -> Result<Option<reqwest::Body>, String> {
    match outgoing.body {
        Body::Bytes(bytes) if !bytes.is_empty() => Ok(Some(bytes.clone().into())),
        Body::None | Body::Bytes(_) => {
            // RFC 9110, 8.6: a method that anticipates content states its length even when it is 0.
            if !matches!(outgoing.method, Method::GET | Method::HEAD | Method::OPTIONS | Method::DELETE) {
                outgoing.headers.insert(CONTENT_LENGTH, HeaderValue::from(0));
            }
            Ok(None)
        }
        Body::File(path) => {
            let (stream, length) = stream(path)?;
            outgoing.headers.insert(CONTENT_LENGTH, length.into());
            Ok(Some(stream))
        }
        Body::Multipart(parts) => open_multipart(parts, outgoing, client),
    }
}

/// The length of a body that [`open`] gave.
pub fn length(request: &reqwest::Request) -> u64 {
    let stated = || request.headers().get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok();
    request.body().and_then(|body| body.as_bytes().map(|bytes| bytes.len() as u64).or_else(stated)).unwrap_or(0)
}

fn open_multipart(
    parts: &[Part],
    outgoing: &mut Outgoing,
    client: &reqwest::Client,
) -> Result<Option<reqwest::Body>, String> {
    // reqwest's own escaping writes `name*=`, which RFC 7578 forbids and few servers read.
    let mut form = multipart::Form::new().percent_encode_noop();
    for part in parts {
        let mut piece = match &part.content {
            PartContent::Text(text) => multipart::Part::stream_with_length(text.clone(), text.len() as u64),
            PartContent::File(path) => {
                let (stream, length) = stream(path)?;
                let name = quotable(&path.file_name().unwrap_or_default().to_string_lossy());
                multipart::Part::stream_with_length(stream, length).file_name(name)
            }
        };
        if let Some(kind) = &part.content_type {
            piece = piece.mime_str(kind).map_err(|_| format!("the `content_type` {kind:?} is not a media type"))?;
        }
        form = form.part(quotable(&part.name), piece);
    }
    // The job may name another subtype, such as `multipart/related`, but can't know the boundary.
    let named =
        outgoing.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or("multipart/form-data");
    let kept = named.split(';').filter(|piece| !piece.trim().to_ascii_lowercase().starts_with("boundary="));
    let kind = format!("{}; boundary={}", kept.collect::<Vec<_>>().join(";"), form.boundary());
    outgoing.headers.insert(CONTENT_TYPE, kind.parse::<HeaderValue>().map_err(|error| error.to_string())?);

    // Only a request builder can tell a form's length.
    let mut framed = client.post(outgoing.url.clone()).multipart(form).build().map_err(|error| error.to_string())?;
    if let Some(length) = framed.headers_mut().remove(CONTENT_LENGTH) {
        outgoing.headers.insert(CONTENT_LENGTH, length);
    }
    Ok(framed.body_mut().take())
}

/// A part's name or file name, escaped as browsers do, so that it can't end its quotes or its line.
fn quotable(name: &str) -> String {
    name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A")
}

fn stream(path: &Path) -> Result<(reqwest::Body, u64), String> {
    let unreadable = |error: std::io::Error| format!("can't read {} to upload it: {error}", path.display());
    // Asked before opening, since opening a pipe would block.
    let about = std::fs::metadata(path).map_err(unreadable)?;
    if !about.is_file() {
        return Err(format!("can't upload {}: it is not a regular file", path.display()));
    }
    let file = tokio::fs::File::from_std(std::fs::File::open(path).map_err(unreadable)?);
    let chunks = ReaderStream::with_capacity(file.take(about.len()), about.len().clamp(1, CHUNK as u64) as usize);
    Ok((reqwest::Body::wrap_stream(chunks), about.len()))
}
