//! A running `cofferdam serve`, and just enough HTTP to talk to it.
#![allow(dead_code, reason = "shared by test targets that each use a part of it")]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use crate::support::*;

pub struct Served {
    pub address: String,
    pub token: String,
    pub process: Underway,
}

impl Shop {
    pub fn serve(&self) -> Served {
        let mut process = Underway::start(self.command(program()).args(["serve", "--listen", "127.0.0.1:0"]));
        let address = process.line().trim_start_matches("review at http://").trim_end_matches('/').to_owned();
        let file = process.line().trim_start_matches("the reviewer's token is in ").to_owned();
        Served { address, token: std::fs::read_to_string(file).unwrap().trim().to_owned(), process }
    }
}

pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Reply {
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
    stream.write_all(message.as_bytes()).unwrap();

    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut head).unwrap() > "\r\n".len() {}
    let mut reply = Reply { status: head.split(' ').nth(1).unwrap().parse().unwrap(), head, body: String::new() };
    let length = reply.header("content-length").unwrap().parse().unwrap();
    stream.take(length).read_to_string(&mut reply.body).unwrap();
    reply
}
