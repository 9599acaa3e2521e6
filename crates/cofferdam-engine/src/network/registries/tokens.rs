//! Gives a command the user's package-manager settings, with a placeholder wherever they hold a token.
//!
//! The proxy swaps a placeholder back only for the registry that the token was written down for, and only if a person
//! has accepted that registry.

use std::collections::BTreeSet;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use cofferdam_egress::{Secret, SecretSource};
use cofferdam_policy::{Host, HostPattern};
use percent_encoding::percent_decode_str;

use super::cargo::Cargo;
use super::urls::urls_in;
use super::{NPM_VARIABLES, PIP_VARIABLES, UV_VARIABLES, UserFiles, read, settings, variable};
use crate::network::Plan;
use crate::network::access::placeholder;

pub fn stand_in_for_tokens(plan: &mut Plan, accepted: &BTreeSet<HostPattern>, home: &Path, root: &Path) {
    let (user, mut swapper) = (UserFiles { home }, Swapper { plan, accepted, issued: 0 });
    for name in PIP_VARIABLES.iter().chain(&UV_VARIABLES).chain(&NPM_VARIABLES).chain(&["GOPROXY"]) {
        if let Some(value) = variable(name).and_then(|value| swapper.in_urls(&value)) {
            swapper.plan.set(name, value);
        }
    }
    if let Some(file) = user.pip().iter().find(|file| file.is_file()) {
        swapper.replace_file(file, "pip.conf", "PIP_CONFIG_FILE");
    }
    swapper.replace_file(&user.uv(), "uv.toml", "UV_CONFIG_FILE");
    swapper.replace_file(&user.configured("go/env"), "go.env", "GOENV");
    swapper.npmrc(&user.npmrc());
    swapper.project_npmrc(&read(&root.join(".npmrc")));
    swapper.netrc(&read(&user.moved_by("NETRC", ".netrc")));
    for (holder, token, index) in Cargo::new(root, user.cargo_home()).tokens() {
        let stand_in = swapper.stand_in(host_of(&index).as_ref(), &token);
        swapper.plan.set(&holder, stand_in);
    }
}

struct Swapper<'a> {
    plan: &'a mut Plan,
    accepted: &'a BTreeSet<HostPattern>,
    issued: usize,
}

impl Swapper<'_> {
    fn stand_in(&mut self, host: Option<&Host>, token: &str) -> String {
        self.issued += 1;
        let placeholder = placeholder(&format!("registry-{}", self.issued));
        for host in self.accepted.iter().filter(|entry| host.is_some_and(|host| entry.matches(host))) {
            let source = SecretSource::Value(token.to_owned());
            self.plan.add_secret(Secret {
                host: host.clone(),
                placeholder: placeholder.clone(),
                source,
                read_only: true,
            });
        }
        placeholder
    }

    /// `None` if no address in the text has a login.
    fn in_urls(&mut self, text: &str) -> Option<String> {
        let (mut disguised, mut done) = (String::new(), 0);
        for (host, at) in urls_in(text).filter_map(|url| Some((url.endpoint.host, url.secret?))) {
            disguised += text.get(done..at.start)?;
            done = at.end;
            disguised += &self.stand_in(Some(&host), &percent_decode_str(&text[at]).decode_utf8_lossy());
        }
        (done > 0).then(|| disguised + &text[done..])
    }

    fn replace_file(&mut self, file: &Path, name: &str, pointer: &str) {
        if let Some(disguised) = self.in_urls(&read(file)) {
            self.supply(name, pointer, disguised);
            self.plan.hidden.push(file.to_owned());
        }
    }

    fn supply(&mut self, name: &str, pointer: &str, content: String) {
        let path = self.plan.shelve(name, content);
        self.plan.set(pointer, path);
    }

    /// The file itself is hidden, so even one without a token needs its copy.
    fn npmrc(&mut self, file: &Path) {
        let text = read(file);
        let copy: String = settings(&text).filter_map(|(key, value)| self.npm_line(key, value)).collect();
        if !copy.is_empty() {
            self.supply("npmrc", "npm_config_userconfig", copy);
            self.plan.hidden.push(file.to_owned());
        }
    }

    fn npm_line(&mut self, key: &str, value: &str) -> Option<String> {
        let (host, name) = (npm_host(key), key.rsplit(':').next()?);
        let secret = || named_variable(value).map_or(Some(value.to_owned()), variable);
        let value = match name {
            _ if key.is_empty() || value.is_empty() => return None,
            "_authToken" | "_auth" => self.stand_in(host.as_ref(), &secret()?),
            "_password" => {
                let password = String::from_utf8(BASE64.decode(secret()?).ok()?).ok()?;
                BASE64.encode(self.stand_in(host.as_ref(), &password))
            }
            "key" | "otp" | "proxy" | "https-proxy" => return None,
            _ if matches!(cofferdam_gate::redact(value), std::borrow::Cow::Owned(_)) && !value.contains("://") => {
                return None;
            }
            _ => self.in_urls(value).unwrap_or_else(|| value.to_owned()),
        };
        Some(format!("{key}={value}\n"))
    }

    /// An agent can edit this file, so it may ask only for a variable that is plainly meant for npm.
    fn project_npmrc(&mut self, text: &str) {
        for (key, value) in settings(text).filter(|(key, _)| key.ends_with(":_authToken")) {
            let name = named_variable(value).filter(|name| name.contains("NPM") || *name == "NODE_AUTH_TOKEN");
            if let Some((name, token)) = name.and_then(|name| Some((name, variable(name)?))) {
                let stand_in = self.stand_in(npm_host(key).as_ref(), &token);
                self.plan.set(name, stand_in);
            }
        }
    }

    /// Only the entries for accepted registries are copied.
    fn netrc(&mut self, text: &str) {
        let words: Vec<&str> =
            text.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(str::split_whitespace).collect();
        let mut copy = String::new();
        for entry in words.split(|word| ["machine", "default", "macdef"].contains(word)) {
            let Some((Ok(host), fields)) = entry.split_first().map(|(name, rest)| (name.parse::<Host>(), rest)) else {
                continue;
            };
            let field =
                |name| fields.chunks_exact(2).find(|pair| pair[0] == name).map(|pair| pair[1].trim_matches('"'));
            if let (Some(login), Some(password)) = (field("login"), field("password"))
                && self.accepted.iter().any(|entry| entry.matches(&host))
            {
                copy += &format!("machine {host} login {login} password {}\n", self.stand_in(Some(&host), password));
            }
        }
        if !copy.is_empty() {
            self.supply("netrc", "NETRC", copy);
        }
    }
}

fn host_of(url: &str) -> Option<Host> {
    urls_in(url).next().map(|url| url.endpoint.host)
}

/// Of a key like `//npm.example.com/:_authToken`.
fn npm_host(key: &str) -> Option<Host> {
    host_of(&format!("https:{}", key.rsplit_once(':')?.0))
}

/// Of a value like `${NPM_TOKEN}`.
fn named_variable(value: &str) -> Option<&str> {
    Some(value.strip_prefix("${")?.strip_suffix('}')?.trim_end_matches('?'))
}
