//! One module for each group of commands. Each returns its exit status.

pub mod decide;
mod doctor;
pub mod generate;
pub mod graph;
pub mod guest;
mod hook;
pub mod init;
pub mod install;
pub mod network;
pub mod outcomes;
pub mod relay;
pub mod review;
pub mod rules;
pub mod run;
pub mod sandbox;
pub mod serve;
pub mod shell;
pub mod staged;
pub mod task;
pub mod traces;
mod trust;
mod upkeep;

use std::path::PathBuf;

use anyhow::{Context, Result};
use cofferdam_engine::{Workspace, harness, keeper, workbench};

use crate::args::Command;
use crate::{output, status};

pub fn dispatch(command: Command) -> Result<u8> {
    match command {
        Command::Run(args) => run::run(args),
        Command::Diff(target) => staged::diff(&target),
        Command::Check(args) => staged::check(&args),
        Command::Apply(args) => staged::apply(&args),
        Command::Discard(target) => staged::discard(&target),
        Command::Undo { id, to, format } => staged::undo(id.as_deref(), to.as_deref(), format),
        Command::Review(args) => review::review(&args),
        Command::Approve(args) => review::approve(args),
        Command::Reject(args) => review::reject(args),
        Command::Request(args) => review::request(&args),
        Command::Explain(args) => decide::explain(args),
        Command::Decide(_) => decide::decide(),
        Command::Rules(command) => rules::run(&command),
        Command::Log(args) => traces::log(&args),
        Command::Blame(args) => traces::blame(&args),
        Command::Stats(args) => outcomes::stats(&args),
        Command::Receipt(args) => outcomes::receipt(&args),
        Command::Mcp(args) => serve::mcp(&args),
        Command::Serve(args) => serve::run(&args),
        Command::Fix(args) => task::fix(args),
        Command::Worker(args) => task::worker(&args),
        Command::Task(args) => task::run(&args),
        Command::Job { file } => Ok(cofferdam_tasks::serve_job(&file).map(|()| status::OK)?),
        Command::Sandbox(args) => sandbox::run(&args),
        Command::Network(args) => network::run(args),
        Command::Init(args) => init::run(&args),
        Command::Graph(args) => graph::run(&args),
        Command::Trust { yes, format } => trust::run(yes, format),
        Command::BuildGuest(args) => guest::build(&args),
        Command::Doctor(format) => doctor::run(format),
        Command::Generate(command) => generate::run(&command),
        Command::Install(args) => install::install(&args),
        Command::Uninstall(args) => install::uninstall(&args),
        Command::Hook { harness } => hook::run(harness),
        Command::Shell(args) => shell::run(&args),
        Command::Desk { harness, sandbox } => {
            Ok(harness::serve_desk(&current_folder()?, harness, sandbox.as_deref()).map(|()| status::OK)?)
        }
        Command::Proxy => Ok(cofferdam_engine::network::serve_proxy().map(|()| status::OK)?),
        Command::Relay(command) => relay::run(command),
        Command::Trial { id, command, should_fail } => {
            let remark = if should_fail { " without the fix, where it should fail" } else { "" };
            output::notice(&format!("running `{command}`{remark}"));
            output::notices(&workspace()?.kept(&id)?.run_trial(&command)?);
            Ok(status::OK)
        }
        Command::Errand { file } => Ok(workbench::run_errand(&file).map(|()| status::OK)?),
        Command::Clerk => Ok(workbench::serve_clerk().map(|()| status::OK)?),
        Command::Chore { sandbox, words } => {
            keeper::run_chore(&workspace()?.sandbox(&sandbox)?, &words)?;
            Ok(status::OK)
        }
    }
}

fn current_folder() -> Result<PathBuf> {
    std::env::current_dir().context("cannot tell the current folder")
}

fn workspace() -> Result<Workspace> {
    Ok(Workspace::open(&current_folder()?)?)
}

pub fn keep(workspace: &std::path::Path, sandbox: &str) -> Result<u8> {
    keeper::serve(&Workspace::locate(workspace)?.sandbox(sandbox)?)?;
    Ok(status::OK)
}
