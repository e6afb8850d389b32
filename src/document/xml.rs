//! Reads XML into a flat list of its elements, attributes and texts, in document order.

use std::collections::HashSet;
use std::ops::Range;

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::error::Cause;
use super::{MAX_DEPTH, ParseError};
use crate::text::excerpt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum XmlRole {
    Element,
    Attribute,
    Text,
}

pub(super) struct XmlPart {
    pub role: XmlRole,
    /// The first part past this one's descendants.
    pub after: u32,
    /// Its key in JSON and its text, as places in `Xml::strings`.
    key: Range<u32>,
    text: Range<u32>,
}

/// Part 0 is the document: a nameless element around the root.
#[derive(Default)]
pub(super) struct Xml {
    pub parts: Vec<XmlPart>,
    strings: String,
    /// The elements that have not ended yet.
    open: Vec<usize>,
    /// Whether the last part is a text that more text would belong to.
    in_text: bool,
}

impl Xml {
    pub fn read(source: &str) -> Result<Self, ParseError> {
        let body = source.trim_start_matches('\u{feff}');
        let fail = |at: u64, cause| ParseError::new(source.as_bytes(), source.len() - body.len() + at as usize, cause);
        if source.len() >= u32::MAX as usize {
            return Err(fail(0, Cause::TooLarge));
        }
        let mut reader = Reader::from_str(body);
        reader.config_mut().expand_empty_elements = true;
        let mut xml = Self::default();
        xml.open.push(0);
        xml.add(XmlRole::Element, &[], "");
        loop {
            let at = reader.buffer_position();
            let event = reader.read_event().map_err(|error| fail(reader.error_position(), malformed(error)))?;
            xml.take(&event).map_err(|cause| fail(at, cause))?;
            if event == Event::Eof {
                return Ok(xml);
            }
        }
    }

    pub fn key(&self, part: usize) -> &str {
        self.string(&self.parts[part].key)
    }

    pub fn text(&self, part: usize) -> &str {
        self.string(&self.parts[part].text)
    }

    fn string(&self, place: &Range<u32>) -> &str {
        &self.strings[place.start as usize..place.end as usize]
    }

    fn take(&mut self, event: &Event<'_>) -> Result<(), Cause> {
        let outside = self.open.len() == 1;
        let continues = std::mem::take(&mut self.in_text);
        let refuse = |why: &str| Err(Cause::Other(why.to_owned()));
        match event {
            Event::Start(_) if outside && self.parts.len() > 1 => return refuse("XML has only one root element"),
            Event::Start(_) if self.open.len() > MAX_DEPTH => return Err(Cause::TooDeep),
            Event::Start(tag) => self.start(tag)?,
            Event::End(_) => self.end(),
            Event::Text(text) if outside && text.trim_ascii().is_empty() => {}
            Event::Text(_) | Event::CData(_) | Event::GeneralRef(_) if outside => {
                return refuse("expected an XML element, but found text outside of any");
            }
            Event::Text(text) => self.add_text(&text.xml10_content(), continues),
            Event::CData(text) => self.add_text(&text.xml10_content(), continues),
            Event::GeneralRef(name) => self.add_text(&resolve(name)?, continues),
            Event::DocType(definitions) if definitions.contains("<!ENTITY") => {
                return refuse("XML entity definitions (`<!ENTITY`) are refused, as they can expand without bound");
            }
            Event::Eof => match self.open[..] {
                [_] if self.parts.len() > 1 => self.end(),
                [_, .., last] => return refuse(&format!("the text ends inside `<{}>`", excerpt(self.key(last), 40))),
                _ => return refuse("expected an XML element, but found the end of the text"),
            },
            _ => {}
        }
        Ok(())
    }

    fn start(&mut self, tag: &BytesStart<'_>) -> Result<(), Cause> {
        let name = tag.local_name().into_inner();
        // This also keeps an element from passing for an `@attribute` or for `#text`.
        if !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_' || !c.is_ascii()) {
            return Err(Cause::Other("expected an element's name after `<`; in text, write `&lt;`".into()));
        }
        self.open.push(self.parts.len());
        self.add(XmlRole::Element, &[name], "");

        let mut attributes = tag.attributes().collect::<Result<Vec<_>, _>>().map_err(malformed)?;
        attributes.retain(|attribute| attribute.key.as_namespace_binding().is_none());
        let mut taken = HashSet::new();
        if attributes.iter().any(|attribute| attribute.key.prefix().is_some()) {
            taken.extend(attributes.iter().map(|attribute| attribute.key.into_inner()));
        }
        for attribute in &attributes {
            // A prefix stays only where dropping it would give two attributes one key.
            let (whole, local) = (attribute.key.into_inner(), attribute.key.local_name().into_inner());
            let name = if whole != local && taken.insert(local) { local } else { whole };
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(malformed)?;
            self.add(XmlRole::Attribute, &["@", name], &value);
        }
        Ok(())
    }

    fn end(&mut self) {
        if let Some(element) = self.open.pop() {
            self.parts[element].after = self.parts.len() as u32;
        }
    }

    fn add_text(&mut self, text: &str, continues: bool) {
        self.in_text = continues || !text.is_empty();
        match self.parts.last_mut() {
            Some(last) if continues => {
                self.strings.push_str(text);
                last.text.end = self.strings.len() as u32;
            }
            _ if text.is_empty() => {}
            _ => self.add(XmlRole::Text, &[], text),
        }
    }

    fn add(&mut self, role: XmlRole, key: &[&str], text: &str) {
        let start = self.strings.len() as u32;
        self.strings.extend(key.iter().copied());
        let middle = self.strings.len() as u32;
        self.strings.push_str(text);
        let (after, end) = (self.parts.len() as u32 + 1, self.strings.len() as u32);
        self.parts.push(XmlPart { role, after, key: start..middle, text: middle..end });
    }
}

fn resolve(reference: &BytesRef<'_>) -> Result<String, Cause> {
    let character = reference.resolve_char_ref().map_err(malformed)?.map(String::from);
    character.or_else(|| resolve_xml_entity(reference).map(String::from)).ok_or_else(|| {
        Cause::Other(format!(
            "`&{};` is not one of XML's five entities or a character's number",
            excerpt(reference, 20)
        ))
    })
}

fn malformed(error: impl std::fmt::Display) -> Cause {
    Cause::Other(excerpt(&error.to_string(), 200))
}
