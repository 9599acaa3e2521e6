//! Lets git fetch, push and sign from a sandbox, while the user's keys stay outside.
//!
//! ```text
//! inside                          │ on the host
//! git ─► remote helper ─► proxy ──┼─► git upload-pack  ◄─ mirror ◄─ git fetch ◄─ the remote
//!                                 │   git receive-pack ─► judge ─► git push ──► the remote
//! git ─► signing program ─► proxy ┼─► gpg or ssh-keygen
//! ```
//!
//! A request is one line, and so is its answer: `ok`, or the reason for a refusal. Git's own bytes follow.

mod client;
mod mirror;
mod push;
mod sign;

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;

pub use client::{remote_helper, signing_program};
use cofferdam_core::printable;
use cofferdam_policy::GitPolicy;
use cofferdam_sandbox::{SHELF, SHELVED_PROGRAM};
use mirror::{Mirror, Service};

use super::Plan;
use crate::error::Doing;
use crate::{EngineError, Result, Workspace};

/// The hidden subcommand behind all of this. Its own subcommands are `helper`, `sign`, `serve` and `judge`.
pub const RELAY_COMMAND: &str = "__relay";
const OK: &str = "ok";
const SIGN: &str = "sign";
const LONGEST_LINE: u64 = 4096;
const SIGNERS: [(&str, &str); 2] = [("openpgp", "gpg"), ("ssh", "ssh-keygen")];

impl Workspace {
    /// Points git at the relay, in this repository alone: a clone or a test's repository has an `origin` too.
    pub(super) fn plan_relay(&self, plan: &mut Plan, policy: &GitPolicy) {
        let Some(git) = self.layout.git.as_ref().filter(|_| policy.sign || !policy.remotes.is_empty()) else { return };
        let relay = format!("{SHELF}/{SHELVED_PROGRAM} {RELAY_COMMAND}");
        // Git runs a helper as `git remote-NAME`, so an alias will do, and no shell's profile can take it off the PATH.
        let mut config = format!("[alias]\nremote-cofferdam = !{relay} helper\n");
        config.extend(policy.remotes.iter().map(|name| format!("[remote \"{name}\"]\nvcs = cofferdam\n")));
        for (format, program) in SIGNERS.into_iter().filter(|_| policy.sign) {
            let script = plan.shelve(program, format!("#!/bin/sh\nexec {relay} sign {program} -- \"$@\"\n"));
            config += &format!("[gpg \"{format}\"]\nprogram = {script}\n");
        }
        let file = plan.shelve("gitconfig", config);
        let escape = |&byte: &u8| b"*?[\\".contains(&byte).then_some(b'\\').into_iter().chain([byte]);
        let folder: Vec<u8> = git.common.as_os_str().as_bytes().iter().flat_map(escape).collect();
        for below in ["", "/worktrees/*"] {
            plan.configure_git(format!("includeIf.gitdir:{}{below}.path", String::from_utf8_lossy(&folder)), &file);
        }
        let words = ["/proc/self/exe", RELAY_COMMAND, "serve"].map(Into::into);
        plan.access.settings.relay = words.into_iter().chain([self.root().into()]).collect();
    }

    /// Serves the one request on standard input and output.
    pub fn serve_relay(&self) -> Result<()> {
        let mut client = File::from(rustix::stdio::stdin().try_clone_to_owned().doing("read the request")?);
        let request = read_line(&client).doing("read the request")?;
        let answered = match self.prepare_answer(&request, &client) {
            Ok(Answer::Signature(signature)) => writeln!(client, "{OK}").and_then(|()| client.write_all(&signature)),
            Ok(Answer::Git(mirror)) => writeln!(client, "{OK}").and_then(|()| mirror.serve()),
            Err(error) => writeln!(client, "{}", printable(&error.to_string().trim().replace('\n', " "))),
        };
        answered.doing("answer the request")
    }

    fn prepare_answer(&self, request: &str, client: &File) -> Result<Answer<'_>> {
        let policy = self.git_in_force()?;
        match request.split_once(' ').and_then(|(service, remote)| Some((Service::named(service)?, remote))) {
            Some((service, remote)) if policy.remotes.contains(remote) => {
                let mirror = Mirror::of(self, remote, service)?;
                mirror.sync()?;
                Ok(Answer::Git(mirror))
            }
            None if request == SIGN && policy.sign => self.sign(client).map(Answer::Signature),
            _ => Err(EngineError::Refused(format!("the policy's [git] section does not allow `{request}`"))),
        }
    }
}

enum Answer<'w> {
    Signature(Vec<u8>),
    Git(Mirror<'w>),
}

/// Reads nothing beyond the line, since another program takes the stream over.
#[expect(clippy::unbuffered_bytes, reason = "a buffer would swallow what follows")]
fn read_line(stream: impl Read) -> io::Result<String> {
    let bytes = stream.take(LONGEST_LINE).bytes().take_while(|byte| !matches!(byte, Ok(b'\n')));
    Ok(String::from_utf8_lossy(&bytes.collect::<io::Result<Vec<u8>>>()?).into_owned())
}
