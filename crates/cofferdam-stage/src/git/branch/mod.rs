//! Lands a stage on a branch, and leaves the checkout alone.
//!
//! The stage is rewritten into one that would have moved only that branch, which then lands like any other.

mod builder;
mod remainder;

use std::collections::BTreeMap;
use std::env;

use cofferdam_core::{Entry, RepoPath};
use gix::ObjectId;

use self::builder::Builder;
use super::checkouts::Checkouts;
use super::history::{Ancestry, NewCommits};
use super::land::draft::{Draft, Side};
use super::land::place::Role;
use super::land::refs::Move;
use super::land::{self, Item};
use super::past::{Past, with_linked_worktrees};
use super::refs::{HEAD, PACKED, Value, is_full_name, parse_packed, resolve_head};
use super::settings::{Settings, read_file};
use super::{GitError, GitPlan, is_internal};
use crate::{Base, GitDirs, Result, Staged, Tree};

const ELSEWHERE: &str = "belongs to another repository or worktree, so it cannot go on this branch";

pub(super) fn plan(
    branch: &str,
    message: &str,
    staged: &[Staged],
    tree: &Tree,
    git: &GitDirs,
    checkouts: &Checkouts,
) -> Result<GitPlan> {
    let (layout, name) = (checkouts.layout, free_branch(branch, git)?);
    let (own, common) = (layout.relative(&git.own), layout.relative(&git.common));
    let mut draft = Draft::new(layout, checkouts.store, tree, staged);
    let internal: Vec<_> = staged.iter().filter(|staged| is_internal(&staged.path, layout)).cloned().collect();
    let (items, foreign): (Vec<_>, Vec<_>) =
        land::items(&draft, &internal)?.into_iter().partition(|item| [&own, &common].contains(&&item.place.own));
    let is_moved = |item: &&Item| item.role == Role::Ref && item.staged.base != Base::Known(item.staged.after.clone());
    foreign.iter().filter(is_moved).for_each(|item| draft.conflict(&item.staged.path, ELSEWHERE));

    let past =
        Past::new(git.common.clone(), land::objects::land(&mut draft, &common, &items)?, checkouts.inherited_by_root());
    let mut moves = land::refs::wanted(&mut draft, &common, &items)?;
    if own != common {
        moves.extend(land::refs::wanted(&mut draft, &own, &items)?);
    }
    let settings = Settings::load(Some(git))?;
    let work = Work { signature: signature(&settings)?, name, own, common, moves, past };

    let (start, tip) = work.start_and_tip(&draft)?;
    let objects = &work.past.objects;
    let tree_of = |commit: Option<ObjectId>| commit.map(|id| objects.commit(id).map(|it| it.tree)).transpose();
    let committed = objects.differences(tree_of(start)?, tree_of(tip)?)?;
    let (changes, conflicts) = remainder::of(&draft, staged, committed, objects, (git, &settings))?;
    draft.conflicts.extend(conflicts);
    let mut builder = work.with_own_commits(&mut draft, tip)?;
    builder.commit(&changes, work.signature.as_bytes(), format!("{}\n", message.trim_end()).as_bytes())?;
    for path in &builder.clashes {
        draft.conflict(path, format!("does not merge with what `{branch}` has, or builds on an uncommitted edit"));
    }
    let rewritten = work.rewrite(&mut draft, &items, &builder, tip)?;
    if !draft.conflicts.is_empty() {
        return Ok(GitPlan { conflicts: draft.conflicts, ..Default::default() });
    }
    land::plan(&rewritten, tree, checkouts)
}

struct Work {
    name: RepoPath,
    own: RepoPath,
    common: RepoPath,
    signature: String,
    moves: Vec<Move>,
    past: Past,
}

impl Work {
    fn move_of(&self, name: Option<&RepoPath>) -> Option<&Move> {
        self.moves.iter().find(|step| step.folder == self.common && Some(&step.name) == name)
    }

    fn head(&self, draft: &Draft, side: Side) -> Result<Option<Value>> {
        Ok(draft.read(side, &self.own.join(HEAD))?.and_then(|text| Value::parse(&text)))
    }

    /// The commits at which the stage's HEAD started and stands.
    fn start_and_tip(&self, draft: &Draft) -> Result<(Option<ObjectId>, Option<ObjectId>)> {
        let resolve = |side| resolve_head(&self.own, &self.common, |path| draft.read(side, path));
        let head = self.head(draft, Side::Staged)?;
        let has_moved = self.moves.iter().any(|step| step.path() == self.own.join(HEAD))
            || self.move_of(head.as_ref().and_then(Value::target)).is_some();
        if !has_moved {
            return resolve(Side::Host).map(|id| (id, id));
        }
        let first_left = land::logs::added(draft, &self.own.join("logs/HEAD"))?.first().map(|&(old, _)| old);
        Ok((first_left.filter(|old| !old.is_null()).or(resolve(Side::Base)?), resolve(Side::Staged)?))
    }

    fn on_host(&self, draft: &Draft) -> Result<Option<ObjectId>> {
        Ok(match draft.read(Side::Host, &self.common.join(&self.name))? {
            Some(text) => {
                Some(Value::parse(&text).and_then(|it| it.id()).ok_or(GitError::BranchName(self.name.to_string()))?)
            }
            None => parse_packed(draft.read(Side::Host, &self.common.join(PACKED))?.as_deref()).remove(&self.name),
        })
    }

