//! The programs that git runs inside the sandbox. They hold no secret, and nothing relies on them to behave.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use cofferdam_egress::{RELAY_HOST, RELAY_PORT};

use super::{OK, SIGN, read_line};
use crate::error::Doing;
use crate::{EngineError, Result};

/// Speaks the protocol of `gitremote-helpers(7)`, with `connect` as its one capability.
pub fn remote_helper(remote: &str) -> Result<()> {
    const TALK: &str = "talk to git";
    let [input, output] = [rustix::stdio::stdin(), rustix::stdio::stdout()].map(|fd| fd.try_clone_to_owned());
    let (input, mut output) = (File::from(input.doing(TALK)?), File::from(output.doing(TALK)?));
    let relay = loop {
        let line = read_line(&input).doing(TALK)?;
        match line.strip_prefix("connect ") {
            Some(service) => break ask(&format!("{service} {remote}"), &[])?,
            None if line == "capabilities" => output.write_all(b"connect\n\n").doing(TALK)?,
            None => return Ok(()),
        }
    };
    output.write_all(b"\n").doing(TALK)?;
    let upstream = relay.try_clone().doing(TALK)?;
    std::thread::spawn(move || pump(&input, &upstream).and(upstream.shutdown(Shutdown::Write)));
    // Git itself notices a conversation that ends too soon, and says so.
    let _ = pump(&relay, &output);
    Ok(())
}

/// `io::copy` would splice, which keeps the pipe locked while it waits, so that git can't read what is already in it.
fn pump(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            length => to.write_all(&buffer[..length])?,
        }
    }
}

/// Stands in for `gpg` or `ssh-keygen` as git calls them. All but signing is left to the real program.
pub fn signing_program(program: &str, arguments: &[OsString]) -> Result<()> {
    match arguments {
        [mode, action, .., file] if mode == "-Y" && action == "sign" => {
            let signature = signature_of(&fs::read(file).doing("read what is to be signed")?)?;
            fs::write(Path::new(file).with_added_extension("sig"), signature).doing("write the signature")
        }
        [.., mode, _key] if mode == "-bsau" => {
            let mut payload = Vec::new();
            io::stdin().read_to_end(&mut payload).doing("read what is to be signed")?;
            io::stdout().write_all(&signature_of(&payload)?).doing("write the signature")?;
            // Git looks for this status line.
            io::stderr().write_all(b"\n[GNUPG:] SIG_CREATED \n").doing("write the signature")
        }
        _ => Err(Command::new(program).args(arguments).exec()).doing(format_args!("run {program}")),
    }
}

fn signature_of(payload: &[u8]) -> Result<Vec<u8>> {
    let mut signature = Vec::new();
    ask(SIGN, payload)?.read_to_end(&mut signature).doing("receive the signature")?;
    Ok(signature)
}

/// A payload, if there is one, ends with the stream.
fn ask(request: &str, payload: &[u8]) -> Result<TcpStream> {
    let exchange = || {
        let mut relay = TcpStream::connect((RELAY_HOST, RELAY_PORT))?;
        relay.set_nodelay(true)?;
        relay.write_all(&[request.as_bytes(), b"\n", payload].concat())?;
        if request == SIGN {
            relay.shutdown(Shutdown::Write)?;
        }
        io::Result::Ok((read_line(&relay)?, relay))
    };
    match exchange().doing("reach the git relay")? {
        (answer, relay) if answer == OK => Ok(relay),
        (answer, _) if answer.is_empty() => Err(EngineError::Refused("the git relay ended without an answer".into())),
        (reason, _) => Err(EngineError::Refused(reason)),
    }
}
