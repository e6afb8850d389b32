//! From matches to records.

use super::*;

#[test]
fn one_place_gives_its_items_and_any_other_selector_its_matches() {
    let shop = document(SHOP);
    for (text, expected) in [
        ("$.orders[0].tags", r#""new" "gift""#),
        ("$.orders[0].id", "1"),
        ("$.meta.next", ""),
        ("$.meta.next.deeper[*]", ""),
        ("$.none[*].id", ""),
        ("$.orders[*].tags", r#"["new","gift"] [] ["gift"]"#),
        ("$.orders[*].absent", ""),
        (".orders.tags", r#""new" "gift" "gift""#),
        (".orders.paid", "true false null"),
        (".meta.next", ""),
        (".none.id", ""),
        ("/absent/x", ""),
    ] {
        assert_eq!(joined(&selector(text).records(shop.root()).unwrap()), expected, "{text}");
    }
}

#[test]
fn an_absent_path_is_named_with_the_nearest_key() {
    let shop = document(SHOP);
    for (text, expected) in [
        ("$.ordres[*].id", "`$.ordres` is not there: there is no key `ordres`; did you mean `orders`?"),
        (".meta.nxt", "`.meta.nxt` is not there: there is no key `nxt`; did you mean `next`?"),
        ("$.none[0]", "`$.none[0]` is not there: the array is empty"),
        ("$.results", "`$.results` is not there: there is no key `results`, only `orders`, `meta`, `none`"),
    ] {
        let Err(NoRecords::Absent(absent)) = selector(text).records(shop.root()) else { panic!("{text}") };
        assert_eq!(absent.to_string(), expected);
    }
}

#[test]
fn a_finding_is_a_match_that_says_something() {
    let find = |body: &str| selector("$[*]").finding(document(body).root()).map(|node| node.to_string());
    assert_eq!(find(r#"[null, false, "", [ ]]"#), None);
    for found in ["0", "{}", "[null]", "true", "\" \""] {
        assert_eq!(find(&format!("[null, {found}]")).as_deref(), Some(found));
    }
}

#[test]
fn a_selector_knows_its_shape() {
    for (text, singular, filters) in [
        ("$", true, false),
        ("$.a[0]", true, false),
        (".a.b", true, false),
        ("$.a[*]", false, false),
        ("//a", false, false),
        ("$.a[1:]", false, true),
        ("$.a[0,1]", false, true),
        (".a{b}", false, true),
        ("/a[1]", false, true),
    ] {
        assert_eq!((selector(text).is_singular(), selector(text).filters_or_slices()), (singular, filters), "{text}");
    }
}

#[test]
fn a_record_path_has_no_filter_or_slice() {
    let path = RecordPath::parse(".users[*].`zip code`.`a``b`").unwrap();
    let key = |key: &str| RecordStep::Key(key.to_owned());
    assert_eq!(path.steps(), [key("users"), RecordStep::Each, key("zip code"), key("a`b")]);
    assert_eq!(path.to_string(), ".users.*.`zip code`.`a``b`");
    for text in ["users", "$.users", ".users[0:1]", "..*", ".users{zip}"] {
        assert!(RecordPath::parse(text).is_err(), "{text}");
    }
}

#[test]
fn a_record_path_is_written_as_it_is_read_whatever_step_comes_first() {
    for text in [".", ".[1]", ".[-1].a[0]", ".*", "..zip", ".a", ".`a b`"] {
        assert_eq!(RecordPath::parse(text).unwrap().to_string(), text);
    }
}

#[test]
fn one_xml_item_gives_what_the_first_of_many_would() {
    let item = "<item><id>1</id><to><city>Bonn</city></to></item>";
    let one = document(&format!("<r>{item}<none/></r>"));
    let record = r#"{"id":"1","to":{"city":"Bonn"}}"#;
    for (text, expected) in [
        ("$.r.item[*]", record),
        (".r.item[]", record),
        ("$..item[*].id", r#""1""#),
        ("$.r.item[0]", record),
        ("$.r.item[0:5]", record),
        ("$.r.item[1:]", ""),
        ("$.r.item[?@.id == '1']", record),
        ("$.r.item[?@.id != '1']", ""),
        ("$.r.item[?@.city]", r#"{"city":"Bonn"}"#),
        ("$.r.item.*", r#""1" {"city":"Bonn"}"#),
        ("$.r[*].id", r#""1""#),
        ("$.r.none[*]", ""),
    ] {
        assert_eq!(joined(&selector(text).records(one.root()).unwrap()), expected, "{text}");
    }
}

#[test]
fn only_a_slip_of_the_hand_is_near() {
    for (one, other) in
        [("custmer", "customer"), ("itme", "item"), ("userId", "user_id"), ("idd", "id"), ("custmr", "customer")]
    {
        assert!(crate::select::is_near(one, other), "{one}");
    }
    for (one, other) in [
        ("deleted_at", "created_at"),
        ("line2", "line1"),
        ("ip", "id"),
        ("fax", "tax"),
        ("unpublished", "published"),
        ("$", "#"),
    ] {
        assert!(!crate::select::is_near(one, other), "{one}");
    }
}

#[test]
fn a_filter_turns_a_body_down_only_if_its_names_are_there() {
    let page = document(r#"{"page": 3, "pages": 3}"#);
    for (text, expected) in
        [(".{page < pages}", true), (".{page < pgs}", false), (".{page = pages}", false), ("$.more", false)]
    {
        assert_eq!(crate::select::Selector::Path(selector(text)).turns_down(page.root()), expected, "{text}");
    }
}
