//! `auth.token_file`: where a rotated refresh token is kept, for later runs and for others under way.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::disk::{self, Access};
use crate::http::response::Failure;
use crate::secret::Secret;
use crate::stop::Stop;

const VERSION: u64 = 1;

/// How often a run asks for a lock that another holds.
const LOCK_POLL: Duration = Duration::from_millis(25);

pub struct TokenFile {
    /// `None` is a file of its own in the state folder.
    path: Option<PathBuf>,
    /// The hash of the job's own refresh token, from which the stored one descends. A job that is given a new token
    /// thus starts from that, and jobs of different accounts can share the file.
    first_token_hash: String,
}

#[derive(Serialize, Deserialize)]
struct StoredTokens {
    version: u64,
    #[serde(default)]
    refresh_tokens: BTreeMap<String, String>,
}

/// The file's content, which no other run can change while this lives.
pub struct LockedTokenFile<'f> {
    path: PathBuf,
    first_token_hash: &'f str,
    stored: StoredTokens,
    _lock: File,
}

impl TokenFile {
    pub fn new(path: Option<PathBuf>, first: &Secret) -> TokenFile {
        TokenFile { path, first_token_hash: hex::encode(Sha256::digest(first.expose())) }
    }

    fn path(&self) -> Result<PathBuf, Failure> {
        let in_state_folder = || {
            let folder = disk::state_folder()?.join("tokens");
            disk::create_private_folder(&folder).map(|()| folder.join(format!("{}.json", &self.first_token_hash[..32])))
        };
        self.path.clone().map_or_else(in_state_folder, Ok).map_err(|error| {
            Failure::new(format!("there is no place to keep the next refresh token ({error}); set `auth.token_file`"))
        })
    }

    /// Waits for the lock, and reads. The lock is on a file beside it, since this one is replaced as a whole.
    pub async fn open(&self, stop: &Stop) -> Result<LockedTokenFile<'_>, Failure> {
        let named = self.path()?;
        let unusable = |why: String| Failure::new(format!("{} (`auth.token_file`) {why}", named.display()));
        let unwritable = |error: io::Error| unusable(format!("can't be written: {error}"));
        let path = std::fs::canonicalize(&named).unwrap_or_else(|_| named.clone());
        // Found out now: once the token is spent, a successor that can't be stored is lost.
        std::fs::create_dir_all(disk::folder_of(&path)).map_err(unwritable)?;
        tempfile::tempfile_in(disk::folder_of(&path)).map_err(unwritable)?;
        let lock = Access::Private.options().open(disk::beside(&path, ".lock")).map_err(unwritable)?;
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) => stop.sleep(LOCK_POLL).await?,
                Err(TryLockError::Error(error)) => return Err(unusable(format!("can't be locked: {error}"))),
            }
        }
        let stored = match std::fs::read(&path) {
            Ok(bytes) => parse(&bytes).map_err(unusable)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => parse(b"").map_err(unusable)?,
            Err(error) => return Err(unusable(format!("can't be read: {error}"))),
        };
        Ok(LockedTokenFile { path, first_token_hash: &self.first_token_hash, stored, _lock: lock })
    }
}

impl LockedTokenFile<'_> {
    pub fn token(&self) -> Option<&str> {
        self.stored.refresh_tokens.get(self.first_token_hash).map(String::as_str)
    }

    pub fn store(&mut self, token: &Secret) -> Result<(), String> {
        let path = &self.path;
        self.stored.refresh_tokens.insert(self.first_token_hash.to_owned(), token.expose().to_owned());
        let json = serde_json::to_vec_pretty(&self.stored).map_err(io::Error::from);
        json.and_then(|json| disk::replace(path, &json, Access::Private)).map_err(|error| {
            format!("the new refresh token can't be stored in {} (`auth.token_file`): {error}", path.display())
        })
    }
}

/// The error ends a sentence about the file. It never quotes the file, which may hold a token.
fn parse(bytes: &[u8]) -> Result<StoredTokens, String> {
    if bytes.trim_ascii().is_empty() {
        return Ok(StoredTokens { version: VERSION, refresh_tokens: BTreeMap::new() });
    }
    let json: serde_json::Value = serde_json::from_slice(bytes).unwrap_or_default();
    if let Some(version) = json["version"].as_u64().filter(|version| *version > VERSION) {
        return Err(format!("has format version {version}, and this tapwire knows only {VERSION}; use a newer one"));
    }
    serde_json::from_value(json)
        .or(Err("is damaged, or not a token file; move it away to start again from `auth.refresh_token`".into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::secret::Secrets;

    #[tokio::test]
    async fn each_first_token_has_its_own_successor() {
        let (folder, secrets, stop) = (tempfile::tempdir().unwrap(), Secrets::default(), Stop::default());
        let [ann, bob] =
            ["a0", "b0"].map(|first| TokenFile::new(Some(folder.path().join("new/t.json")), &secrets.add(first)));
        ann.open(&stop).await.unwrap().store(&secrets.add("a1")).unwrap();
        assert_eq!(bob.open(&stop).await.unwrap().token(), None);
        bob.open(&stop).await.unwrap().store(&secrets.add("b1")).unwrap();
        assert_eq!(ann.open(&stop).await.unwrap().token(), Some("a1"));
    }

    #[test]
    fn a_newer_or_damaged_file_is_refused_unquoted() {
        let refusal = |text: &str| parse(text.as_bytes()).err().unwrap();
        assert!(refusal(r#"{"version": 2, "refresh_tokens": 7}"#).contains("version 2"));
        for text in ["hush", r#"{"version": 1, "refresh_tokens": "hush"}"#, r#"{"refresh_token": "hush"}"#] {
            assert!(refusal(text).contains("damaged") && !refusal(text).contains("hush"));
        }
    }
}
