use std::fmt::Display;

use anyhow::{Result, bail};
use clap::Subcommand;
use cofferdam_engine::Workspace;
use cofferdam_engine::network::{HostPattern, Listing, Registry, Remote};
use serde_json::json;

use crate::{output, status};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Let this repository's sandboxes reach hosts, from now on
    Allow {
        /// Such as api.example.com, *.example.com:8443 or localhost:5432. With no port: 80 and 443
        #[arg(value_name = "HOST", required_unless_present_any = ["registries", "remote"])]
        hosts: Vec<HostPattern>,
        /// Propose the package registries that this project uses
        #[arg(long)]
        registries: bool,
        /// Relay fetches from and pushes to this git remote, with your keys kept outside
        #[arg(long, value_name = "NAME", conflicts_with_all = ["hosts", "registries"])]
        remote: Option<Remote>,
        /// Accept the proposal without asking
        #[arg(long)]
        yes: bool,
    },
    /// Close hosts, whatever allows them
    Deny {
        /// With no port: every port
        #[arg(value_name = "HOST", required_unless_present = "remote")]
        hosts: Vec<HostPattern>,
        /// Stop relaying this git remote
        #[arg(long, value_name = "NAME", conflicts_with = "hosts")]
        remote: Option<Remote>,
    },
    /// Show what is open, and what was refused lately
    List,
}

pub fn run(args: Args) -> Result<u8> {
    let workspace = super::workspace()?;
    let (done, hosts) = match args.command {
        Command::Allow { remote: Some(remote), .. } => {
            workspace.allow_remote(remote.clone())?;
            ("allowed", vec![remote.name().to_owned()])
        }
        Command::Deny { remote: Some(remote), .. } => {
            workspace.deny_remote(&remote)?;
            ("denied", vec![remote.name().to_owned()])
        }
        Command::Allow { mut hosts, registries, yes, .. } => {
            let registries = if registries { accepted_registries(&workspace, yes)? } else { Vec::new() };
            workspace.allow_hosts(&hosts)?;
            workspace.allow_registries(&registries)?;
            hosts.extend(registries.into_iter().map(|registry| registry.host));
            ("allowed", hosts.iter().map(ToString::to_string).collect())
        }
        Command::Deny { hosts, .. } => {
            workspace.deny_hosts(&hosts)?;
            ("denied", hosts.iter().map(ToString::to_string).collect())
        }
        Command::List => {
            let listing = workspace.network()?;
            output::notices(&workspace.policy()?.notices);
            if args.json { output::json(&listing) } else { output::print(&describe(&listing)) }?;
            return Ok(status::OK);
        }
    };
    if args.json {
        output::json(&json!({ done: hosts }))?;
    } else {
        output::print(&hosts.iter().map(|host| format!("{done} {host}\n")).collect::<String>())?;
    }
    Ok(status::OK)
}

/// A yes that was given to another question opens no network.
pub(super) fn offer_registries(workspace: &Workspace, may_ask: bool) -> Result<()> {
    if workspace.registries()?.is_empty() {
        return Ok(());
    }
    if may_ask {
        return Ok(workspace.allow_registries(&accepted_registries(workspace, false)?)?);
    }
    output::notice("`cofferdam network allow --registries` lets commands reach this project's package registries");
    Ok(())
}

fn accepted_registries(workspace: &Workspace, yes: bool) -> Result<Vec<Registry>> {
    let registries = workspace.registries()?;
    let Some(width) = registries.iter().map(|registry| registry.host.to_string().len()).max() else {
        output::notice("found no project of cargo, npm, pnpm, pip, uv or Go here");
        return Ok(registries);
    };
    let line = |Registry { host, reason }: &Registry| format!("  {:width$}  {reason}\n", host.to_string());
    output::tell(&format!("This project downloads from:\n{}", registries.iter().map(line).collect::<String>()));
    output::tell("Your tokens for these hosts stay outside the sandbox, and are added to downloads only.\n");
    match if yes { Some(true) } else { output::ask("Allow them?")? } {
        Some(true) => Ok(registries),
        Some(false) => Ok(Vec::new()),
        None => bail!("allowing them needs a person: run this in a terminal, or pass --yes"),
    }
}

fn describe(Listing { network, credentials, remotes, refused }: &Listing) -> String {
    let routes = network.routes.iter().map(|(from, to)| format!("{from} -> {to}"));
    let sections = [
        rows("allow", &network.allow),
        rows("deny", &network.deny),
        rows("host port", network.open_host_ports()),
        rows("publish", &network.publish),
        rows("publish", network.publish_all.then_some("auto")),
        rows("route", routes),
        rows("proxy", network.upstream_proxy.iter().filter(|url| !url.is_empty())),
        rows("credential", credentials),
        rows("git remote", remotes),
    ];
    let mut text = sections.concat();
    if text.is_empty() {
        text += "nothing is reachable; `cofferdam network allow --registries` proposes this project's registries\n";
    }
    if !refused.is_empty() {
        text += "\nLately:\n";
        text.extend(refused.iter().map(|refused| format!("  {}\n", refused.message)));
    }
    output::printable_lines(&text) + "\n"
}

fn rows(kind: &str, entries: impl IntoIterator<Item = impl Display>) -> String {
    entries.into_iter().map(|entry| format!("{kind:<11}{entry}\n")).collect()
}
