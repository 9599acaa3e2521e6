//! A running `cofferdam serve`, and just enough HTTP to talk to it.
#![allow(dead_code, reason = "shared by test targets that each use a part of it")]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::support::*;

pub struct Served {
    pub address: String,
    /// The reviewer's.
    pub token: String,
    pub agent_token: String,
    pub process: Underway,
}

impl Shop {
    pub fn serve(&self) -> Served {
        self.serve_with(&[])
    }

    pub fn serve_with(&self, flags: &[&str]) -> Served {
        self.serve_from(&program(), flags)
    }

    pub fn serve_from(&self, program: &std::path::Path, flags: &[&str]) -> Served {
        self.serve_on("127.0.0.1:0", program, flags)
    }

    pub fn serve_on(&self, address: &str, program: &std::path::Path, flags: &[&str]) -> Served {
        let mut process = Underway::start(self.command(program).args(["serve", "--listen", address]).args(flags));
        let address = process.line().trim_start_matches("review at http://").trim_end_matches('/').to_owned();
        let mut next_token = || {
            let file = process.line().split_once(" is in ").unwrap().1.to_owned();
            std::fs::read_to_string(file).unwrap().trim().to_owned()
        };
        Served { address, token: next_token(), agent_token: next_token(), process }
    }
}

impl Served {
    pub fn send(&self, token: &str, request: &str, body: &Value) -> Reply {
        let bearer = format!("Authorization: Bearer {token}");
        match body {
            Value::Null => http(&self.address, request, &[&bearer], ""),
            body => http(&self.address, request, &[&bearer, "Content-Type: application/json"], &body.to_string()),
        }
    }

    /// As the agent. It must succeed.
    #[track_caller]
    pub fn api(&self, request: &str, body: Value) -> Value {
        self.send(&self.agent_token, request, &body).json()
    }

    /// Sends a request whose answer is a stream, which by HTTP/1.0 comes without chunks. Returns its lines.
    pub fn stream(&self, request: &str, body: Value) -> impl Iterator<Item = String> + use<> {
        let (address, token, body) = (&self.address, &self.agent_token, body.to_string());
        let mut stream = TcpStream::connect(address).unwrap();
        let headers = format!(
            "Host: {address}\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json\r\n\
             Accept: application/json, text/event-stream\r\nContent-Length: {}",
            body.len()
        );
        stream.write_all(format!("{request} HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes()).unwrap();
        BufReader::new(stream).lines().map(Result::unwrap).skip_while(|line| !line.is_empty()).skip(1)
    }
}

pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert!(self.status < 300, "{}: {}", self.status, self.body);
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut fields = self.head.lines().filter_map(|line| line.split_once(':'));
        fields.find(|(field, _)| field.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }
}

/// `request` reads `GET /path`. The reply must have a length.
pub fn http(address: &str, request: &str, headers: &[&str], body: &str) -> Reply {
    let own_host = format!("Host: {address}");
    let has_host = headers.iter().any(|header| header.starts_with("Host:"));
    let headers: String =
        headers.iter().copied().chain((!has_host).then_some(own_host.as_str())).flat_map(|it| [it, "\r\n"]).collect();
    let mut stream = TcpStream::connect(address).unwrap();
    let message = format!("{request} HTTP/1.1\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len());
    // A server that refuses a body need not read it all.
    let _ = stream.write_all(message.as_bytes());

    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut head).unwrap() > "\r\n".len() {}
    let mut reply = Reply { status: head.split(' ').nth(1).unwrap().parse().unwrap(), head, body: String::new() };
    let length = if reply.status == 204 { 0 } else { reply.header("content-length").unwrap().parse().unwrap() };
    stream.take(length).read_to_string(&mut reply.body).unwrap();
    reply
}
