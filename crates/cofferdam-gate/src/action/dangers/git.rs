//! Reads a git command, for the denials that concern git.

use std::path::Path;

use cofferdam_shell::{Args, Call, Word, listed};

use crate::action::concern::Target;
use crate::action::pattern::any_of;
use crate::action::scene::Scene;
use crate::error::Result;

const GLOBAL_OPTIONS: &str = "-C -c --git-dir --work-tree --namespace";
const OPTIONS: &str = "-m --message -b -B -c -C -s --source -o --push-option --repo -e --exclude --orphan -t";
/// Shared, whatever the remote's HEAD says.
const TRUNKS: &str = "main master trunk";

pub(super) struct Git {
    pub command: String,
    pub args: Args,
    pub folder: Word,
    /// What `-c` sets, each as `key=value`.
    settings: Vec<Word>,
}

impl Git {
    pub fn of(call: &Call) -> Option<Self> {
        let global = (call.program() == "git").then(|| Args::leading(call.arguments(), GLOBAL_OPTIONS))?;
        let folder = global.values("-C --work-tree").fold(call.folder.clone(), |folder, next| next.resolve(&folder));
        let (command, rest) = global.operands.split_first()?;
        let options = if listed("checkout switch", &command.text) { "-b -B -c -C --orphan" } else { OPTIONS };
        let settings = global.values("-c").cloned().collect();
        Some(Self { command: command.text.clone(), args: Args::parse(rest, options), folder, settings })
    }

    /// Where on this machine it runs, if that is known.
    pub fn place(&self, scene: &Scene<'_>) -> Option<&Path> {
        (scene.is_local() && self.folder.is_known()).then(|| Path::new(&self.folder.text))
    }

    /// The values that `-c` gives to the keys that match `keys`.
    fn setting(&self, keys: &str) -> Vec<Word> {
        let pairs = self.settings.iter().filter_map(|setting| setting.split_once('='));
        pairs.filter(|(key, _)| any_of(keys, &key.to_lowercase())).map(|(_, value)| value).collect()
    }
}

/// A ref on the remote that a push would move.
pub(super) struct Update {
    /// `*` for all branches.
    pub branch: String,
    pub is_forced: bool,
    pub is_deleted: bool,
    /// It is the branch that the user has checked out.
    pub is_current: bool,
    pub is_default: bool,
}

impl Update {
    pub fn target(&self) -> Target {
        match self.branch.as_str() {
            "*" => Target::Phrase("all|every|mirror|everything"),
            name => Target::Branch { name: name.to_owned(), is_current: self.is_current },
        }
    }
}

pub(super) struct Push {
    /// A remote's name or a URL.
    pub remote: Word,
    pub updates: Vec<Update>,
    pub has_lease: bool,
}

impl Push {
    pub fn of(scene: &Scene<'_>) -> Result<Option<Self>> {
        let Some(git) = Git::of(scene.call).filter(|git| git.command == "push" && !scene.is_rehearsal()) else {
            return Ok(None);
        };
        let (args, configured) = (&git.args, git.setting("remote.*.push"));
        let is_mirror = args.has("--mirror") || git.setting("remote.*.mirror").iter().any(|it| it.text != "false");
        let apart = git.place(scene).map_or(Ok(None), |folder| scene.facts.branches_apart(folder))?;
        let branches = apart.as_ref().map_or_else(|| scene.facts.branches(), Ok)?;
        let head = switched_to(scene).or_else(|| branches.current.clone()).unwrap_or_else(|| "HEAD".to_owned());
        let given = if args.operands.len() > 1 { args.operands_from(1) } else { &configured[..] };
        let mut refspecs: Vec<_> = given.iter().map(|word| word.text.as_str()).collect();
        if is_mirror || args.has("--all --branches") {
            refspecs.push("*");
        } else if refspecs.is_empty() && (!args.has("--tags") || args.has("-f --force")) {
            refspecs.push(if args.has("--tags") { "refs/tags/*" } else { "HEAD" });
        }
        let update = |refspec: &str| {
            let name = refspec
                .rsplit(':')
                .next()
                .unwrap_or_default()
                .trim_start_matches('+')
                .trim_start_matches("refs/heads/");
            let branch = if listed("HEAD @", name) { &head } else { name };
            Update {
                is_forced: refspec.starts_with('+') || is_mirror || args.has("-f --force --prune"),
                is_deleted: refspec.starts_with(':') || args.has("-d --delete"),
                is_current: branches.current.as_deref() == Some(branch),
                is_default: listed(TRUNKS, branch) || branches.defaults.iter().any(|default| default == branch),
                branch: branch.to_owned(),
            }
        };
        let named = args.operands.first().or(args.value("--repo")).cloned().unwrap_or_else(|| Word::literal("origin"));
        let remote = git.setting(&format!("remote.{}.*url", named.text.to_lowercase())).pop().unwrap_or(named);
        Ok(Some(Self {
            remote,
            updates: refspecs.into_iter().map(update).collect(),
            has_lease: args.has("--force-with-lease"),
        }))
    }
}

/// The branch that an earlier part of the command checks out.
fn switched_to(scene: &Scene<'_>) -> Option<String> {
    let switches = scene.earlier().filter_map(Git::of).filter(|git| listed("checkout switch", &git.command));
    let mut branches =
        switches.filter_map(|Git { args, .. }| match (args.value("-b -B -c -C --orphan"), &args.operands[..]) {
            (Some(new), _) => Some(new.text.clone()),
            (None, [name]) if args.before_separator.is_none() && name.text != "." => Some(name.text.clone()),
            _ => None,
        });
    branches.next().filter(|name| name != "-")
}
