//! The ways that a repository and an issue are named.

use cofferdam_engine::Workspace;
use serde::{Deserialize, Serialize};

use crate::{Result, TaskError, git};

/// No part holds anything that means something in a URL.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repository {
    pub(super) host: String,
    pub(super) owner: String,
    pub(super) name: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IssueName {
    /// `None` for the remote's.
    pub(super) repository: Option<Repository>,
    pub(super) number: u64,
}

impl Repository {
    pub(crate) fn of_remote(workspace: &Workspace, remote: &str) -> Result<Self> {
        let url = git::ask(workspace, &["config", "--get", &format!("remote.{remote}.url")])?;
        let url = url.ok_or_else(|| TaskError::Invalid(format!("this repository has no remote {remote:?}")))?;
        let unfit = || TaskError::Invalid(format!("the address of the remote {remote:?} is not HOST/OWNER/NAME"));
        Self::parse(&url).ok_or_else(unfit)
    }

    /// A URL, or `USER@HOST:OWNER/NAME` as scp has it.
    fn parse(url: &str) -> Option<Self> {
        let (authority, path) = url.split_once("://").map_or(url.split_once(':'), |(_, rest)| rest.split_once('/'))?;
        let host = authority.rsplit('@').next()?.split(':').next()?.to_lowercase();
        let (owner, name) = path.trim_matches('/').split_once('/')?;
        let name = name.strip_suffix(".git").unwrap_or(name);
        let is_plain = |word: &&str| {
            word.contains(|c| c != '.') && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        [&host, owner, name].iter().all(is_plain).then(|| Self { host, owner: owner.to_owned(), name: name.to_owned() })
    }
}

impl IssueName {
    /// `#NUMBER`, or the address of the issue's page.
    pub fn parse(text: &str) -> Option<Self> {
        if let Some(number) = text.strip_prefix('#') {
            return Some(Self { repository: None, number: number.parse().ok()? });
        }
        let (repository, rest) = text.split_once("://").and(text.rsplit_once("/issues/"))?;
        let number = rest.split(['#', '?', '/']).next()?.parse().ok()?;
        Some(Self { repository: Some(Repository::parse(repository)?), number })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_remote_names_the_same_repository() {
        let shop = Repository { host: "forge.test".into(), owner: "acme".into(), name: "shop".into() };
        for url in
            ["https://u:p@Forge.test/acme/shop/", "git@forge.test:acme/shop.git", "ssh://forge.test:22/acme/shop"]
        {
            assert_eq!(Repository::parse(url).as_ref(), Some(&shop), "{url}");
        }
        let issue = IssueName::parse("https://forge.test/acme/shop/issues/7#issuecomment-1");
        assert_eq!(issue, Some(IssueName { repository: Some(shop), number: 7 }));
    }

    #[test]
    fn a_name_that_would_change_a_request_is_refused() {
        for url in
            ["../origin.git", "https://forge.test/../shop", "https://forge.test/a/b?c", "https://forge.test/a/b/c"]
        {
            assert_eq!(Repository::parse(url), None, "{url}");
        }
    }
}
