//! The policy, as far as E2B can enforce it: names on ports 80 and 443, with no denial among them.

use std::collections::BTreeSet;

use cofferdam_policy::{HostPattern, NetworkPolicy, Policy, SandboxPolicy, WEB_PORTS};
use serde::{Deserialize, Serialize};

use crate::{EngineError, Result};

/// Entries of `allowOut`.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Hosts {
    pub standing: BTreeSet<String>,
    /// While one command runs.
    pub extra: BTreeSet<String>,
}

impl Hosts {
    /// Fails where E2B would let through more than the policy does.
    pub fn map(network: &NetworkPolicy, sandbox: &SandboxPolicy, extra: &[HostPattern]) -> Result<Self> {
        let refused = |why| EngineError::Refused(format!("E2B cannot enforce this policy, so nothing was run: {why}"));
        let unenforced = [
            (sandbox.max_memory.is_some(), "`max_memory`"),
            (sandbox.max_processes.is_some(), "`max_processes`"),
            (network.upstream_proxy.as_ref().is_some_and(|url| !url.is_empty()), "`upstream_proxy`"),
        ];
        if let Some((_, key)) = unenforced.iter().find(|(is_set, _)| *is_set) {
            return Err(refused(format!("it has nothing like {key}")));
        }
        let standing = names(network, network.allow.iter()).map_err(refused)?;
        Ok(Self { extra: &names(network, network.allow.iter().chain(extra)).map_err(refused)? - &standing, standing })
    }
}

fn names<'a>(
    network: &NetworkPolicy,
    entries: impl Iterator<Item = &'a HostPattern>,
) -> Result<BTreeSet<String>, String> {
    let open: Vec<_> = entries.filter(|entry| !network.deny.iter().any(|denial| denial.overrules(entry))).collect();
    let map = |entry: &&HostPattern| {
        let mut name = (*entry).clone();
        name.port = None;
        let is_open = |port| open.iter().any(|other| other.names_all_of(entry) && other.ports().contains(port));
        let cuts_in = |denial: &&HostPattern| {
            denial.port.is_none_or(|port| WEB_PORTS.contains(&port)) && entry.narrowed_to(denial).is_some()
        };
        let route = network.routes.keys().find(|from| entry.matches(&from.host) && WEB_PORTS.contains(&from.port));
        if entry.single().is_some_and(|host| host.address().is_some() || host.is_loopback()) {
            Err(format!("it would open every port of \"{entry}\""))
        } else if name.to_string() == "*" {
            Err(format!("it has no entry like \"{entry}\", for every name and no address"))
        } else if !entry.ports().iter().all(|port| WEB_PORTS.contains(port)) || !WEB_PORTS.iter().all(is_open) {
            Err(format!("it opens a name on both 80 and 443 and on no other port, unlike \"{entry}\""))
        } else if let Some(denial) = network.deny.iter().find(cuts_in) {
            Err(format!("it cannot deny \"{denial}\" while it allows \"{entry}\""))
        } else if let Some(from) = route {
            Err(format!("it would look {from} up, and not follow `routes`"))
        } else {
            Ok(name.to_string())
        }
    };
    open.iter().map(map).collect()
}

/// What the policy grants by way of this machine. A command only lacks it, so it is no reason to refuse.
pub(super) fn unavailable(policy: &Policy, network: &NetworkPolicy) -> Option<String> {
    let grants = [
        (!policy.credentials.is_empty(), "credentials"),
        (!policy.git.remotes.is_empty(), "git remotes"),
        (!network.host_ports.is_empty(), "ports of the host"),
        (!network.publish.is_empty() || network.publish_all, "published ports"),
    ];
    let lacking: Vec<_> = grants.into_iter().filter_map(|(is_set, what)| is_set.then_some(what)).collect();
    (!lacking.is_empty()).then(|| format!("commands at E2B go without the policy's {}", lacking.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mapped(allow: &str, deny: &str) -> Option<String> {
        let list = |entries: &str| entries.split_whitespace().map(|entry| entry.parse().unwrap()).collect();
        let network = NetworkPolicy { allow: list(allow), deny: list(deny), ..NetworkPolicy::default() };
        names(&network, network.allow.iter()).ok().map(|names| Vec::from_iter(names).join(" "))
    }

    #[test]
    fn names_on_the_webs_ports_are_mapped_and_nothing_wider_is_opened() {
        for (allow, deny, expected) in [
            ("", "a.test", Some("")),
            ("a.test *.b.test", "c.test a.test:22", Some("*.b.test a.test")),
            ("a.test x.b.test:22", "*.b.test", Some("a.test")),
            ("a.test:80 a.test:443", "", Some("a.test")),
            ("a.test:443", "", None),
            ("a.test a.test:22", "", None),
            ("a.test", "a.test:80", None),
            ("*.b.test", "admin.b.test", None),
            ("*.b.test", "*.x.b.test", None),
            ("192.0.2.1", "", None),
            ("*", "", None),
        ] {
            assert_eq!(mapped(allow, deny).as_deref(), expected, "{allow} but not {deny}");
        }
    }
}
