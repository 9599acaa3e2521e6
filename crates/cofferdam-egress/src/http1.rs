//! Passes a client's plain bytes on, and checks the host of each HTTP/1 request among them.
//!
//! Only the requests are framed. Responses and bodies are spliced, and arrive byte for byte as they were sent.

use cofferdam_policy::Endpoint;
use httparse::Status;
use tokio::net::TcpStream;

use crate::connection::check_name;
use crate::event::Cut;
use crate::{Refusal, splice};

const LONGEST_HEAD: usize = 256 << 10;
const MOST_HEADERS: usize = 256;

struct Upload<'a> {
    client: &'a TcpStream,
    server: &'a TcpStream,
    endpoint: &'a Endpoint,
    buffer: Vec<u8>,
    /// How much of the buffer the server has already.
    sent: usize,
}

struct Head {
    length: usize,
    body: Body,
    /// The client may go on in another protocol.
    switches: bool,
    /// Where it offers HTTP/2, in which we could not follow the names.
    h2c_at: Option<usize>,
}

enum Body {
    Sized(u64),
    Chunked,
}

/// `opening` is what has been read from the client so far.
pub(crate) async fn upload(
    client: &TcpStream,
    opening: Vec<u8>,
    server: &TcpStream,
    endpoint: &Endpoint,
) -> Result<(), Cut> {
    let mut upload = Upload { client, server, endpoint, buffer: opening, sent: 0 };
    let mut may_be_other = true;
    while !upload.buffer.is_empty() || splice::read_more(client, &mut upload.buffer).await? {
        if may_be_other && !upload.is_http().await? {
            upload.pass(upload.buffer.len()).await?;
            return Ok(splice::all(client, server).await?);
        }
        may_be_other = upload.request().await?;
    }
    Ok(())
}

impl Upload<'_> {
    /// Decides by the first line. Part of a line is passed on at once: another protocol may be waiting for its answer.
    async fn is_http(&mut self) -> Result<bool, Cut> {
        loop {
            let text = self.buffer.trim_ascii_start();
            let line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
            if line.first().is_some_and(|byte| !byte.is_ascii_graphic()) || line.contains(&0) {
                return Ok(false);
            } else if line.len() < text.len() {
                return Ok(line.windows(5).any(|word| word.eq_ignore_ascii_case(b"HTTP/")));
            } else if self.buffer.len() > LONGEST_HEAD {
                let method = line.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
                return Ok(line.get(method).is_none_or(u8::is_ascii_whitespace));
            }
            splice::write_all(self.server, &self.buffer[self.sent..]).await?;
            self.sent = self.buffer.len();
            if !splice::read_more(self.client, &mut self.buffer).await? {
                return Ok(false);
            }
        }
    }

    /// Returns whether another protocol may follow.
    async fn request(&mut self) -> Result<bool, Cut> {
        let head = loop {
            match parse_head(&self.buffer, self.endpoint)? {
                Some(head) => break head,
                None => self.fill().await?,
            }
        };
        if let Some(at) = head.h2c_at {
            // A server ignores an offer that it doesn't know.
            self.buffer[at] = b'x';
        }
        match head.body {
            Body::Sized(length) => self.pass_through(length.saturating_add(head.length as u64)).await?,
            Body::Chunked => {
                self.pass(head.length).await?;
                self.chunks().await?;
            }
        }
        Ok(head.switches)
    }

    async fn chunks(&mut self) -> Result<(), Cut> {
        const LINE_END: u64 = 2;
        loop {
            match httparse::parse_chunk_size(&self.buffer).map_err(|cause| malformed(self.endpoint, cause))? {
                Status::Partial => self.fill().await?,
                Status::Complete((line, 0)) => break self.pass(line).await?,
                Status::Complete((line, size)) => {
                    self.pass_through(size.saturating_add(line as u64 + LINE_END)).await?
                }
            }
        }
        loop {
            let trailers = httparse::parse_headers(&self.buffer, &mut [httparse::EMPTY_HEADER; MOST_HEADERS])
                .map(|status| status.is_complete().then(|| status.unwrap().0));
            match trailers.map_err(|cause| malformed(self.endpoint, cause))? {
                Some(length) => return self.pass(length).await,
                None => self.fill().await?,
            }
        }
    }

    async fn fill(&mut self) -> Result<(), Cut> {
        if self.buffer.len() > LONGEST_HEAD {
            return Err(malformed(self.endpoint, "its head is too long").into());
        }
        splice::read_more(self.client, &mut self.buffer).await?.then_some(()).ok_or(Cut::Broken)
    }

    /// Sends the start of the buffer, and drops it.
    async fn pass(&mut self, length: usize) -> Result<(), Cut> {
        splice::write_all(self.server, &self.buffer[self.sent.min(length)..length]).await?;
        self.sent = self.sent.saturating_sub(length);
        self.buffer.drain(..length);
        Ok(())
    }

    /// Sends this many bytes, of which the buffer holds the first.
    async fn pass_through(&mut self, length: u64) -> Result<(), Cut> {
        let buffered = length.min(self.buffer.len() as u64);
        self.pass(buffered as usize).await?;
        match splice::up_to(length - buffered, self.client, self.server).await? {
            0 => Ok(()),
            _ => Err(Cut::Broken),
        }
    }
}

/// `None` if more bytes are needed.
fn parse_head(bytes: &[u8], endpoint: &Endpoint) -> Result<Option<Head>, Refusal> {
    let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    let Status::Complete(length) = request.parse(bytes).map_err(|cause| malformed(endpoint, cause))? else {
        return Ok(None);
    };
    let values = |name: &'static str| {
        request.headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name)).map(|header| header.value)
    };
    for host in values("host") {
        check_name(&String::from_utf8_lossy(host), endpoint)?;
    }
    let target = request.path.unwrap_or_default();
    if !target.starts_with('/') && target != "*" {
        let authority = target.split_once("://").map_or(target, |(_, rest)| rest);
        check_name(authority.split(['/', '?']).next().unwrap_or_default(), endpoint)?;
    }
    let body = framing(&values("content-length").collect::<Vec<_>>(), &values("transfer-encoding").collect::<Vec<_>>());
    let h2c = values("upgrade").find(|value| value.eq_ignore_ascii_case(b"h2c"));
    Ok(Some(Head {
        length,
        body: body.ok_or_else(|| malformed(endpoint, "the length of its body is unclear"))?,
        switches: request.method == Some("CONNECT") || values("upgrade").next().is_some(),
        h2c_at: h2c.map(|value| value.as_ptr().addr() - bytes.as_ptr().addr()),
    }))
}

/// `None` wherever the server might see the request end at another place than we do.
fn framing(lengths: &[&[u8]], encodings: &[&[u8]]) -> Option<Body> {
    match (lengths, encodings) {
        ([], []) => Some(Body::Sized(0)),
        ([length, rest @ ..], []) if length.iter().all(u8::is_ascii_digit) && rest.iter().all(|it| it == length) => {
            str::from_utf8(length).ok()?.parse().ok().map(Body::Sized)
        }
        ([], [encoding]) if encoding.eq_ignore_ascii_case(b"chunked") => Some(Body::Chunked),
        _ => None,
    }
}

fn malformed(endpoint: &Endpoint, cause: impl ToString) -> Refusal {
    Refusal::failed(format_args!("pass on a malformed request to {endpoint}"), cause)
}
