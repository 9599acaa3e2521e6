//! Finds where an action hands work over: a push, or a new pull request.

use cofferdam_core::Proposed;
use cofferdam_shell::{Args, Call, Machine, Word};

use super::{Reading, Site};

const GIT_VALUES: &str = "-C -c --git-dir --work-tree --namespace";
const PUSH_VALUES: &str = "-o --push-option --repo --receive-pack --exec";
const GH_VALUES: &str = "-B --base -H --head -t --title -b --body -F --body-file -a --assignee -l --label -m --milestone \
                         -p --project -r --reviewer -R --repo -T --template";
const GLAB_VALUES: &str = "-b --target-branch -s --source-branch -t --title -d --description -a --assignee -l --label \
                           -m --milestone --reviewer -R --repo -H --head -i --related-issue";

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Handover {
    /// `None` is the usual remote.
    pub remote: Option<String>,
    /// The branch that the work is meant for. `None` is the default branch.
    pub target: Option<String>,
    /// `None` is the current branch.
    pub source: Option<String>,
    /// Where the command runs, if that is known.
    pub folder: Option<String>,
    /// The same command commits first, so the working tree is the best guess at what will leave.
    pub commits_first: bool,
}

impl Reading {
    pub fn handovers(&self, site: &Site) -> Vec<Handover> {
        if let Proposed::Mcp { tool, arguments } = &self.action {
            return Vec::from_iter(of_tool(tool, arguments));
        }
        // Git may be sent back into the workspace with `-C`.
        let is_here = |call: &&Call| {
            call.machine == Machine::Local && (call.program() == "git" || is_in_workspace(&call.folder, site))
        };
        let (mut found, mut commits_first) = (Vec::new(), false);
        for call in self.script.calls.iter().filter(is_here) {
            let mut folder = call.folder.clone();
            let handovers = match call.program() {
                "git" => {
                    let git = Args::leading(call.arguments(), GIT_VALUES);
                    folder = git.values("-C").fold(folder, |folder, next| next.resolve(&folder));
                    commits_first |= git.operand(0) == "commit" && is_in_workspace(&folder, site);
                    if git.operand(0) == "push" && is_in_workspace(&folder, site) {
                        of_push(&Args::parse(git.operands_from(1), PUSH_VALUES))
                    } else {
                        Vec::new()
                    }
                }
                "gh" => of_request(&call.args(GH_VALUES), "pr", "-B --base", "-H --head"),
                "glab" => of_request(&call.args(GLAB_VALUES), "mr", "-b --target-branch", "-s --source-branch"),
                _ => Vec::new(),
            };
            found.extend(handovers.into_iter().map(|handover| Handover {
                commits_first,
                folder: known(Some(&folder)),
                ..handover
            }));
        }
        found
    }
}

/// A folder that can't be known may be in it.
fn is_in_workspace(folder: &Word, site: &Site) -> bool {
    !folder.is_known() || std::path::Path::new(&folder.text).starts_with(&site.workspace)
}

fn known(word: Option<&Word>) -> Option<String> {
    word.filter(|word| word.is_known()).map(|word| word.text.clone())
}

/// A fork's branch is written `owner:branch`.
fn branch(name: &str) -> String {
    name.rsplit(':').next().unwrap_or(name).to_owned()
}

fn of_push(args: &Args) -> Vec<Handover> {
    let refspecs = args.operands_from(1);
    if args.has("-n --dry-run -d --delete -h --help") || args.has("--tags") && refspecs.is_empty() {
        return Vec::new();
    }
    let push = |source| Handover { remote: known(args.operands_from(0).first()), source, ..Handover::default() };
    let source =
        |refspec| known(Some(refspec)).and_then(|it| Some(it.trim_start_matches('+').split(':').next()?.to_owned()));
    if refspecs.is_empty() {
        vec![push(None)]
    } else {
        refspecs.iter().map(source).filter(|it| it.as_deref() != Some("")).map(push).collect()
    }
}

fn of_request(args: &Args, noun: &str, target: &str, source: &str) -> Vec<Handover> {
    let creates =
        args.operand(0) == noun && matches!(args.operand(1), "create" | "new") && !args.has("--dry-run --help");
    let source = known(args.value(source)).map(|name| branch(&name));
    Vec::from_iter(creates.then(|| Handover { target: known(args.value(target)), source, ..Handover::default() }))
}

fn of_tool(tool: &str, arguments: &serde_json::Value) -> Option<Handover> {
    let name = tool.rsplit("__").next()?.to_lowercase().replace(['_', '-'], "");
    let is_request = |noun: &&str| ["create", "open"].iter().any(|verb| name.ends_with(&format!("{verb}{noun}")));
    ["pullrequest", "mergerequest", "pr", "mr"].into_iter().find(is_request)?;
    let named = |keys: [&str; 4]| keys.iter().find_map(|key| arguments[key].as_str()).map(branch);
    let target = named(["base", "target_branch", "targetBranch", "targetRefName"]);
    Some(Handover {
        target,
        source: named(["head", "source_branch", "sourceBranch", "sourceRefName"]),
        ..Handover::default()
    })
}
