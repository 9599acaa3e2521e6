//! Talks to envd, the agent in a remote sandbox, about one job at one desk. All work there is done by `remote.sh`.

use std::io::Read;
use std::thread;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use ureq::http::Request;
use ureq::http::request::Builder;

use super::connect::{END, MEDIA_TYPE, MESSAGE, frame, read_frame};
use super::control::{ENVD_PORT, Session};
use super::line::Stream;
use super::parcel::PART;
use super::service::{Answer, Fault, Service, persist};

const DESKS: &str = "/var/tmp/cofferdam";
const LARGEST_EVENT: usize = 4 << 20;
/// `remote.sh` follows a command's output for 20 seconds at a time, so a stream that stalls is noticed.
const FOLLOWING: Duration = Duration::from_secs(25);
/// For packing or unpacking a workspace.
const WORKING: Duration = Duration::from_secs(10 * 60);
const PAUSE_TICK: Duration = Duration::from_millis(100);
const LONGEST_COMPLAINT: usize = 4096;

pub(super) struct Envd {
    pub service: Service,
    pub session: Session,
    desk: String,
    job: String,
    is_paused: Box<dyn Fn() -> bool + Send + Sync>,
}

/// The events of a process that has started.
pub(super) struct Events<'a> {
    service: &'a Service,
    source: Box<dyn Read>,
}

impl Envd {
    pub fn new(
        service: Service,
        session: Session,
        desk: usize,
        job: String,
        is_paused: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { service, session, desk: format!("{DESKS}/{desk}"), job, is_paused: Box::new(is_paused) }
    }

    /// Like [`persist`], and what fails while the sandbox is paused doesn't count.
    pub fn persist<T>(&self, mut attempt: impl FnMut() -> Answer<T>) -> Answer<T> {
        persist(|| {
            loop {
                self.sit_out_pause();
                match attempt() {
                    Err(_) if (self.is_paused)() => {}
                    done => return done,
                }
            }
        })
    }

    pub fn install_script(&self) -> Answer<()> {
        self.put_at(&self.script(), include_bytes!("remote.sh"))
    }

    /// `name` is in the job's folder.
    pub fn put(&self, name: &str, content: &[u8]) -> Answer<()> {
        self.put_at(&self.job_file(name), content)
    }

    /// Up to one part.
    pub fn get(&self, name: &str) -> Answer<Vec<u8>> {
        self.persist(|| {
            let request = self.request("GET", &file_route(&self.job_file(name)));
            let mut response = self.service.send(request, &[], Some(self.service.timeout))?;
            Ok(response.body_mut().with_config().limit(PART as u64 + 1).read_to_vec()?)
        })
    }

    /// Has the script carry out `verb`, which must do no harm if it is done twice.
    pub fn order(&self, verb: &str, arguments: &[String]) -> Answer<()> {
        self.persist(|| {
            let mut complaint = Vec::new();
            let status = self.start(verb, arguments, false, WORKING)?.until_end(|_, bytes| {
                complaint.extend(bytes.iter().take(LONGEST_COMPLAINT.saturating_sub(complaint.len())));
                Ok(())
            })?;
            let complaint = self.service.quote(&String::from_utf8_lossy(&complaint));
            if status == 0 { Ok(()) } else { Err(Fault::Lasting(format!("status {status}: {complaint}"))) }
        })
    }

    /// Starts the command, once however often this is tried. It goes on after the stream is dropped.
    pub fn launch(&self) -> Answer<()> {
        self.persist(|| self.start("run", &[], true, Duration::ZERO).map(drop))
    }

