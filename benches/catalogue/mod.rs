//! Times the opening of a description of 10 MB, as JSON and as YAML, and the keys of its finder.

use std::time::{Duration, Instant};

use crossterm::event::KeyCode::{Backspace, Char, Down, Enter, PageDown, Up};
use serde_json::{Value, json};
use tapwire::internals::Stopwatch;

use super::{FRAME, SCREEN, time, type_in};

const OPERATIONS: usize = 5600;
const LONGEST_OPENING: Duration = Duration::from_millis(500);

/// Whether each time is within its limit.
pub fn measure() -> bool {
    let description = description();
    let mut yaml = String::new();
    write_yaml(&description, 0, &mut yaml);
    let mut holds = true;
    let mut report = |what: &str, took: Duration, limit: Duration| {
        println!("{what:<28}{took:>10.1?}{}", if took > limit { "  missed" } else { "" });
        holds &= took <= limit;
    };
    for (format, text) in [("JSON", format!("{description:#}")), ("YAML", yaml)] {
        println!("\n{OPERATIONS} operations in {:.1} MB of {format}", text.len() as f64 / 1e6);
        let start = Instant::now();
        let mut workbench = Stopwatch::open(text.into(), SCREEN).unwrap();
        report("opening", start.elapsed(), LONGEST_OPENING);
        report("finder: Ctrl+T", workbench.press_with_ctrl('t').unwrap(), FRAME);
        assert!(workbench.shows("list-orders-0"), "the description was not recognised");
        report("finder: moving", time(&mut workbench, &[Down, PageDown, Up]), FRAME);
        report("finder: one letter", time(&mut workbench, &[Char('e'), Backspace]), FRAME);
        type_in(&mut workbench, "get orders of team");
        report("finder: four words", time(&mut workbench, &[Backspace, Char('m')]), FRAME);
        report("finder: Enter", workbench.press(Enter).unwrap(), FRAME);
    }
    holds
}

fn description() -> Value {
    let (mut paths, mut schemas) = (json!({}), json!({}));
    for number in 0..OPERATIONS {
        let noun = ["orders", "invoices", "members", "projects", "releases"][number % 5];
        let parameter = |name: &str, place: &str| {
            json!({ "name": name, "in": place, "description": format!("The {name} of the {noun} to give, as the list of teams has it."),
                "schema": { "type": "string" } })
        };
        let answer =
            json!({ "application/json": { "schema": { "$ref": format!("#/components/schemas/Page{number}") } } });
        paths[format!("/teams/{{team}}/area{number}/{noun}")] = json!({ "get": {
            "operationId": format!("list-{noun}-{number}"),
            "summary": format!("List the {noun} of a team in area {number}"),
            "description": "Gives them in the order in which they were made, the newest last. ".repeat(6).trim(),
            "tags": [noun],
            "parameters": [parameter("team", "path"), parameter("cursor", "query"), parameter("state", "query")],
            "responses": { "200": { "description": "A page", "content": answer } },
        } });
        let list = json!({ "type": "array", "items": { "type": "object" } });
        schemas[format!("Page{number}")] =
            json!({ "properties": { "data": list, "next_cursor": { "type": "string" } } });
    }
    json!({ "openapi": "3.0.3", "info": { "title": "Large" }, "paths": paths, "components": { "schemas": schemas } })
}

fn write_yaml(value: &Value, depth: usize, yaml: &mut String) {
    let members: Vec<(String, &Value)> = match value {
        Value::Object(members) => members.iter().map(|(key, member)| (format!("{key}:"), member)).collect(),
        Value::Array(items) => items.iter().map(|item| ("-".to_owned(), item)).collect(),
        Value::String(text) if !text.starts_with('#') => return *yaml += &format!(" {text}"),
        _ => return *yaml += &format!(" {value}"),
    };
    for (start, member) in members {
        *yaml += &format!("\n{}{start}", "  ".repeat(depth));
        write_yaml(member, depth + 1, yaml);
    }
}
