//! What only shows from inside: the two steps of an ending, and a crash between them.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use rusqlite::Connection;

use super::encode::Encoded;
use super::spool::{Spool, spool_of};
use super::*;
use crate::job::{Mode, OutputFormat};

fn target(path: &Path, mode: Mode) -> Target {
    Target { mode, run_id: uuid::Uuid::new_v4().to_string(), ..Target::plain(Some(path.to_owned())) }
}

fn prepared(target: &Target, lines: &str) -> Prepared {
    let mut output = Output::open(target.clone(), None).unwrap();
    output.write(lines.as_bytes()).unwrap();
    output.prepare().unwrap()
}

/// As a later process has it.
fn reloaded(prepared: Prepared) -> Prepared {
    serde_json::from_str(&serde_json::to_string(&prepared).unwrap()).unwrap()
}

fn ids(path: &Path) -> String {
    if OutputFormat::of(path) == OutputFormat::Sqlite {
        let sql = "SELECT group_concat(id, '') FROM records";
        return Connection::open(path).unwrap().query_row(sql, [], |row| row.get(0)).unwrap();
    }
    fs::read_to_string(path).unwrap().chars().filter(char::is_ascii_digit).collect()
}

#[test]
fn a_commit_happens_once_in_whichever_process() {
    for name in ["o.jsonl", "o.json", "o.csv", "o.db"] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        prepared(&target(&path, Mode::Append), "{\"id\":1}\n").commit().unwrap();
        let later = reloaded(prepared(&target(&path, Mode::Append), "{\"id\":2}\n"));
        assert_eq!(ids(&path), "1", "{name}");
        later.commit().unwrap();
        later.commit().unwrap();
        assert_eq!((ids(&path), fs::read_dir(folder.path()).unwrap().count()), ("12".into(), 1), "{name}");
    }
}

#[test]
fn a_crash_just_after_the_transaction_does_not_append_twice() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("o.db");
    prepared(&target(&path, Mode::Append), "{\"id\":1}\n").commit().unwrap();
    let second = target(&path, Mode::Append);
    let later = reloaded(prepared(&second, "{\"id\":2}\n"));
    let mut spool = Spool::of(File::open(spool_of(&path)).unwrap());
    sqlite::Load::commit(sqlite::Load::of(&second).begin(&path, &mut spool).unwrap().0).unwrap();
    later.commit().unwrap();
    let tables: i64 =
        Connection::open(&path).unwrap().query_row("SELECT count(*) FROM sqlite_schema", [], |row| row.get(0)).unwrap();
    assert_eq!((ids(&path), tables), ("12".into(), 1));
}

#[test]
fn a_file_that_changed_before_the_commit_is_not_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let (path, lines) = (folder.path().join("o.csv"), "{\"id\":2}\n");
    let ready = prepared(&target(&path, Mode::Append), lines);
    fs::write(&path, "id\n1\n").unwrap();
    assert!(ready.commit().unwrap_err().to_string().contains("--resume"));
    Output::open(target(&path, Mode::Append), Some(lines.len() as u64)).unwrap().prepare().unwrap().commit().unwrap();
    assert_eq!(ids(&path), "12");
}

#[test]
fn resuming_drops_what_came_after_the_checkpoint_and_refuses_a_short_spool() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("o.jsonl");
    let mut output = Output::open(target(&path, Mode::Replace), None).unwrap();
    output.write(b"{\"id\":1}\n").unwrap();
    output.sync().unwrap();
    let length = output.length();
    output.write(b"{\"id\":2}\n{\"i").unwrap();
    drop(output);
    assert!(Output::open(target(&path, Mode::Replace), Some(1000)).is_err());
    let mut output = Output::open(target(&path, Mode::Replace), Some(length)).unwrap();
    output.write(b"{\"id\":3}\n").unwrap();
    output.prepare().unwrap().commit().unwrap();
    assert_eq!(ids(&path), "13");
}

#[test]
fn a_character_may_be_split_between_writes() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let charset = crate::job::Charset { encoding: encoding_rs::WINDOWS_1252, label: "windows-1252".into() };
    let mut out = Encoded::new(file.reopen().unwrap(), Some(charset), true).unwrap();
    "é€\n".bytes().try_for_each(|byte| io::Write::write_all(&mut out, &[byte])).unwrap();
    assert!(
        io::Write::write_all(&mut out, "\n✓".as_bytes()).unwrap_err().to_string().starts_with("line 3 would have `✓`")
    );
    drop(out);
    assert_eq!(fs::read(file.path()).unwrap(), b"\xe9\x80\n");
}
