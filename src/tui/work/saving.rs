//! Saving a job: plain secrets to `.env` first, then the job, each whole or not at all.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::files::read_job;
use crate::disk::{self, Access};
use crate::job::{Draft, env_file};
use crate::tui::job::secrets::{self, PlainSecret};
use crate::tui::job::vars;

#[derive(Clone, Debug, PartialEq)]
pub struct Save {
    pub path: PathBuf,
    pub text: String,
    /// The output that the job is given with this save.
    pub output: Option<String>,
    /// What the user believes is at the path.
    pub expected: Expected,
    pub then_quit: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expected {
    Nothing,
    Text(String),
    Anything,
}

#[derive(Debug)]
pub enum Saved {
    /// `text` is as it will be read again, and `moved` names the variables that it now refers to.
    Done {
        text: String,
        moved: Vec<String>,
        /// The typed secrets in `[vars]` that could not be moved.
        left: Vec<String>,
        /// The new output, if there is such a file already.
        replaces: Option<String>,
    },
    /// The path holds something that the user has not seen.
    InTheWay,
    Failed(String),
}

pub fn save(save: &Save) -> Saved {
    let (as_expected, theirs) = match (&save.expected, read_job(&save.path)) {
        (Expected::Text(expected), Ok(found)) => (*expected == found, secrets_of(&found)),
        (Expected::Anything, _) => (true, Vec::new()),
        _ => (!save.path.is_file(), Vec::new()),
    };
    if !as_expected {
        return Saved::InTheWay;
    }
    write(save, &theirs).unwrap_or_else(Saved::Failed)
}

fn secrets_of(job: &str) -> Vec<String> {
    secrets::values(job).into_iter().chain(vars::secrets(job).into_iter().map(|var| var.value)).collect()
}

/// Secrets in `theirs` were in the file already. That was its author's choice, and saving only patches.
fn write(Save { path, text, output, .. }: &Save, theirs: &[String]) -> Result<Saved, String> {
    let failed = |path: &Path, error: io::Error| format!("{}: {error}", path.display());
    let env_path = disk::folder_of(path).join(".env");
    let typed = secrets_of(text).iter().any(|value| !theirs.contains(value));
    let old = if typed { read_if_there(&env_path).map_err(|error| failed(&env_path, error))? } else { None };
    let mut env = EnvFile::new(old.unwrap_or_default(), path);
    let mut text = match secrets::rewrite(text, |plain| (!theirs.contains(&plain.value)).then(|| env.refer(plain))) {
        Some(text) => text,
        None if typed => {
            return Err("it is not valid TOML, so its secrets can't be moved to .env; mend it in the Job tab".into());
        }
        None => text.clone(),
    };
    let mut left = Vec::new();
    for var in vars::secrets(&text).into_iter().filter(|var| !theirs.contains(&var.value)) {
        match vars::are_its_own(&text) {
            true => text = vars::move_to_env(&text, &var.name, &env.variable(&var.credential, &var.value)),
            false => left.push(format!("vars.{}", var.name)),
        }
    }
    if !env.used.is_empty() {
        disk::replace(&env_path, env.text.as_bytes(), Access::Private).map_err(|error| failed(&env_path, error))?;
    }
    let written = Draft::parse(text, Some(path.clone())).file_text();
    disk::replace(path, written.as_bytes(), Access::Usual).map_err(|error| failed(path, error))?;
    let replaces = output.clone().filter(|output| disk::folder_of(path).join(output).is_file());
    Ok(Saved::Done { text: Draft::parse(written, None).text().into(), moved: env.used, left, replaces })
}

fn read_if_there(path: &Path) -> io::Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// A `.env` that is only ever added to: other jobs in the folder read it too.
pub struct EnvFile {
    text: String,
    prefix: String,
    used: Vec<String>,
}

impl EnvFile {
    pub fn new(text: String, job: &Path) -> Self {
        Self { text, prefix: job.file_stem().unwrap_or_default().to_string_lossy().into_owned(), used: Vec::new() }
    }

    /// The placeholder for a secret.
    pub fn refer(&mut self, plain: &PlainSecret) -> String {
        // Kept as it was written and sent raw, it makes the same request whatever its place would escape.
        let (secret, filter) = plain.escaped.as_ref().map_or((&plain.value, ""), |escaped| (escaped, " | raw"));
        format!("{{{{ env.{}{filter} }}}}", self.variable(&plain.name, secret))
    }

