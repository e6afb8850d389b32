//! `[state]`: whose it is, each row's own, and what an incremental run must not write twice.

use serde_json::json;

use crate::kit::{Desk, Reply, Server, in_turn};

const SINCE: &str =
    "request.query.since = '{{ run.watermark | default(0) }}'\nstate.path = 's.json'\nstate.watermark = '$.at'\n";
const BY_SHOP: &str = "input.path = 'in.csv'\nrequest.url = 'SERVER/{shop}'\n";

fn targets(server: &Server) -> String {
    server.take().into_iter().map(|seen| seen.target).collect::<Vec<_>>().join(" ")
}

/// Each shop's one record has the length of its name as its time.
fn shops() -> (Desk, Server) {
    Desk::serving(|seen| json!([{"at": seen.path().len() - 1}]))
}

#[test]
fn each_row_has_its_own_watermark_and_last_run() {
    let (desk, server) = shops();
    let job = format!("{BY_SHOP}{SINCE}request.query.again = '{{{{ run.last is defined }}}}'");
    for rows in ["north,1", "up,2\nnorth,3", "up,4", "north,5"] {
        desk.write("in.csv", &format!("shop,unused\n{rows}\n"));
        desk.run(&job, &[]).exits(0);
    }
    assert_eq!(
        targets(&server),
        "/north?since=0&again=false /up?since=0&again=false /north?since=5&again=true /up?since=2&again=true /north?since=5&again=true"
    );
}

#[test]
fn the_key_names_other_columns_and_a_batch_starts_with_its_last_row() {
    let (desk, server) = shops();
    let job = format!("{BY_SHOP}{SINCE}state.key = ['id']\n");
    for rows in ["1,north", "1,up"] {
        desk.write("in.csv", &format!("id,shop\n{rows}\n"));
        desk.run(&job, &[]).exits(0);
    }
    desk.write("in.csv", "id,shop\n1,a\n2,b\n");
    desk.run(&format!("{job}input.rows_per_call = 2"), &[]).exits(0);
    assert_eq!(targets(&server), "/north?since=0 /up?since=5 /a?since=0");
    desk.run(&job.replace("'id'", "'idd'"), &[]).exits(1).says("`idd`");
}

#[test]
fn a_state_of_version_1_serves_every_row_once() {
    let (desk, server) = shops();
    desk.write("s.json", r#"{"version": 1, "last": "2026-01-01T00:00:00Z", "watermark": 3}"#);
    for rows in ["north\nup", "north\nup\nnew"] {
        desk.write("in.csv", &format!("shop\n{rows}\n"));
        desk.run(&format!("{BY_SHOP}{SINCE}"), &[]).exits(0);
    }
    assert_eq!(targets(&server), "/north?since=3 /up?since=3 /north?since=5 /up?since=3 /new?since=0");
}

#[test]
fn a_resumed_run_keeps_the_watermarks_of_the_rows_before_and_marks_stay_small() {
    let mut broken = true;
    let (desk, server) = Desk::serving(move |seen| match seen.path() {
        "/last" if std::mem::take(&mut broken) => Reply::of(400),
        path => json!([{"at": path.len()}]).into(),
    });
    desk.write("in.csv", &format!("shop\n{}last\n", (0..300).map(|n| format!("s{n}\n")).collect::<String>()));
    let job = format!("{BY_SHOP}{SINCE}output = {{ path = 'o.jsonl', mode = 'append' }}");
    desk.run(&job, &[]).exits(1);
    assert_eq!(desk.read("o.jsonl.checkpoint").matches("shop=s0\"").count(), 1);
    desk.run(&job, &["--resume"]).exits(0);
    let rows = &desk.json("s.json")["rows"];
    assert_eq!(
        [&rows["shop=s0"]["watermark"], &rows["shop=s299"]["watermark"], &rows["shop=last"]["watermark"]],
        [3, 5, 5]
    );
    assert_eq!(server.count(), 302);
}

#[test]
fn a_state_is_refused_to_another_owner() {
    let (mut desk, live) = Desk::serving(|_| json!([{"at": 5}]));
    let staging = Server::start(|_| json!([{"at": 9}]));
    let job = format!(
        "request.url = '{{{{ env.API }}}}/{{{{ vars.shop }}}}?key={{{{ env.G }}}}'\nvars.shop = 'north'\n{SINCE}"
    );
    let mut run = |url: &str, key: &str, job: &str, flags: &[&str]| {
        desk.env = vec![("API".into(), url.into()), ("G".into(), key.into())];
        desk.run(job, flags)
    };
    run(&live.url, "first-secret", &job, &[]).exits(0);
    run(&live.url, "second-secret", &job, &[]).exits(0);
    run(&live.url, "first-secret", &job, &["--var", "shop=south"])
        .exits(2)
        .says("vars.shop `north`")
        .says("state.owner");
    run(&staging.url, "first-secret", &job, &[]).exits(2).says(&live.url);
    assert_eq!(staging.count(), 0);
    for (url, label, code) in [(&staging.url, "tunnel", 0), (&live.url, "tunnel", 0), (&live.url, "other", 2)] {
        run(url, "first-secret", &format!("{job}state.owner = '{label}'"), &[]).exits(code);
    }
    assert_eq!(live.seen().last().unwrap().number("since"), 9);
    assert!(!desk.read("s.json").contains("secret"));
}

#[test]
fn append_writes_what_an_inclusive_server_repeats_only_once() {
    let late = "2999-01-01T00:00:00Z";
    let (a, b, c) =
        (json!({"at": "2024-01-01"}), json!({"at": "2024-01-02", "v": 1}), json!({"at": "2024-01-02", "v": 2}));
    let future = json!({"at": late});
    let answers = [json!([a, b, future]), json!([b, future]), json!([]), json!([b, c, c, future]), json!([b, c, c, c])];
    let (desk, _server) = Desk::serving(in_turn(answers));
    for _ in 0..6 {
        desk.run(&format!("request.url = 'SERVER'\n{SINCE}output = {{ path = 'o.jsonl', mode = 'append' }}"), &[])
            .exits(0);
    }
    assert_eq!(desk.lines("o.jsonl"), [a, b, future, c.clone(), c.clone(), c]);
}

#[test]
fn a_watermark_whose_order_is_not_certain_keeps_the_old_state() {
    let (desk, _server) = Desk::serving(in_turn([json!([{"at": "v9"}]), json!([{"at": "v10"}])]));
    let job = format!("request.url = 'SERVER'\n{SINCE}");
    desk.run(&job, &[]).exits(0);
    desk.run(&job, &[]).exits(1).says("state.format");
    assert_eq!(desk.json("s.json")["watermark"], "v9");
}
