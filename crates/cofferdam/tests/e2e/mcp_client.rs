//! A running `cofferdam mcp`, and just enough JSON-RPC to talk to it.
#![allow(dead_code, reason = "shared by test targets that each use a part of it")]

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::*;

pub struct Mcp {
    child: Child,
    output: BufReader<ChildStdout>,
    last_id: u64,
}

impl Shop {
    /// With no handshake, which revision 2026-07-28 does without.
    pub fn bare_mcp(&self) -> Mcp {
        let mut child =
            self.command(program()).arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Mcp { output: BufReader::new(child.stdout.take().unwrap()), child, last_id: 0 }
    }

    pub fn mcp(&self, capabilities: Value) -> Mcp {
        let (mut mcp, client) = (self.bare_mcp(), json!({ "name": "test", "version": "1" }));
        mcp.ask(
            "initialize",
            json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": client }),
        );
        mcp.send(json!({ "method": "notifications/initialized" }));
        mcp
    }
}

impl Mcp {
    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    /// Returns the request's id.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": params }));
        self.last_id
    }

    pub fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    #[track_caller]
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.begin(method, params);
        let reply = self.receive();
        assert!(reply["result"].is_object(), "{reply}");
        reply["result"].clone()
    }

    #[track_caller]
    pub fn tool(&mut self, name: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({ "name": name, "arguments": arguments }))
    }

    /// The text of a call that must succeed.
    #[track_caller]
    pub fn text(&mut self, name: &str, arguments: Value) -> String {
        let result = self.tool(name, arguments);
        assert_eq!(result["isError"], false, "{result}");
        result["content"][0]["text"].as_str().unwrap().to_owned()
    }
}

/// Hangs up, and waits for the server to end.
impl Drop for Mcp {
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}
