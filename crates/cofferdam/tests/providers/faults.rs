//! A proxy between the client and the service, which spoils the requests that a test picks.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Instant;

use crate::site::Site;

#[derive(Clone)]
pub enum Fault {
    /// In the service's place: a status, more headers, and a body.
    Answer(u16, &'static str, Vec<u8>),
    /// The request is carried out, and its answer is lost.
    LoseAnswer,
    /// The same, at a service that knows no idempotency key.
    LoseAnswerAndKey,
    /// The answer ends after this many bytes.
    Cut(u64),
    /// Nothing is ever answered.
    Stall,
    /// The first text is replaced with the second in the request's head.
    Rewrite(&'static str, &'static str),
}

/// It spoils so many more of the requests that hold its text.
type Rule = (&'static str, usize, Fault);

#[derive(Clone, Default)]
pub struct Proxy {
    rules: Arc<Mutex<Vec<Rule>>>,
    requests: Arc<Mutex<Vec<(Instant, String)>>>,
    clients: Arc<Mutex<Vec<Weak<TcpStream>>>>,
}

impl Fault {
    pub fn status(status: u16, headers: &'static str) -> Self {
        Self::Answer(status, headers, br#"{"code": 0, "message": "injected"}"#.into())
    }
}

impl Proxy {
    pub fn before(site: &mut Site) -> Self {
        let (listener, proxy) = (TcpListener::bind("127.0.0.1:0").unwrap(), Self::default());
        site.shop.env.insert("E2B_API_BASE_URL".into(), format!("http://{}", listener.local_addr().unwrap()).into());
        let (service, shared) = (site.service.as_ref().unwrap().served.address.clone(), proxy.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten().map(Arc::new) {
                shared.clients.lock().unwrap().push(Arc::downgrade(&client));
                let (proxy, service) = (shared.clone(), service.clone());
                thread::spawn(move || proxy.serve(&client, &service));
            }
        });
        proxy
    }

    pub fn spoil(&self, text: &'static str, times: usize, fault: Fault) {
        self.rules.lock().unwrap().push((text, times, fault));
    }

    /// Breaks every connection that is open.
    pub fn hang_up(&self) {
        self.clients.lock().unwrap().iter().filter_map(Weak::upgrade).for_each(|it| drop(it.shutdown(Shutdown::Both)));
    }

    /// Forgets the rules, each of which must have been met.
    #[track_caller]
    pub fn mend(&self) {
        for (text, ..) in std::mem::take(&mut *self.rules.lock().unwrap()) {
            assert!(!self.requests(text).is_empty(), "no request had {text:?}");
        }
        self.requests.lock().unwrap().clear();
    }

    pub fn requests(&self, text: &str) -> Vec<(Instant, String)> {
        self.requests.lock().unwrap().iter().filter(|(_, request)| request.contains(text)).cloned().collect()
    }

    /// One request a connection.
    fn serve(&self, mut client: &TcpStream, service: &str) -> io::Result<()> {
        let (mut reader, mut head, mut body) = (BufReader::new(client), String::new(), Vec::new());
        while reader.read_line(&mut head)? > "\r\n".len() {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        reader.by_ref().take(length.unwrap_or(0)).read_to_end(&mut body)?;
        let request = format!("{head}{}", String::from_utf8_lossy(&body));
        let fault = self.rules.lock().unwrap().iter_mut().find_map(|(text, times, fault)| {
            *times = times.checked_sub(1).filter(|_| request.contains(*text))?;
            Some(fault.clone())
        });
        self.requests.lock().unwrap().push((Instant::now(), request));
        match &fault {
            Some(Fault::Answer(status, headers, body)) => {
                let length = body.len();
                write!(
                    client,
                    "HTTP/1.1 {status} X\r\n{headers}Connection: close\r\nContent-Length: {length}\r\n\r\n"
                )?;
                return client.write_all(body);
            }
            Some(Fault::Stall) => return io::copy(&mut reader, &mut io::sink()).map(drop),
            Some(Fault::LoseAnswerAndKey) => head = head.replace("idempotency-key", "x-lost"),
            Some(Fault::Rewrite(old, new)) => head = head.replace(old, new),
            _ => {}
        }
        let mut service = TcpStream::connect(service)?;
        service.write_all(&[head.replacen("\r\n", "\r\nconnection: close\r\n", 1).as_bytes(), &body].concat())?;
        match fault {
            Some(Fault::LoseAnswer | Fault::LoseAnswerAndKey) => service.read(&mut [0]).map(drop),
            Some(Fault::Cut(length)) => io::copy(&mut service.take(length), &mut client).map(drop),
            _ => io::copy(&mut service, &mut client).map(drop),
        }
    }
}
