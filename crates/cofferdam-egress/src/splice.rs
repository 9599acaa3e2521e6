//! Moves bytes between sockets inside the kernel. An idle connection holds no buffer.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Mutex;
use std::time::Duration;

use rustix::pipe::{PipeFlags, SpliceFlags, fcntl_setpipe_size, pipe_with, splice};
use tokio::io::Interest;
use tokio::net::TcpStream;

use crate::event::Cut;

const PIPE_SIZE: usize = 1 << 20;
const MOST_SPARE_PIPES: usize = 4;
/// A server may answer and hang up in the middle of an upload, and that answer is still wanted.
const TIME_FOR_LAST_WORDS: Duration = Duration::from_secs(1);

static SPARE_PIPES: Mutex<Vec<Pipe>> = Mutex::new(Vec::new());

struct Pipe {
    out: OwnedFd,
    into: OwnedFd,
}

impl Pipe {
    fn take() -> io::Result<Self> {
        if let Some(spare) = SPARE_PIPES.lock().ok().and_then(|mut spare| spare.pop()) {
            return Ok(spare);
        }
        let (out, into) = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
        // A smaller pipe is only slower.
        let _ = fcntl_setpipe_size(&into, PIPE_SIZE);
        Ok(Self { out, into })
    }

    /// Only for a pipe that is empty.
    fn give_back(self) {
        if let Some(mut spare) = SPARE_PIPES.lock().ok().filter(|spare| spare.len() < MOST_SPARE_PIPES) {
            spare.push(self);
        }
    }
}

pub(crate) async fn both_ways(client: &TcpStream, server: &TcpStream) -> Result<(), Cut> {
    beside_download(client, server, async { Ok(all(client, server).await?) }).await
}

/// Runs `upload` while the server's bytes go to the client. Either direction may outlast the other.
pub(crate) async fn beside_download(
    client: &TcpStream,
    server: &TcpStream,
    upload: impl Future<Output = Result<(), Cut>>,
) -> Result<(), Cut> {
    let upload = async {
        match upload.await {
            Ok(()) => finish(server),
            Err(Cut::Broken) => {
                tokio::time::sleep(TIME_FOR_LAST_WORDS).await;
                return Err(Cut::Broken);
            }
            refused => return refused,
        }
        Ok(())
    };
    let download = async {
        all(server, client).await?;
        finish(client);
        Ok(())
    };
    tokio::try_join!(upload, download).map(drop).inspect_err(|_| reset(server))
}

pub(crate) async fn all(from: &TcpStream, to: &TcpStream) -> io::Result<()> {
    up_to(u64::MAX, from, to).await.map(drop)
}

/// Returns how many of the bytes did not come before the stream ended.
pub(crate) async fn up_to(mut limit: u64, from: &TcpStream, to: &TcpStream) -> io::Result<u64> {
    while limit > 0 {
        from.readable().await?;
        let pipe = Pipe::take()?;
        let wanted = limit.min(PIPE_SIZE as u64) as usize;
        let mut held = match from.try_io(Interest::READABLE, || shift(from, &pipe.into, wanted)) {
            Ok(0) => {
                pipe.give_back();
                break;
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
            moved => moved?,
        };
        limit -= held as u64;
        while held > 0 {
            held -= to.async_io(Interest::WRITABLE, || shift(&pipe.out, to, held)).await?;
        }
        pipe.give_back();
        tokio::task::coop::consume_budget().await;
    }
    Ok(limit)
}

fn shift(from: impl AsFd, to: impl AsFd, most: usize) -> io::Result<usize> {
    Ok(splice(from, None, to, None, most, SpliceFlags::MOVE | SpliceFlags::NONBLOCK)?)
}

pub(crate) async fn write_all(to: &TcpStream, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        let sent = to.async_io(Interest::WRITABLE, || Ok(rustix::io::write(to, bytes)?)).await?;
        bytes = &bytes[sent..];
    }
    Ok(())
}

/// Appends what has arrived. False at the end of the stream.
pub(crate) async fn read_more(from: &TcpStream, buffer: &mut Vec<u8>) -> io::Result<bool> {
    const AT_ONCE: usize = 8 << 10;
    let read = || {
        let mut arrived = [0; AT_ONCE];
        let length = rustix::io::read(from, &mut arrived)?;
        buffer.extend(&arrived[..length]);
        Ok(length > 0)
    };
    from.async_io(Interest::READABLE, read).await
}

fn finish(stream: &TcpStream) {
    // This fails only if the peer is gone, which the other direction finds out.
    let _ = rustix::net::shutdown(stream, rustix::net::Shutdown::Write);
}

/// Makes the close an error for the peer, so that a cut stream never passes for a whole one.
pub(crate) fn reset(stream: &TcpStream) {
    let _ = rustix::net::sockopt::set_socket_linger(stream, Some(Duration::ZERO));
}
