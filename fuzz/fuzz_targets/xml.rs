//! XML's mapping to a document, and the way back to its texts.
#![no_main]

use tapwire::internals::{Document, PathSelector};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let document = match Document::xml(text) {
        Ok(document) => document,
        Err(error) => return assert!(error.offset <= text.len()),
    };
    tapwire_fuzz::check_document(&document);
    let select = |xpath| PathSelector::parse(xpath).unwrap().select(document.root());
    let pieces: String = select("//text()").iter().map(|piece| piece.to_text()).collect();
    assert_eq!(pieces, document.root().text_content());
    assert!(select("//*").is_sorted_by(|a, b| a.document_order() < b.document_order()));
});
