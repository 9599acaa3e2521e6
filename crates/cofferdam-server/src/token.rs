use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tempfile::NamedTempFile;

use crate::{Result, ServerError};

/// A bearer token. It has no `Debug`, so that it can't reach a log by accident.
pub struct Token {
    secret: String,
    origin: String,
}

impl Token {
    /// From the variable, else from a private file, which is made on first use.
    pub(crate) fn load(variable: &str, file: PathBuf) -> Result<Self> {
        let (origin, secret) = match env::var_os(variable) {
            Some(value) => {
                (format!("${variable}"), value.into_string().map_err(|_| io::Error::other("it is not text")))
            }
            None => (file.display().to_string(), read_or_make(&file)),
        };
        match secret.map(|secret| secret.trim().to_owned()) {
            Ok(secret) if secret.is_empty() => {
                Err(ServerError::Token { origin, cause: io::Error::other("it is empty") })
            }
            Ok(secret) => Ok(Self { secret, origin }),
            Err(cause) => Err(ServerError::Token { origin, cause }),
        }
    }

    /// Where a person can find it.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// The query that signs a browser in.
    pub fn as_query(&self) -> String {
        format!("?token={}", utf8_percent_encode(&self.secret, NON_ALPHANUMERIC))
    }

    pub(crate) fn is(&self, offered: &str) -> bool {
        is_same_secret(&self.secret, offered.trim())
    }

    pub(crate) fn is_borne_by(&self, headers: &HeaderMap) -> bool {
        let credentials = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        credentials.is_some_and(|(scheme, offered)| scheme.eq_ignore_ascii_case("bearer") && self.is(offered))
    }
}

/// Hashes compare in constant time.
pub(crate) fn is_same_secret(known: &str, offered: &str) -> bool {
    blake3::hash(known.as_bytes()) == blake3::hash(offered.as_bytes())
}

pub(crate) fn random_secret() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

fn read_or_make(file: &Path) -> io::Result<String> {
    if !file.exists() {
        let mut new = NamedTempFile::new_in(file.parent().unwrap_or(file))?;
        writeln!(new, "{}", random_secret()?)?;
        // If another server was first, its token stands.
        let _ = new.persist_noclobber(file);
    }
    fs::read_to_string(file)
}

impl PartialEq for Token {
    fn eq(&self, other: &Self) -> bool {
        self.is(&other.secret)
    }
}
