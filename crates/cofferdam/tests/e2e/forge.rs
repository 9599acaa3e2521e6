//! Gives a shop a remote, and a forge on loopback to go with it.
#![allow(dead_code, reason = "shared by test targets that each use a part of it")]

use serde_json::Value;

use crate::support::{Shop, Underway};

pub const PAGES: &str = "https://forge.example.test/acme/shop";

impl Shop {
    /// The remote's address names the forge, and git takes it to a folder.
    pub fn add_remote(&mut self) {
        self.write("../forge/forge.py", include_str!("forge.py"));
        self.host(&format!(
            "git init -q --bare ~/forge/origin.git; git config url.$HOME/forge/origin.git.insteadOf {PAGES}.git
             git remote add origin {PAGES}.git; git push -q origin main"
        ));
        self.env.insert("GITHUB_TOKEN".into(), "forge-token".into());
    }

    pub fn start_forge(&mut self) -> Underway {
        self.add_remote();
        let mut forge = Underway::start(self.command("python3").args(["-B", "../forge/forge.py", "../forge"]));
        self.env.insert("GITHUB_API_URL".into(), forge.line().into());
        forge
    }

    pub fn pull_requests(&self) -> Vec<Value> {
        let text = std::fs::read_to_string(self.path("../forge/pulls.jsonl")).unwrap_or_default();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
}
