use std::io::{self, IsTerminal};
use std::net::SocketAddr;

use anyhow::Result;
use cofferdam_server::Server;

use crate::{output, status};

#[derive(clap::Args)]
pub struct Args {
    /// With port 0, a free one is chosen
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7717")]
    listen: SocketAddr,
}

pub fn run(args: &Args) -> Result<u8> {
    let server = Server::bind(&super::workspace()?, args.listen)?;
    let (address, token) = (server.address(), server.reviewer_token());
    if !address.ip().is_loopback() {
        output::notice("other machines can reach this address, and nothing sent to it is encrypted");
    }
    // A log must not get the token.
    let query = if io::stdout().is_terminal() { token.as_query() } else { String::new() };
    output::print(&format!("review at http://{address}/{query}\nthe reviewer's token is in {}\n", token.origin()))?;
    server.run()?;
    Ok(status::OK)
}