    /// The branch with the stage's own commits on it: as they are if they build on it, else made again.
    fn with_own_commits(&self, draft: &mut Draft, tip: Option<ObjectId>) -> Result<Builder<'_>> {
        let objects = &self.past.objects;
        let existing = match self.move_of(Some(&self.name)) {
            Some(step) if step.base.as_ref() == Some(&step.before) => step.after.as_ref().and_then(Value::id),
            Some(step) => {
                draft.conflict(&step.path(), "was also moved outside the sandbox meanwhile; name another branch");
                None
            }
            None => self.on_host(draft)?,
        };
        let (Some(existing), Some(tip)) = (existing, tip) else {
            return Ok(Builder::new(objects, &self.signature, existing.or(tip)));
        };
        let mut on_branch = Ancestry::of([existing]);
        let mut own = NewCommits::new(draft.read(Side::Staged, &self.common.join("shallow"))?.as_deref());
        own.add(tip, objects, |commit| Ok(self.past.is_old(commit)? || on_branch.reaches(commit, objects)))?;
        if !own.found.is_empty() && Ancestry::of([tip]).reaches(&objects.commit(existing)?, objects) {
            return Ok(Builder::new(objects, &self.signature, Some(tip)));
        }
        let find = |id: Option<&ObjectId>| own.found.iter().find(|commit| Some(&commit.id) == id);
        let first_parents: Vec<_> = std::iter::successors(find(Some(&tip)), |it| find(it.parents.first())).collect();
        let mut builder = Builder::new(objects, &self.signature, Some(existing));
        first_parents.into_iter().rev().try_for_each(|commit| builder.replay(commit))?;
        Ok(builder)
    }

    /// Other branches, tags, stashes and settings stay in the stage, or they would be lost with it.
    fn rewrite(
        &self,
        draft: &mut Draft,
        items: &[Item],
        built: &Builder,
        tip: Option<ObjectId>,
    ) -> Result<Vec<Staged>> {
        let is_of_checkout = |item: &Item| match item.role {
            Role::Index | Role::State | Role::Scratch => !item.place.name.starts_with(&"lfs".into()),
            _ => item.place.own != self.common || [HEAD, "logs/HEAD"].map(RepoPath::from).contains(&item.place.name),
        };
        let kept = items.iter().filter(|item| !is_of_checkout(item));
        let mut stage: BTreeMap<_, _> = kept.map(|item| (item.staged.path.clone(), item.staged.clone())).collect();
        let mut put = |path: RepoPath, base: Option<Entry>, after: Option<Entry>| {
            stage.insert(path.clone(), Staged { path, base: Base::Known(base), after, ignored: false });
        };
        let (objects, store) = (&self.past.objects, draft.store);
        let file = |id: Option<ObjectId>| id.map(|id| store.put_file(&Value::Id(id).to_file(), 0o644)).transpose();

        let mut heads = vec![self.head(draft, Side::Host)?, self.head(draft, Side::Base)?];
        heads.dedup();
        for step in heads.iter().filter_map(|head| self.move_of(head.as_ref()?.target())) {
            let after = step.after.as_ref().and_then(Value::id).map(|id| objects.commit(id)).transpose()?;
            if let Some(after) = after.filter(|after| !Ancestry::of(tip).reaches(after, objects))
                && !self.past.is_old(&after)?
            {
                draft.conflict(&step.path(), "is checked out, and has staged commits that the branch would not get");
            }
            put(step.path(), None, None);
            put(self.common.join("logs").join(&step.name), None, None);
        }
        for (id, object) in built.used.iter().filter_map(|&id| Some((id, objects.staged.borrow().loose_file(id)?))) {
            let hex = id.to_string();
            put(self.common.join(format!("objects/{}/{}", &hex[..2], &hex[2..])), None, Some(object));
        }
        let before = self.on_host(draft)?;
        put(self.common.join(&self.name), file(before)?, file(built.tip)?);
        if let Some(after) = built.tip.filter(|&after| Some(after) != before) {
            let line =
                format!("{} {after} {}\tcofferdam: apply\n", before.unwrap_or(objects.hash.null()), self.signature);
            put(self.common.join("logs").join(&self.name), None, Some(store.put_file(line.as_bytes(), 0o644)?));
        }
        Ok(stage.into_values().collect())
    }
}

/// The full name of a branch that no worktree has checked out.
fn free_branch(branch: &str, git: &GitDirs) -> Result<RepoPath> {
    let name = RepoPath::new(format!("refs/heads/{branch}"));
    if !is_full_name(name.as_bytes()) || branch.starts_with('-') || branch == HEAD {
        return Err(GitError::BranchName(branch.to_owned()).into());
    }
    for folder in with_linked_worktrees(&git.common) {
        // A rebase detaches HEAD, and moves the branch when it ends.
        for file in [HEAD, "rebase-merge/head-name", "rebase-apply/head-name"] {
            let text = read_file(&folder.join(file))?.unwrap_or_default();
            if text.strip_prefix(b"ref:").unwrap_or(&text).trim_ascii() == name.as_bytes() {
                return Err(GitError::CheckedOut(branch.to_owned()).into());
            }
        }
    }
    Ok(name)
}

fn signature(settings: &Settings) -> Result<String> {
    let find = |variable: &str, key: &str| {
        let text = env::var(variable).ok().or_else(|| Some(settings.text(key)?.to_string()))?;
        Some(text.replace(['<', '>', '\n'], "")).filter(|text| !text.trim().is_empty())
    };
    let (name, address) =
        find("GIT_AUTHOR_NAME", "user.name").zip(find("GIT_AUTHOR_EMAIL", "user.email")).ok_or(GitError::NoIdentity)?;
    Ok(format!("{name} <{address}> {}", gix::date::Time::now_local_or_utc()))
}
