use std::io::{self, IsTerminal};
use std::net::SocketAddr;

use anyhow::Result;
use cofferdam_server::{Limits, Server};

use crate::{output, status};

#[derive(clap::Args)]
pub struct Args {
    /// With port 0, a free one is chosen
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7717")]
    listen: SocketAddr,
    /// How many sandboxes clients may have in each workspace
    #[arg(long, value_name = "COUNT", default_value_t = Limits::DEFAULT.sandboxes as u16)]
    max_sandboxes: u16,
    /// How many commands may run at one time
    #[arg(long, value_name = "COUNT", default_value_t = Limits::DEFAULT.commands as u16)]
    max_commands: u16,
    /// Also answer E2B's routes, so that its SDKs work here. The agent's token is the API key
    #[arg(long)]
    e2b: bool,
    /// Print the API's OpenAPI document, and serve nothing
    #[arg(long)]
    openapi: bool,
}

#[derive(clap::Args)]
pub struct McpArgs {
    /// The sandbox to work in [default: mcp, or mcp-2 and so on while that is in use]
    #[arg(long, value_name = "NAME")]
    sandbox: Option<String>,
}

pub fn mcp(args: &McpArgs) -> Result<u8> {
    cofferdam_server::serve_stdio(&super::workspace()?, args.sandbox.as_deref())?;
    Ok(status::OK)
}

pub fn run(args: &Args) -> Result<u8> {
    if args.openapi {
        output::json(&cofferdam_server::openapi())?;
        return Ok(status::OK);
    }
    let limits = Limits { sandboxes: args.max_sandboxes.into(), commands: args.max_commands.into() };
    let workspace = super::workspace()?;
    let server = Server::bind(&workspace, args.listen, limits)?;
    let server = if args.e2b { server.with_e2b(&workspace)? } else { server };
    drop(workspace);
    let (address, token) = (server.address(), server.reviewer_token());
    if !address.ip().is_loopback() {
        output::notice("other machines can reach this address, and nothing sent to it is encrypted");
    }
    // A log must not get the token.
    let query = if io::stdout().is_terminal() { token.as_query() } else { String::new() };
    let (reviewers, agents) = (token.origin(), server.agent_token().origin());
    let workers =
        server.dispatch_tasks(output::notice)?.map(|token| format!("the worker's token is in {}\n", token.origin()));
    output::print(&format!(
        "review at http://{address}/{query}\nthe reviewer's token is in {reviewers}\nthe agent's token is in {agents}\n{}",
        workers.unwrap_or_default()
    ))?;
    server.run()?;
    Ok(status::OK)
}
