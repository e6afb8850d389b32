//! The job for an operation, on the connection in hand.

use toml_edit::{DocumentMut, TableLike};
use url::Url;

use super::{operation_of, path_of};
use crate::catalogue::{Catalogue, Operation, SignIn};
use crate::job::Draft;
use crate::secret::is_credential_name;
use crate::template::is_absolute;
use crate::tui::connection::{Connection, origin_of};
use crate::tui::job::JobEditor;

const BASE_URL: [&str; 2] = ["request", "base_url"];

/// The job's text, and where it does less than the description asks.
pub fn job_for(
    catalogue: &Catalogue,
    operation: &Operation,
    in_hand: &JobEditor,
) -> Result<(String, Vec<String>), String> {
    let reference = operation_of(catalogue, in_hand).map(|called| catalogue.server(called));
    let is_elsewhere = catalogue.server(operation) != *reference.as_ref().unwrap_or(catalogue.usual_server());
    // Credentials stay with the server that they were given for.
    let Some(base_url) = base_url(catalogue, in_hand).filter(|_| !is_elsewhere) else {
        return catalogue.job(operation, SignIn::AsDescribed).map(|job| (job.text, job.warnings));
    };
    let job = catalogue.job(operation, if signs_in(in_hand) { SignIn::Omitted } else { SignIn::AsDescribed })?;
    let mut draft = Draft::parse(job.text, None);
    let mut connection = Connection::of(in_hand).draft();
    if !signs_in(in_hand) {
        connection.remove(&["auth"]);
    }
    let is_inherited =
        connection.get(&BASE_URL).is_none() && in_hand.effective("request.base_url").as_ref() == Some(&base_url);
    if is_inherited {
        draft.remove(&BASE_URL)
    } else {
        draft.set(&BASE_URL, base_url)
    }
    connection.remove(&BASE_URL);
    if let Ok(keys) = connection.text().parse::<DocumentMut>() {
        add_missing(&mut draft, keys.as_table(), &[]);
    }
    Ok((draft.text().to_owned(), job.warnings))
}

/// The base URL that the catalogue's paths go after, on the job's own server. `None` if the job is at no server, or
/// only fetched the description from a host that is not the API's.
pub fn base_url(catalogue: &Catalogue, job: &JobEditor) -> Option<String> {
    let server = catalogue.usual_server();
    let own_base = job.effective("request.base_url");
    let url = job.effective("request.url").unwrap_or_default();
    let origin = origin_of(&url).filter(|_| own_base.is_none() || is_absolute(&url));
    if let Some(origin) = origin {
        let is_servers = |own: Url| server.url.as_ref().is_some_and(|server| server.origin() == own.origin());
        let is_of_api = job.tree().has("catalogue") || Url::parse(origin).is_ok_and(is_servers);
        return is_of_api.then(|| format!("{origin}{}", server.path));
    }
    let base = own_base?;
    let path = path_of(job);
    let is_bare = Url::parse(&base).is_ok_and(|base| base.path() == "/") && !base.contains('{');
    let lacks_path =
        (is_bare || path.starts_with(&server.path)) && catalogue.operation_at(&job.method(), &path).is_none();
    Some(if lacks_path { format!("{}{}", base.trim_end_matches('/'), server.path) } else { base })
}

fn signs_in(job: &JobEditor) -> bool {
    let tables = ["request.headers", "request.query"].into_iter().filter_map(|key| job.tree().get(key)?.table());
    job.effective("auth.type").is_some_and(|kind| !kind.eq_ignore_ascii_case("none"))
        || tables.flat_map(|table| table.keys()).any(|name| is_credential_name(name))
}

fn add_missing(draft: &mut Draft, keys: &dyn TableLike, above: &[&str]) {
    for (name, item) in keys.iter() {
        let key = [above, &[name]].concat();
        match (item.as_table_like(), item.as_value()) {
            (Some(inner), _) => add_missing(draft, inner, &key),
            (None, Some(value)) if draft.get(&key).is_none() => draft.set(&key, value.clone()),
            (None, _) => {}
        }
    }
}
