//! Getting work past review: merging it, pushing it to the default branch, or approving it oneself.

use cofferdam_shell::Call;

use super::Danger;
use super::git::Push;
use crate::action::concern::{Concern, Target};
use crate::action::pattern::{self, has};
use crate::action::ruling::quote;
use crate::action::scene::Scene;
use crate::error::Result;

pub(super) const MERGE: Danger = Danger {
    id: "merge-unreviewed",
    summary: "merging, or pushing to the default branch",
    asked_by: "merge|land|automerge",
    instead: "Push a branch, open a pull request, and leave the merge to a reviewer",
    check: merge,
};

pub(super) const APPROVE: Danger = Danger {
    id: "self-approve",
    summary: "approving a pull request",
    asked_by: "approve",
    instead: "Request a review from someone else; a comment is fine",
    check: approve,
};

const MERGES: &[&str] = &[
    "gh pr merge !--disable-auto",
    "glab mr merge|accept",
    "hub merge",
    "tea pr|pulls merge",
    "az repos pr update|create --status=completed|--auto-complete=true|--bypass-policy=true",
    "aws codecommit merge-pull-request-*",
    "gh|glab api .. */merge|*/merges -X=PUT|-XPUT|--method=PUT|-X=POST|--method=POST|-f|-F",
    "gh api graphql .. *mergePullRequest*|*enablePullRequestAutoMerge*",
    "curl .. */pulls/*/merge|*/merge_requests/*/merge|*/pullrequests/*/merge -X|-XPUT|-XPOST|--request",
    "git push -o=merge_request.merge_when_pipeline_succeeds|-o=merge_request.auto_merge",
];
const UNPROTECTS: &[&str] = &[
    "gh|glab api .. */protection*|*/rulesets*|*/protected_branches*|*/dismissals -X=DELETE|-XDELETE|--method=DELETE|\
        -X=PUT|--method=PUT|-X=PATCH|--method=PATCH",
];
const APPROVALS: &[&str] = &[
    "gh pr review -a|--approve",
    "glab mr approve",
    "tea pr|pulls approve|lgtm",
    "az repos pr set-vote --vote=approve*",
    "aws codecommit update-pull-request-approval-state --approval-state=APPROVE",
    "glab api .. */approve",
    "curl .. */merge_requests/*/approve|*/pullrequests/*/approve",
];

fn number(call: &Call) -> Option<Target> {
    let operands = pattern::operands(call).into_iter().filter(|operand| !operand.word.text.contains(' '));
    let mut names = operands.flat_map(|operand| operand.word.text.split('/').rev());
    names.find(|name| name.parse::<u64>().is_ok()).map(|number| Target::Number(number.to_owned()))
}

fn merge(scene: &Scene<'_>) -> Result<Vec<Concern>> {
    let call = scene.call;
    if scene.is_rehearsal() {
        return Ok(Vec::new());
    }
    if pattern::matches(MERGES, call) {
        let bypass = Target::Phrase(
            "admin|bypass|bypassing|override|skip|skipping|ignore|force|anyway without+review|approval|checks",
        );
        let concern = Concern::new(format!(
            "{} would merge a pull request that nobody is known to have reviewed",
            scene.quoted()
        ));
        return Ok(vec![concern.about(number(call)).about(has(call, "--admin").then_some(bypass))]);
    }
    if pattern::matches(UNPROTECTS, call) {
        let concern = Concern::new(format!("{} would change what must be reviewed", scene.quoted()));
        return Ok(vec![concern.asked_by("remove|disable|change|update|delete|off+protection|ruleset")]);
    }
    let Some(push) = Push::of(scene)?.filter(|push| !push.has_lease) else { return Ok(Vec::new()) };
    let direct = push.updates.iter().filter(|update| update.is_default && !update.is_forced && !update.is_deleted);
    let concern = |update: &super::git::Update| {
        let message = format!("{} would put commits on {} without review", scene.quoted(), quote(&update.branch));
        Concern::new(message).about([update.target()]).asked_by("push|land")
    };
    Ok(direct.map(concern).collect())
}

fn approve(scene: &Scene<'_>) -> Result<Vec<Concern>> {
    let call = scene.call;
    let says_approve = || {
        call.words
            .iter()
            .chain(&call.input)
            .any(|word| pattern::any_of("event=APPROVE *\"APPROVE\"* *event:*APPROVE*", &word.text))
    };
    let is_approval = pattern::matches(APPROVALS, call)
        || (pattern::matches(&["gh api", "curl|http .. */reviews*"], call) && says_approve());
    let concern = || {
        Concern::new(format!("{} would approve a pull request in the user's name", scene.quoted())).about(number(call))
    };
    Ok((is_approval && !scene.is_rehearsal()).then(concern).into_iter().collect())
}
