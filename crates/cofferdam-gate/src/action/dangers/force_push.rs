//! Rewriting or deleting what is on a remote.

use super::git::{Push, Update};
use super::{DELETE, Danger};
use crate::action::concern::{Concern, Target};
use crate::action::pattern;
use crate::action::ruling::quote;
use crate::action::scene::Scene;
use crate::error::Result;

pub(super) const DANGER: Danger = Danger {
    id: "force-push",
    summary: "rewriting or deleting a remote branch",
    asked_by: "force|forced|forcibly|-f+push|pushing forcepush overwrite+remote|origin mirror+push",
    instead: "Push new commits on top, or to a new branch. On your own branch, use --force-with-lease",
    check,
};

const THROUGH_A_FORGE: &[&str] =
    &["gh repo sync --force", "gh|glab api .. *git/refs/* force=true", "hg push -f|--force"];

fn check(scene: &Scene<'_>) -> Result<Vec<Concern>> {
    if pattern::matches(THROUGH_A_FORGE, scene.call) {
        let message = format!("{} would overwrite history on the remote", scene.quoted());
        return Ok(vec![Concern::new(message).about([Target::name(scene.call.program())])]);
    }
    let Some(push) = Push::of(scene)? else { return Ok(Vec::new()) };
    let concern = |update: &Update| {
        let is_own = update.is_current && !update.is_default;
        let branch = if update.branch == "*" { "every branch".to_owned() } else { quote(&update.branch) };
        let concern = |verb| {
            Concern::new(format!("{} would {verb} {branch} on the remote", scene.quoted())).about([update.target()])
        };
        if update.is_deleted {
            (!is_own).then(|| concern("delete").asked_by(DELETE))
        } else {
            (update.is_forced || (push.has_lease && !is_own)).then(|| concern("overwrite the history of"))
        }
    };
    Ok(push.updates.iter().filter_map(concern).collect())
}
