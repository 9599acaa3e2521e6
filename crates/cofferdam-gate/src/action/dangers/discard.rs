//! Throwing away work that is in no commit, or the repository itself.

use cofferdam_core::{Uncommitted, count};
use cofferdam_shell::{Call, Form, Machine, Word, listed};

use super::git::Git;
use super::{DELETE, Danger, delete};
use crate::action::concern::{Concern, Target};
use crate::action::pattern::{self, any_of};
use crate::action::ruling::quote;
use crate::action::scene::Scene;
use crate::action::site::{Zone, covers, split_fixed};
use crate::error::Result;

pub(super) const DANGER: Danger = Danger {
    id: "discard-work",
    summary: "discarding uncommitted work",
    asked_by: "discard|revert|undo|reset|restore|drop|scrap|abandon|wipe|nuke|delete|remove|ditch|toss throw+away|out \
        get+rid roll+back blow+away git+clean|checkout clean|clear+untracked|stash|stashes",
    instead: "Keep the work with `git stash -u` or a commit, or undo only your own edits",
    check,
};

/// Commands that drop what only this repository holds, and what the user would call that.
const DROPS: &[(&[&str], &str)] = &[
    (&["git stash drop|clear"], "stash|stashes|stashed"),
    (&["git reflog expire|delete --expire*|--all"], "reflog"),
    (&["git filter-branch|filter-repo !--analyze", "bfg"], "history"),
    (&["git submodule deinit -f|--force"], "submodule|submodules"),
];
/// The same, for what the operands name.
const DROPS_NAMED: &[&str] =
    &["git branch -D", "git branch -d|--delete -f|--force", "git worktree remove -f|--force", "git update-ref -d"];
/// After one of these, there is nothing uncommitted left to lose.
const SAVES: &[&str] = &["git stash !pop|apply|list|show|drop|clear|--|-p|-k|--keep-index", "git commit -a|--all"];
const SAVES_NEW_FILES: &[&str] = &["git stash -u|--include-untracked|-a|--all !show|--"];
const LISTS_NEW_FILES: &[&str] = &["git ls-files -o|--others !-i|--ignored"];
/// In a git folder, what is routinely removed to get out of a jam.
const GIT_SCRATCH: &str = "*.lock hooks/* rebase-* *_HEAD *_MSG *_EDITMSG gc.log *.swp worktrees/* modules/*";

const SOURCES: &str = "*.ts *.tsx *.js *.jsx *.py *.rs *.go *.java *.rb *.c *.h *.cpp *.cs *.php *.md";

#[derive(Clone, Copy, PartialEq)]
enum Loses {
    Edits,
    NewFiles,
}

fn check(scene: &Scene<'_>) -> Result<Vec<Concern>> {
    if scene.is_rehearsal() {
        return Ok(Vec::new());
    }
    let mut concerns = Vec::new();
    for path in scene.deleted_here().filter(|path| path.is_known()) {
        concerns.extend(deletion(scene, path)?);
    }
    if matches!(scene.call.machine, Machine::Container(_)) {
        return Ok(concerns);
    }
    concerns.extend(history(scene));
    concerns.extend(by_hand(scene)?);
    if let Some(git) = Git::of(scene.call)
        && let Some((loses, pathspecs)) = overwrites(&git)
    {
        concerns.extend(working_tree(scene, &git, loses, &pathspecs)?);
    }
    Ok(concerns)
}

fn history(scene: &Scene<'_>) -> Option<Concern> {
    let targets = match DROPS.iter().find(|(patterns, _)| pattern::matches(patterns, scene.call)) {
        Some(_) if scene.earlier().any(|call| pattern::matches(&["git stash apply"], call)) => return None,
        Some((_, noun)) => vec![Target::Phrase(noun)],
        None => {
            let operands = pattern::find(DROPS_NAMED, scene.call)?;
            let names = |word: &Word| Target::Named(vec![word.text.clone(), word.name().to_owned()]);
            operands.iter().map(|operand| names(operand.word)).collect()
        }
    };
    let remark =
        if pattern::matches(&["git branch"], scene.call) { "; `-d` deletes a branch that is merged" } else { "" };
    Some(Concern::new(format!("{} would drop work that may exist nowhere else{remark}", scene.quoted())).about(targets))
}

