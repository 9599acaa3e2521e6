//! The mirror's `pre-receive` hook. Git has checked the pushed objects and holds them in quarantine; this judges them
//! as a handover, and passes them on to the remote.

use std::env;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

use cofferdam_core::{Action, ChangeSet, Decision, Finding, GitChanges, RefMove, RepoPath, Verdict};
use cofferdam_gate::{Globs, Judgement, Occasion};
use cofferdam_ledger::Context;
use cofferdam_policy::{Enforcement, Policy};
use cofferdam_stage::Tree;
use cofferdam_stage::git::{Pushed, Repository, Revisions};
use tempfile::TempDir;

use super::mirror::{look_up, tips};
use crate::error::Doing;
use crate::handover::{DEFAULT_BRANCHES, waits_for_handover};
use crate::judge::Case;
use crate::review::Sight;
use crate::workspace::new_id;
use crate::{EngineError, Result, Workspace};

const FORCED_PUSH: &str = "forced-push";

impl Workspace {
    /// `updates` is the hook's input. The remote has the push if the verdict allows it.
    pub fn relay_push(&self, remote: &str, updates: &str) -> Result<Verdict> {
        let moves = updates.lines().map(parse_update).collect::<Result<Vec<_>>>()?;
        let context = Context { handover: true, ..self.context(None, None) };
        let verdict = self.judge_push(remote, &moves, &context)?;
        self.ledger()?.record_verdict(&verdict, &context)?;
        if verdict.allows() {
            self.pass_on(remote, &moves)?;
        }
        Ok(verdict)
    }

    fn judge_push(&self, remote: &str, moves: &[RefMove], context: &Context) -> Result<Verdict> {
        let objects = quarantine_and_mirror().doing("open the pushed objects")?;
        let pushed = Pushed::read(objects.path(), tips(Command::new("git"))?.as_bytes(), moves, &self.store)?;
        let git =
            GitChanges { refs: moves.to_vec(), commits: pushed.commits, tags: pushed.tags, ..GitChanges::default() };
        let policy = self.policy()?;
        let (tree, repository) = (Tree::open(&self.layout)?, Repository::new(&self.layout, &self.store));
        let case = Case::new(self, policy, &tree, &repository, Occasion::Handover);
        let set = ChangeSet { git, ..ChangeSet::default() };
        let mut judged = case.judge(new_id(), &set)?;
        // These are about a branch as a whole, not about the commits that this push adds to it.
        judged.findings.retain(|finding| !waits_for_handover(policy, &finding.rule));
        judged.satisfied.retain(|rule| !waits_for_handover(policy, rule));
        let branches = self.judge_branches(objects.path(), moves)?;
        judged.findings.extend(branches.findings);
        judged.satisfied.extend(branches.satisfied);
        judged.satisfied.retain(|rule| judged.findings.iter().all(|finding| finding.rule != *rule));
        let names: Vec<&str> = moves.iter().map(|moved| moved.name.as_str()).collect();
        let summary = cofferdam_gate::redact(&format!("{remote} {}", names.join(" "))).into_owned();
        let findings = judged.findings.into_iter().chain(objections(&pushed.forced, policy)?).collect();
        let mut verdict = Verdict::new(judged.id, Action::new("push", summary), findings);
        verdict.satisfied = judged.satisfied;
        let sight = Sight { action: None, changes: Some(&set) };
        self.refer_action(&mut verdict, &(remote, &set.git.refs), sight, context)?;
        Ok(verdict)
    }

    /// Judges each pushed branch against the remote's default branch, if it has one yet.
    fn judge_branches(&self, objects: &Path, moves: &[RefMove]) -> Result<Judgement> {
        let tip =
            |name: &&str| look_up(Command::new("git").args(["rev-parse", "--verify", "--quiet", name])).transpose();
        let Some(target) = DEFAULT_BRANCHES.iter().find_map(tip).transpose()? else { return Ok(Judgement::default()) };
        let branches = moves.iter().filter(|moved| moved.name.starts_with("refs/heads/"));
        let mut judgement = Judgement::default();
        for source in branches.filter_map(|moved| moved.after.as_deref()) {
            let revisions = Revisions::of_objects(objects, &self.layout, &self.store)?;
            judgement.include(self.judge_branch(&revisions, target.trim(), source)?);
        }
        Ok(judgement)
    }