    /// The variable that holds a secret, which is added unless it is there.
    fn variable(&mut self, credential: &str, secret: &str) -> String {
        // The name ends in the credential's own, and so is known as a secret wherever the job is run.
        let words = format!("{} {credential}", self.prefix).to_ascii_uppercase();
        let words: Vec<_> = words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let stem = words.join("_");
        let stem = if stem.starts_with(|c: char| c.is_ascii_digit()) { format!("_{stem}") } else { stem };
        let known: Vec<_> = env_file::parse(&self.text);
        let value_of =
            |name: &str| env::var(name).ok().or_else(|| Some(known.iter().find(|(key, _)| key == name)?.1.clone()));
        let name = (1..)
            .map(|number| if number == 1 { stem.clone() } else { format!("{stem}_{number}") })
            .find(|name| value_of(name).is_none_or(|value| value == secret))
            .unwrap_or(stem);
        if !known.iter().any(|(key, _)| *key == name) {
            let gap = if self.text.is_empty() || self.text.ends_with('\n') { "" } else { "\n" };
            self.text += &format!("{gap}{name}={}\n", env_file::quoted(secret));
        }
        if !self.used.contains(&name) {
            self.used.push(name.clone());
        }
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saving(path: &Path, text: &str, expected: Expected) -> Saved {
        save(&Save { path: path.into(), text: text.into(), output: Some("out.csv".into()), expected, then_quit: false })
    }

    #[test]
    fn a_typed_secret_joins_the_env_file_without_replacing_another() {
        let folder = tempfile::tempdir().unwrap();
        let (job, env) = (folder.path().join("my shop.toml"), folder.path().join(".env"));
        fs::write(&env, "# mine\nMY_SHOP_TOKEN=other").unwrap();
        saving(&job, "auth.token = 'abc' # why\n", Expected::Nothing);
        assert_eq!(fs::read_to_string(&job).unwrap(), "auth.token = \"{{ env.MY_SHOP_TOKEN_2 }}\" # why\n");
        assert_eq!(fs::read_to_string(&env).unwrap(), "# mine\nMY_SHOP_TOKEN=other\nMY_SHOP_TOKEN_2='abc'\n");
    }

    #[test]
    fn a_typed_secret_leaves_vars_unless_another_job_may_use_it() {
        let folder = tempfile::tempdir().unwrap();
        let (job, text) = (folder.path().join("a.toml"), "auth.token = '{{ vars.k }}'\n\n[vars]\nk = 'abc'\n");
        saving(&job, text, Expected::Nothing);
        assert_eq!(fs::read_to_string(&job).unwrap(), "auth.token = '{{ env.A_TOKEN }}'\n");
        assert_eq!(fs::read_to_string(folder.path().join(".env")).unwrap(), "A_TOKEN='abc'\n");

        let saved = saving(&job, &format!("extends = 'b.toml'\n{text}"), Expected::Anything);
        assert!(matches!(saved, Saved::Done { left, .. } if left == ["vars.k"]));
        fs::write(&job, text).unwrap();
        saving(&job, text, Expected::Text(text.into()));
        assert_eq!(fs::read_to_string(&job).unwrap(), text);
    }

    #[test]
    fn an_output_that_exists_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let job = folder.path().join("a.toml");
        assert!(matches!(saving(&job, "", Expected::Anything), Saved::Done { replaces: None, .. }));
        fs::write(folder.path().join("out.csv"), "id\n").unwrap();
        assert!(matches!(saving(&job, "", Expected::Anything), Saved::Done { replaces: Some(_), .. }));
    }

    #[test]
    fn an_escaped_secret_is_kept_as_it_was_written() {
        let folder = tempfile::tempdir().unwrap();
        let job = folder.path().join("a.toml");
        saving(&job, "request.url = 'http://u:p%40ss@h/'", Expected::Nothing);
        assert!(fs::read_to_string(&job).unwrap().contains("http://u:{{ env.A_PASSWORD | raw }}@h/"));
        assert_eq!(fs::read_to_string(folder.path().join(".env")).unwrap(), "A_PASSWORD='p%40ss'\n");
    }

    #[test]
    fn a_secret_that_was_in_the_file_stays_there() {
        let folder = tempfile::tempdir().unwrap();
        let (job, old) = (folder.path().join("job.toml"), "auth.token = 'abc'\n");
        fs::write(&job, old).unwrap();
        saving(&job, &format!("{old}retry.max = 1\n"), Expected::Text(old.into()));
        assert_eq!(fs::read_to_string(&job).unwrap(), format!("{old}retry.max = 1\n"));
        assert!(!folder.path().join(".env").exists());
    }

    #[test]
    fn what_the_user_has_not_seen_is_not_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        let job = folder.path().join("job.toml");
        fs::write(&job, "theirs").unwrap();
        for expected in [Expected::Nothing, Expected::Text("older".into())] {
            assert!(matches!(saving(&job, "mine", expected), Saved::InTheWay));
        }
        assert!(matches!(saving(&folder.path().join("no/job.toml"), "mine", Expected::Nothing), Saved::Failed(_)));
        assert_eq!(fs::read_to_string(&job).unwrap(), "theirs");
    }
}