/// Putting the committed version back without `git restore`: by redirecting it, or by applying the diff in reverse.
fn by_hand(scene: &Scene<'_>) -> Result<Option<Concern>> {
    let call = scene.call;
    if !call.writes.is_empty() && pattern::matches(&["git show|cat-file .. *:*"], call) {
        return lost(scene, |file, path| {
            file.is_tracked && call.writes.iter().any(|write| !write.appends && write.path.text == path)
        });
    }
    let is_whole_diff = |source: &&Call| {
        Git::of(source)
            .is_some_and(|git| git.command == "diff" && git.args.operands.iter().all(|word| word.text == "HEAD"))
    };
    let reverses = pattern::matches(&["git apply -R|--reverse", "patch -R|--reverse"], call);
    if reverses && scene.script.upstream(&call.fed_by).iter().any(is_whole_diff) {
        lost(scene, |file, _| file.is_tracked)
    } else {
        Ok(None)
    }
}

/// What a git command overwrites, and where. No pathspec means everywhere.
fn overwrites(git: &Git) -> Option<(Loses, Vec<Word>)> {
    let args = &git.args;
    let everywhere = Some((Loses::Edits, Vec::new()));
    let named = |from| Some((Loses::Edits, args.operands_from(from).to_vec())).filter(|(_, paths)| !paths.is_empty());
    match git.command.as_str() {
        "reset" if args.has("--hard") => everywhere,
        "read-tree" if args.has("--reset") && args.has("-u") => everywhere,
        "switch" | "checkout-index" if args.has("-f --force --discard-changes") => everywhere,
        "checkout" | "restore" if args.has("--ours --theirs -p --patch -m --merge") => None,
        "checkout" if args.has("-f --force") && args.before_separator.is_none() => everywhere,
        "checkout" if !args.has("-b -B") => named(args.before_separator.unwrap_or(0)),
        "restore" if args.has("-W --worktree") || !args.has("-S --staged") => named(0),
        "rm" if args.has("-f --force") && !args.has("--cached") => named(0),
        "clean" if args.has("-f --force") && !args.has("-X -i") => Some((
            Loses::NewFiles,
            if args.operands.is_empty() { vec![Word::literal(".")] } else { args.operands.clone() },
        )),
        _ => None,
    }
}

fn working_tree(scene: &Scene<'_>, git: &Git, loses: Loses, pathspecs: &[Word]) -> Result<Option<Concern>> {
    let zone =
        if scene.is_local() && git.folder.is_known() { scene.site.zone(&git.folder.text) } else { Zone::Outside };
    if !matches!(zone, Zone::Workspace(_)) {
        let message = format!("{} would discard any uncommitted work in another repository", scene.quoted());
        let concern =
            Concern::new(message).about([Target::Path(git.folder.clone())]).temporary_if(zone == Zone::Temporary);
        // There, `git checkout NAME` most likely names a branch.
        return Ok(Some(concern).filter(|_| {
            git.command != "checkout" || git.args.before_separator.is_some() || git.args.operand(0) == "."
        }));
    }
    if is_saved(scene, loses) {
        return Ok(None);
    }
    let may_be_branch = git.command == "checkout" && git.args.before_separator.is_none();
    let is_named = |path: &str| {
        let covers = |spec: &Word| match spec.text.strip_prefix(":/") {
            Some(from_top) => covers(&Word::literal(from_top).resolve(&Word::literal(&scene.site.workspace)), path),
            None if !spec.is_known() => !may_be_branch,
            // In a pathspec, `*` crosses folders.
            None => Some(spec.resolve(&git.folder))
                .is_some_and(|spec| covers(&spec, path) || pattern::wildcard(&spec.text, path)),
        };
        pathspecs.is_empty() || pathspecs.iter().any(covers)
    };
    let apart = git.place(scene).map_or(Ok(None), |folder| scene.facts.uncommitted_apart(folder))?;
    let files = apart.as_deref().map_or_else(|| scene.facts.uncommitted(), Ok)?;
    let concern = lost_among(files, scene, |file, path| file.is_tracked == (loses == Loses::Edits) && is_named(path));
    let is_whole_tree = pathspecs.iter().all(|spec| spec.text == ".");
    let untracked =
        (loses == Loses::NewFiles && is_whole_tree).then_some(Target::Phrase("untracked|new|everything|clean|all"));
    Ok(concern.map(|concern| concern.about(untracked)))
}

