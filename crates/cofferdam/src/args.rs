use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use cofferdam_engine::TRIAL_COMMAND;
use cofferdam_engine::harness::shell::{ASKING_WRAPPER, WRAPPER};
use cofferdam_engine::harness::{DESK_COMMAND, Harness};
use cofferdam_engine::keeper::CHORE_COMMAND;
use cofferdam_engine::network::{PROXY_COMMAND, RELAY_COMMAND};
use cofferdam_engine::workbench::{CLERK_COMMAND, ERRAND_COMMAND};

use crate::commands::{
    decide, graph, init, install, network, outcomes, relay, review, rules, run, sandbox, serve, shell, staged, traces,
};

const EXAMPLES: &str = "\
Examples:
  cofferdam install claude-code            protect the agent that you already use
  cofferdam run --apply -- npm install     sandbox a command, judge what it wrote, land it if allowed
  cofferdam run -- ./codemod.sh            stage what a command writes,
  cofferdam diff                           look at it,
  cofferdam apply                          and land it
  cofferdam undo                           take the last landing back";

/// Sandboxes a command, stages every write, judges the change, and lands it whole or not at all.
#[derive(Parser)]
#[command(name = "cofferdam", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run a command in a sandbox, and stage what it writes
    Run(run::Args),
    /// Show what is staged, as a patch
    Diff(staged::Target),
    /// Judge what is staged, the working tree, or a patch
    Check(staged::CheckArgs),
    /// Judge what is staged, and land it if it is allowed
    Apply(staged::ApplyArgs),
    /// Drop what is staged
    Discard(staged::Target),
    /// Take a landing back, keeping edits made since
    Undo {
        /// The landing's id [default: the last that changed more than artefacts]
        id: Option<String>,
        /// Take back every landing after this one
        #[arg(long, value_name = "ID", conflicts_with = "id")]
        to: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Go through what waits for a person
    Review(review::ReviewArgs),
    /// Land a refused change, or let a refused command pass once
    Approve(review::ApproveArgs),
    /// Turn an escalation down, with a note for the agent
    Reject(review::RejectArgs),
    /// Ask a person for an exception to a block
    Request(review::RequestArgs),
    /// Show how a shell command would be judged, without running it
    Explain(decide::ExplainArgs),
    /// Judge one action, given as JSON on stdin, and print the verdict as JSON
    Decide(Format),
    /// Look at the policy
    #[command(subcommand)]
    Rules(rules::Command),
    /// Show verdicts, landings and rulings
    Log(traces::LogArgs),
    /// Name the command and the prompt behind a line
    Blame(traces::BlameArgs),
    /// Measure rework, and name the rules that need attention
    Stats(outcomes::StatsArgs),
    /// Say what this branch was checked with, for its pull request
    Receipt(outcomes::ReceiptArgs),
    /// Offer an agent file tools and a shell over MCP, all in one sandbox
    Mcp(serve::McpArgs),
    /// Serve the HTTP API, MCP and the review page
    Serve(serve::Args),
    /// Have an agent turn a bug report into a branch or a pull request
    Fix(crate::commands::task::FixArgs),
    /// Carry out queued tasks, with the provider that SANDBOX_PROVIDER names
    Worker(crate::commands::task::WorkerArgs),
    /// List, show, resume and cancel tasks
    Task(crate::commands::task::Args),
    /// List, stop, pause, fork and remove sandboxes
    Sandbox(sandbox::Args),
    /// Allow, deny and list the hosts that sandboxes may reach
    Network(network::Args),
    /// Learn a first cofferdam.toml from what this code base does today
    Init(init::Args),
    /// Show which files import which, and the imports that do not resolve
    Graph(graph::Args),
    /// Accept what this project's cofferdam.toml loosens
    Trust {
        /// Accept without asking
        #[arg(long)]
        yes: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Have a harness's file edits judged, and its shell commands sandboxed
    Install(install::Args),
    /// Take cofferdam out of a harness's settings
    Uninstall(install::Args),
    /// Answer one event of a harness, read from standard input
    Hook {
        #[arg(help = Harness::choices())]
        harness: Harness,
    },
    /// Build what `run --provider microvm` boots, from the distribution's packages
    BuildGuest(crate::commands::guest::Args),
    /// Check what this machine can enforce, and name the fix for what it can't
    Doctor(Format),
    /// Make shell completions, man pages or the policy's JSON Schema
    #[command(subcommand)]
    Generate(crate::commands::generate::Command),
    #[command(name = WRAPPER, alias = ASKING_WRAPPER, hide = true)]
    Shell(shell::Args),
    #[command(name = DESK_COMMAND, hide = true)]
    Desk { harness: Harness, sandbox: Option<String> },
    #[command(name = PROXY_COMMAND, hide = true)]
    Proxy,
    #[command(name = RELAY_COMMAND, hide = true, subcommand)]
    Relay(relay::Command),
    #[command(name = cofferdam_tasks::JOB_COMMAND, hide = true)]
    Job { file: PathBuf },
    #[command(name = TRIAL_COMMAND, hide = true)]
    Trial {
        id: String,
        command: String,
        #[arg(long)]
        should_fail: bool,
    },
    #[command(name = ERRAND_COMMAND, hide = true)]
    Errand { file: PathBuf },
    #[command(name = CLERK_COMMAND, hide = true)]
    Clerk,
    #[command(name = CHORE_COMMAND, hide = true)]
    Chore { sandbox: String, words: Vec<String> },
}

#[derive(Args, Clone, Copy)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}
