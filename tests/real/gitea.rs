//! A whole small API: pushes, a parent and its children, and a folder of jobs, against Gitea.

use crate::kit::{Desk, gitea_token};

#[test]
#[ignore = "needs .ci/servers"]
fn a_folder_pulls_what_the_pushes_made() {
    let desk = Desk::new();
    desk.write(".env.ci", &format!("API=http://@gitea@/api/v1\nTOKEN={}", gitea_token()));
    desk.write(
        "base.toml",
        "request.base_url = '{{ env.API }}'\nauth = { type = 'bearer', token = '{{ env.TOKEN }}' }",
    );
    let job = |name: &str, text: &str| desk.write(name, &format!("extends = 'base.toml'\n{text}"));
    let post = |url: &str| format!("request = {{ url = '{url}', method = 'POST', body.type = 'json' }}\n");
    job("new-repo.toml", &(post("/user/repos") + "input.rows = [{ name = 'folder' }]"));
    job("new-issues.toml", &(post("/repos/alice/folder/issues") + "input.path = 'titles.csv'"));
    desk.write("titles.csv", &(1..=25).fold("title\n".to_owned(), |text, n| format!("{text}Issue {n}\n")));
    assert_eq!(desk.tapwire(&["run", "new-repo.toml", "new-issues.toml", "--env", "ci"]).records().len(), 26);

    job(
        "issues.toml",
        "request.url = '/repos/alice/folder/issues?limit=10'\n\
         pagination = { type = 'link_header', total_header = 'X-Total-Count' }\n\
         records = { explode = '.labels', drop = ['*_url'], rename = { 'user.login' = 'author' } }\n\
         output.path = 'issues.csv'",
    );
    job(
        "comments.toml",
        "request.url = '/repos/alice/folder/issues/{number}/comments'\ninput.job = 'issues.toml'\noutput.path = 'comments.jsonl'",
    );
    let run = desk.tapwire(&["run", ".", "--env", "ci", "--log", "log"]);
    assert_eq!(run.code, Some(0), "{}", run.err);
    assert_eq!(
        desk.python("[row['author'] for row in csv.DictReader(open('issues.csv'))]"),
        serde_json::json!(vec!["alice"; 25])
    );
    assert_eq!(desk.python("sum(json.loads(line)['event'] == 'request' for line in open('log'))"), 3 + 25);
}