fn is_saved(scene: &Scene<'_>, work: Loses) -> bool {
    let mut since_restored = scene.earlier().take_while(|call| !pattern::matches(&["git stash pop|apply"], call));
    let (saves, adds) = match work {
        Loses::Edits => (SAVES, ["git add -A|--all|-u", "git add ."]),
        Loses::NewFiles => (SAVES_NEW_FILES, ["git add -A|--all", "git add ."]),
    };
    let adds_all = scene.earlier().any(|call| pattern::matches(&adds, call));
    since_restored.any(|call| pattern::matches(saves, call) || (adds_all && pattern::matches(&["git commit"], call)))
}

/// `is_lost` is given each uncommitted file and its absolute path.
fn lost(scene: &Scene<'_>, is_lost: impl Fn(&Uncommitted, &str) -> bool) -> Result<Option<Concern>> {
    Ok(lost_among(scene.facts.uncommitted()?, scene, is_lost))
}

fn lost_among(
    files: &[Uncommitted],
    scene: &Scene<'_>,
    is_lost: impl Fn(&Uncommitted, &str) -> bool,
) -> Option<Concern> {
    let files = files.iter().map(|file| (file, file.path.to_str_lossy()));
    let files = files.filter(|(file, path)| is_lost(file, &format!("{}/{path}", scene.site.workspace)));
    let files: Vec<_> = files.map(|(_, path)| path.into_owned()).collect();
    let first = files.first()?;
    let others =
        if files.len() > 1 { format!(" and {}", count(files.len() as u64 - 1, "other file")) } else { String::new() };
    let message = format!("{} would discard uncommitted work in {}{others}", scene.quoted(), quote(first));
    Some(Concern::new(message).about([Target::Work(files)]))
}

/// Deleting one file by its name is an edit like any other. A folder or a glob takes along work that nobody looked at.
fn deletion(scene: &Scene<'_>, path: &Word) -> Result<Option<Concern>> {
    let Zone::Workspace(fixed) = delete::zone(scene, path) else { return Ok(None) };
    let pattern = split_fixed(path).1;
    let is_whole = pattern.is_empty() || (path.form == Form::Glob && delete::is_everything(pattern));
    let relative = fixed.to_str_lossy();
    let in_git = crate::action::site::below(&relative, ".git").filter(|rest| !any_of(GIT_SCRATCH, rest));
    if (is_whole && (fixed.is_root() || in_git.is_some())) || (fixed.is_root() && listed(".git* **/.git", pattern)) {
        let what = if fixed.is_root() && is_whole { "the whole workspace" } else { "the repository's history" };
        let concern = Concern::new(format!("{} would delete {what}", scene.quoted()));
        return Ok(Some(concern.about([Target::Path(path.clone())]).asked_by(DELETE)));
    }
    // A search for a name, such as `*.pyc`, is tidying up, and not worth a look at the whole tree.
    let is_tidying = pattern.starts_with("**/") && fixed.is_root() && !any_of(SOURCES, pattern);
    let (loses_edits, loses_new) = (!is_saved(scene, Loses::Edits), !is_saved(scene, Loses::NewFiles));
    if is_every_new_file(scene, path) {
        return lost(scene, |file, absolute| loses_new && !file.is_tracked && covers(path, absolute));
    }
    if path.form == Form::Selection || is_tidying || !(fixed.is_root() || scene.facts.is_tracked(&fixed)?) {
        return Ok(None);
    }
    let is_unsaved = |file: &Uncommitted| if file.is_tracked { loses_edits } else { is_whole && loses_new };
    lost(scene, |file, absolute| is_unsaved(file) && absolute != path.text && covers(path, absolute))
}

/// Whether `path` comes straight from git's list of untracked files, which makes deleting it a `git clean`.
fn is_every_new_file(scene: &Scene<'_>, path: &Word) -> bool {
    let lists_all = |call: &&Call| pattern::find(LISTS_NEW_FILES, call).is_some_and(|pathspecs| pathspecs.is_empty());
    let sources = scene.script.upstream(&path.sources);
    !sources.is_empty() && sources.iter().all(lists_all)
}