    /// Each lease makes the remote refuse unless the move is exactly the one that was judged.
    fn pass_on(&self, remote: &str, moves: &[RefMove]) -> Result<()> {
        let mut git = Command::new("git");
        git.args(["push", "--quiet", "--no-verify"]).args((moves.len() > 1).then_some("--atomic"));
        let id = |id: &Option<String>| id.clone().unwrap_or_default();
        git.args(moves.iter().map(|moved| format!("--force-with-lease={}:{}", moved.name, id(&moved.before))));
        git.arg("--").args(env::var_os("COFFERDAM_REMOTE_URL"));
        git.args(moves.iter().map(|moved| format!("{}:{}", id(&moved.after), moved.name)));
        // A remote that is a folder would take the quarantine for its own.
        git.current_dir(self.root()).env("GIT_DIR", env::current_dir().doing("find the mirror")?);
        let status = git.env_remove("GIT_QUARANTINE_PATH").stdin(Stdio::null()).status().doing("run `git push`")?;
        status.success().then_some(()).ok_or_else(|| EngineError::Refused(format!("{remote} did not take the push")))
    }
}

/// A line is `OLD NEW NAME`, with zeros for a ref that is not there.
fn parse_update(line: &str) -> Result<RefMove> {
    let id = |hex: &str| hex.contains(|digit| digit != '0').then(|| hex.to_owned());
    let is_id = |hex: &str| hex.bytes().all(|digit| digit.is_ascii_hexdigit());
    match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
        [before, after, name] if is_id(before) && is_id(after) && is_branch_or_tag(name) => {
            Ok(RefMove { git_dir: ".git".into(), name: name.to_owned(), before: id(before), after: id(after) })
        }
        _ => Err(EngineError::Refused("only branches and tags can be pushed from a sandbox".to_owned())),
    }
}

/// Git has not checked the name yet, and `:` or `*` would change the meaning of a refspec.
fn is_branch_or_tag(name: &str) -> bool {
    (name.starts_with("refs/heads/") || name.starts_with("refs/tags/")) && !name.contains([':', '*', ' '])
}

fn objections(forced: &[RefMove], policy: &Policy) -> Result<Vec<Finding>> {
    let free = Globs::new(&policy.git.force_push)?;
    let is_free =
        |moved: &&RefMove| moved.name.strip_prefix("refs/heads/").is_some_and(|it| free.matches(&RepoPath::new(it)));
    let decision = if policy.enforcement == Enforcement::Observe { Decision::Observe } else { Decision::Escalate };
    let finding = |moved: &RefMove| {
        let effect = if moved.after.is_some() { "overwrite" } else { "delete" };
        let message = format!("this push would {effect} {} on the remote", cofferdam_gate::redact(&moved.name));
        let instead = "Add commits on top, or push to a new branch. \
                       A person can approve this push, or list the branch in `force_push` under [git]";
        Finding::new(FORCED_PUSH, decision, message, instead)
    };
    Ok(forced.iter().filter(|moved| !is_free(moved)).map(finding).collect())
}

/// A folder whose `objects` lead to both. Git runs the hook in the mirror, and names the quarantine in a variable.
fn quarantine_and_mirror() -> std::io::Result<TempDir> {
    let folder = TempDir::with_prefix_in("push-", ".")?;
    let stores = env::var_os("GIT_QUARANTINE_PATH").into_iter().chain(["objects".into()]);
    let stores = stores.map(|store| Path::new(&store).canonicalize()).collect::<std::io::Result<Vec<_>>>()?;
    let lines: Vec<&[u8]> = stores.iter().map(|store| store.as_os_str().as_bytes()).collect();
    fs::create_dir_all(folder.path().join("objects/info"))?;
    fs::write(folder.path().join("objects/info/alternates"), lines.join(&b'\n'))?;
    Ok(folder)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_damaged_update_is_refused_or_moves_one_branch_or_tag() {
        let samples =
            ["0000 1a2b refs/heads/work\nPACK", "1a2b 0000 refs/tags/v1\n", "1a2b 3c4d refs/notes/x:refs/*\n"];
        cofferdam_fuzz::bytes(20_000, &samples, |stream| {
            let mut rest = stream;
            let line = super::super::read_line(&mut rest).unwrap();
            assert_eq!(rest, stream.splitn(2, |&byte| byte == b'\n').nth(1).unwrap_or_default());
            let Ok(moved) = super::parse_update(&line) else { return };
            let refspec = format!("{}:{}", moved.after.unwrap_or_default(), moved.name);
            let [source, target] = refspec.split(':').collect::<Vec<_>>()[..] else { panic!("{refspec}") };
            assert!(source.chars().all(|digit| digit.is_ascii_hexdigit()) && !target.contains('*'));
            assert!(matches!(target.split('/').collect::<Vec<_>>()[..], ["refs", "heads" | "tags", _, ..]));
        });
    }
}