    /// The command's output, from these offsets on.
    pub fn follow(&self, offsets: [u64; 2]) -> Answer<Events<'_>> {
        self.start("follow", &offsets.map(|offset| offset.to_string()), false, FOLLOWING)
    }

    /// Waits while the command does not read. No bytes close its input. Returns false if it takes no more.
    pub fn feed(&self, bytes: &[u8]) -> Answer<bool> {
        let (method, body) = match bytes {
            [] => ("CloseStdin", json!({"process": {"tag": self.job}})),
            _ => {
                ("SendInput", json!({"process": {"tag": self.job}, "input": {"stdin": BASE64_STANDARD.encode(bytes)}}))
            }
        };
        let attempt = || {
            let request = self.call(method).header("Content-Type", "application/json");
            match self.service.send(request, body.to_string().as_bytes(), None) {
                Ok(mut response) => {
                    // The connection is used again only once it has been read to the end.
                    let _ = response.body_mut().read_to_vec();
                    Ok(Ok(!bytes.is_empty()))
                }
                // The process has ended, or has closed its input.
                Err(fault) if fault.has_status(404) || fault.has_status(500) && is_closed_pipe(&fault) => Ok(Ok(false)),
                Err(fault) if fault.left_no_trace() || bytes.is_empty() => Err(fault),
                // Sent again, it might arrive twice.
                Err(fault) => Ok(Err(fault)),
            }
        };
        self.persist(attempt)?
    }

    fn sit_out_pause(&self) {
        while (self.is_paused)() {
            thread::sleep(PAUSE_TICK);
        }
    }

    fn start(&self, verb: &str, arguments: &[String], is_command: bool, time: Duration) -> Answer<Events<'_>> {
        // A login shell gives the command the template's own PATH.
        let words = is_command.then(|| "-l".to_owned()).into_iter();
        let words = words.chain([self.script(), verb.to_owned(), self.job.clone()]).chain(arguments.iter().cloned());
        let mut body = json!({"process": {"cmd": "/bin/bash", "args": Vec::from_iter(words)}, "stdin": is_command});
        if is_command {
            body["tag"] = self.job.as_str().into();
        }
        let request = self.call("Start").header("Content-Type", MEDIA_TYPE).header("Keepalive-Ping-Interval", "20");
        let body = frame(MESSAGE, body.to_string().as_bytes());
        let response = self.service.send(request, &body, Some(self.service.timeout + time))?;
        let mut events = Events { service: &self.service, source: Box::new(response.into_body().into_reader()) };
        match events.next()?.get("start") {
            Some(_) => Ok(events),
            None => Err(Fault::Lasting("the stream does not begin with the process's start".to_owned())),
        }
    }

    fn put_at(&self, path: &str, content: &[u8]) -> Answer<()> {
        self.persist(|| {
            let request = self.request("POST", &file_route(path)).header("Content-Type", "application/octet-stream");
            Ok(self.service.send(request, content, Some(self.service.timeout))?.body_mut().read_to_vec().map(drop)?)
        })
    }

    fn script(&self) -> String {
        format!("{}/remote.sh", self.desk)
    }

    fn job_file(&self, name: &str) -> String {
        format!("{}/job-{}/{name}", self.desk, self.job)
    }

    fn call(&self, method: &str) -> Builder {
        self.request("POST", &format!("/process.Process/{method}")).header("Connect-Protocol-Version", "1")
    }

    fn request(&self, method: &str, route: &str) -> Builder {
        let Session { id, envd_access_token, traffic_access_token, .. } = &self.session;
        let request = Request::builder().method(method).uri(self.session.address(&self.service.base) + route);
        let request = request.header("E2b-Sandbox-Id", id).header("E2b-Sandbox-Port", ENVD_PORT);
        let tokens = [("X-Access-Token", envd_access_token), ("E2b-Traffic-Access-Token", traffic_access_token)];
        let tokens = tokens.into_iter().filter_map(|(name, token)| Some((name, token.as_ref()?)));
        tokens.fold(request, |request, (name, token)| request.header(name, token))
    }
}

impl Events<'_> {
    /// Returns the exit status, or -1 for a process that was killed.
    pub fn until_end(mut self, mut hear: impl FnMut(Stream, Vec<u8>) -> Answer<()>) -> Answer<i64> {
        loop {
            let event = self.next()?;
            if let Some(end) = event.get("end") {
                return Ok(end["exitCode"].as_i64().unwrap_or(0));
            }
            for (stream, name) in [(Stream::Out, "stdout"), (Stream::Err, "stderr")] {
                if let Some(text) = event["data"][name].as_str() {
                    hear(stream, BASE64_STANDARD.decode(text).map_err(|_| garbled())?)?;
                }
            }
        }
    }

    fn next(&mut self) -> Answer<Value> {
        let early = || Fault::Broken("the stream ended before the process did".to_owned());
        let frame = read_frame(&mut self.source, LARGEST_EVENT);
        let (flag, bytes) =
            frame.map_err(|cause| Fault::Broken(format!("the stream broke: {cause}")))?.ok_or_else(early)?;
        let mut message: Value = serde_json::from_slice(&bytes).map_err(|_| garbled())?;
        if flag & END == 0 {
            return message.get_mut("event").map(Value::take).ok_or_else(garbled);
        }
        let text = self.service.quote(message["error"]["message"].as_str().unwrap_or_default());
        Err(match message["error"]["code"].as_str() {
            None => early(),
            Some("unavailable" | "canceled" | "aborted" | "resource_exhausted") => Fault::Broken(text),
            Some(_) => Fault::Lasting(text),
        })
    }
}

fn garbled() -> Fault {
    Fault::Broken("the stream is garbled".to_owned())
}

/// envd reports it as an internal error, in these words.
fn is_closed_pipe(fault: &Fault) -> bool {
    fault.to_string().contains("stdin")
}

fn file_route(path: &str) -> String {
    format!("/files?path={}", utf8_percent_encode(path, NON_ALPHANUMERIC))
}
