use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use cofferdam_core::{RepoPath, count, printable};
use cofferdam_engine::{ImportGraph, Workspace};

use crate::args::Format;
use crate::{output, status};

#[derive(clap::Args)]
pub struct Args {
    /// List what these files, and the files in these folders, import [default: count the whole workspace's imports]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: &Args) -> Result<u8> {
    let workspace = Workspace::open_to_judge(&super::current_folder()?)?;
    let below = args.paths.iter().map(|path| {
        let found = path.canonicalize().with_context(|| format!("cannot find {}", path.display()))?;
        let inside = found.strip_prefix(workspace.root()).ok();
        let inside = inside.with_context(|| format!("{} is outside the workspace", path.display()))?;
        Ok(RepoPath::new(inside.as_os_str().as_encoded_bytes()))
    });
    let graph = workspace.import_graph(&below.collect::<Result<Vec<_>>>()?)?;
    if args.format.json {
        output::json(&graph)?;
    } else {
        output::print(&describe(&graph, !args.paths.is_empty())?)?;
    }
    Ok(status::OK)
}

fn describe(graph: &ImportGraph, lists_edges: bool) -> Result<String> {
    let mut text = String::new();
    for (path, imported) in graph.files.iter().filter(|_| lists_edges) {
        for (file, kind) in imported {
            writeln!(text, "{} → {} ({kind})", printable(path), printable(file))?;
        }
    }
    for import in &graph.unresolved {
        writeln!(
            text,
            "{}:{}: `{}` does not resolve",
            printable(&import.path),
            import.line,
            printable(&import.specifier)
        )?;
    }
    for (path, reason) in &graph.unread {
        writeln!(text, "{}: not read, as it is {reason}", printable(path))?;
    }
    let edges: usize = graph.files.values().map(|imported| imported.len()).sum();
    let (files, edges) = (count(graph.files.len() as u64, "file"), count(edges as u64, "edge"));
    writeln!(text, "{files}, {edges}, {} unresolved", graph.unresolved.len())?;
    Ok(text)
}
