//! Times the keys of the Response and Selector panes, from the key to the bytes for the terminal, on a response of
//! over 40 MB with every node unfolded and on one of ten times that. Then it times a description of 10 MB and its
//! finder; `-- catalogue` times only those.
//!
//!     cargo bench --features internals --bench frame
//!
//! It fails if a key takes more than a frame, or if the larger response makes it slower. It needs 2 GB of memory.

mod catalogue;

use std::fmt::Write;
use std::process::ExitCode;
use std::time::Duration;

use crossterm::event::KeyCode::{self, Backspace, Char, Enter, Esc, PageDown, PageUp};
use ratatui::layout::Rect;
use tapwire::internals::Stopwatch;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const RECORDS: usize = 200_000;
const SCREEN: Rect = Rect::new(0, 0, 120, 40);
const FRAME: Duration = Duration::from_millis(16);
const ROUNDS: usize = 11;
/// Ten times the work would give 10. Up to this much comes from a busy machine and colder caches.
const NOISE: f64 = 2.5;

fn main() -> ExitCode {
    if std::env::args().any(|argument| argument == "catalogue") {
        return if catalogue::measure() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    let [(small_size, small), (large_size, large)] = [RECORDS, 10 * RECORDS].map(measure);
    let mut holds = true;
    println!("{:<28}{small_size:>7} MB{large_size:>7} MB{:>8}", format!("slowest key, median of {ROUNDS}"), "ratio");
    for ((keys, small), (_, large)) in small.into_iter().zip(large) {
        let ratio = large.div_duration_f64(small);
        let missed = small.max(large) > FRAME || ratio > NOISE;
        println!("{keys:<28}{small:>10.1?}{large:>10.1?}{ratio:>8.2}{}", if missed { "  missed" } else { "" });
        holds &= !missed;
    }
    holds &= catalogue::measure();
    if holds { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn body(records: usize) -> String {
    let mut json = String::from(r#"{"orders":["#);
    for id in 0..records {
        let (cents, city) = (id * 37 % 100, ["Köln", "Côme", "東京"][id % 3]);
        _ = write!(
            json,
            r#"{{"id":{id},"customer":"Customer {id}","total":{}.{cents:02},"paid":true,"tags":["new","gift"],"placed":"2026-01-02T03:04:05Z","address":{{"city":"{city}","street":"Long Street {cents}","place":[50.9375,6.9603]}},"note":"fragile"}},"#,
            id % 500
        );
    }
    json + r#"{"id":"last"}],"next":null}"#
}

/// The response's size in MB, and a time for each group of keys.
fn measure(records: usize) -> (usize, Vec<(&'static str, Duration)>) {
    let json = body(records);
    let open = |response: String| Stopwatch::open(response.into(), SCREEN).unwrap();
    let mut times = Vec::new();

    // The search goes to the middle of the array, which is as far as can be from any place to count from.
    let mut tree = open(json.clone());
    type_in(&mut tree, &format!("E/Customer {}\n", records / 2));
    for (name, keys) in [
        ("tree: j k", &[Char('j'), Char('j'), Char('k')][..]),
        ("tree: PageDown PageUp", &[PageDown, PageUp]),
        ("tree: h l Space", &[Char('h'), Char('l'), Char(' '), Char(' ')]),
        ("tree: c e", &[Char('c'), Char('e')]),
        ("tree: n", &[Char('n')]),
        ("tree: C E", &[Char('C'), Char('E')]),
        ("tree: G g", &[Char('G'), Char('g')]),
    ] {
        times.push((name, time(&mut tree, keys)));
    }
    type_in(&mut tree, "3$.orders[*].id");
    times.push(("selector: match, miss", time(&mut tree, &[Backspace, Char('d')])));
    times.push(("selector: mistake", time(&mut tree, &[Char('['), Backspace])));
    tree.press(Esc).unwrap();
    type_in(&mut tree, "2");
    times.push(("tree with marks: G PageUp", time(&mut tree, &[Char('G'), PageUp])));
    drop(tree);

    // The same bytes as one string, as one line of text, and as a file.
    let mut string = open(format!("\"{}\"", json.replace('"', "'")));
    times.push(("one string: Enter G Esc", time(&mut string, &[Enter, Char('G'), Esc])));
    drop(string);
    for (name, first) in [("text: G PageUp g", 'x'), ("hex: G PageUp g", '\0')] {
        times.push((name, time(&mut open(format!("{first}{json}")), &[Char('G'), PageUp, Char('g')])));
    }
    (json.len() / 1_000_000, times)
}

fn type_in(workbench: &mut Stopwatch, text: &str) {
    for c in text.chars() {
        workbench.press(if c == '\n' { Enter } else { Char(c) }).unwrap();
    }
}

/// Presses the keys in turn, round after round, and gives the median of each round's slowest.
fn time(workbench: &mut Stopwatch, keys: &[KeyCode]) -> Duration {
    let round = |_| keys.iter().map(|&key| workbench.press(key).unwrap()).max().unwrap();
    let mut slowest: Vec<_> = (0..ROUNDS).map(round).collect();
    slowest.sort();
    slowest[ROUNDS / 2]
}
