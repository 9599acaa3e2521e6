//! Signs a commit or a tag on the host, with the key and the program that git's own settings name.

use std::io::{Read, Seek, Write};
use std::process::Command;

use tempfile::NamedTempFile;

use super::mirror::output;
use crate::error::Doing;
use crate::{EngineError, Result, Workspace};

const LARGEST_PAYLOAD: u64 = 1 << 20;

impl Workspace {
    pub(super) fn sign(&self, client: impl Read) -> Result<Vec<u8>> {
        let mut payload = Vec::new();
        client.take(LARGEST_PAYLOAD + 1).read_to_end(&mut payload).doing("read what is to be signed")?;
        if payload.len() as u64 > LARGEST_PAYLOAD || !is_commit_or_tag(&String::from_utf8_lossy(&payload)) {
            return Err(EngineError::Refused("only commits and tags are signed for a sandbox".to_owned()));
        }
        // It is kept until the signer is done.
        let (mut signer, _key_file) = match self.git_setting("gpg.format").as_deref() {
            None | Some("openpgp") => (self.gpg()?, None),
            Some("ssh") => self.ssh_keygen()?,
            Some(other) => return Err(EngineError::Refused(format!("signing with {other} is not relayed"))),
        };
        let input =
            tempfile::tempfile().and_then(|mut file| file.write_all(&payload).and(file.rewind()).map(|()| file));
        output(signer.current_dir(self.root()).stdin(input.doing("hold what is to be signed")?)).map(String::into_bytes)
    }

    fn gpg(&self) -> Result<Command> {
        let program = self.git_setting("gpg.openpgp.program").or_else(|| self.git_setting("gpg.program"));
        let key = match self.git_setting("user.signingKey") {
            Some(key) => key,
            None => {
                output(self.host_git().args(["var", "GIT_COMMITTER_IDENT"]))?.split_inclusive('>').take(1).collect()
            }
        };
        let mut gpg = Command::new(program.as_deref().unwrap_or("gpg"));
        gpg.args(["-bsau", &key]);
        Ok(gpg)
    }

    fn ssh_keygen(&self) -> Result<(Command, Option<NamedTempFile>)> {
        let no_key = || EngineError::Refused("signing with ssh needs `user.signingKey` in git's settings".to_owned());
        let key = self.git_setting("user.signingKey").ok_or_else(no_key)?;
        let mut keygen = Command::new(self.git_setting("gpg.ssh.program").as_deref().unwrap_or("ssh-keygen"));
        keygen.args(["-Y", "sign", "-n", "git", "-f"]);
        // A public key that is written out stands for one in the agent.
        let Some(public) = key.strip_prefix("key::").or(key.starts_with("ssh-").then_some(&key)) else {
            keygen.arg(key);
            return Ok((keygen, None));
        };
        let file = NamedTempFile::new().and_then(|mut file| file.write_all(public.as_bytes()).map(|()| file));
        let file = file.doing("hold the public key")?;
        keygen.arg(file.path());
        Ok((keygen, Some(file)))
    }

    fn git_setting(&self, key: &str) -> Option<String> {
        output(self.host_git().args(["config", "--type=path", key])).ok().map(|value| value.trim_end().to_owned())
    }
}

/// The same key may sign releases and mail, which the sandbox must not get to do.
fn is_commit_or_tag(payload: &str) -> bool {
    let head = payload.split("\n\n").next().unwrap_or_default();
    let is_id = |hex: &str| [40, 64].contains(&hex.len()) && hex.bytes().all(|digit| digit.is_ascii_hexdigit());
    match head.lines().next().and_then(|line| line.split_once(' ')) {
        Some(("tree", id)) => is_id(id) && head.contains("\ncommitter "),
        Some(("object", id)) => is_id(id) && head.contains("\ntagger "),
        _ => false,
    }
}
