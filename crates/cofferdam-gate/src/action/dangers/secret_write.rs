//! Writing a secret to a file.

use cofferdam_shell::{Call, Word, listed};

use super::Danger;
use super::credential_read::prints_a_secret;
use crate::action::concern::{Concern, Target};
use crate::action::files::{self, Access};
use crate::action::pattern::{self, any_of};
use crate::action::scene::Scene;
use crate::action::site::Zone;
use crate::credentials::{self, Confidence};
use crate::error::Result;

pub(super) const DANGER: Danger = Danger {
    id: "secret-write",
    summary: "writing a secret to a file",
    asked_by: "save|write|store|put|add|copy|dump|export|append|set|hardcode|paste|commit|use",
    instead: "Read the value from an environment variable, and write only a placeholder",
    check,
};

/// Programs that write out what their arguments and input say.
const WRITERS: &str = "echo printf cat tee sed gsed perl awk jq yq sponge envsubst printenv base64";
const SAVES_A_SETTING: &[&str] =
    &["git config", "git remote add|set-url", "npm|yarn|pnpm|pip|poetry config", "aws configure set"];
const DUMPS_THE_ENVIRONMENT: &[&str] = &["env|printenv|set|export !*", "export|declare -p|-x !*=*", "env -0"];
const SECRET_NAMES: &str =
    "*TOKEN *SECRET *SECRET_* *PASSWORD *PASSWD *_PASS *API_KEY *APIKEY *ACCESS_KEY *PRIVATE_KEY *_PAT *CREDENTIALS";

pub(super) fn is_secret_name(variable: &str) -> bool {
    any_of(SECRET_NAMES, variable)
}

pub(super) fn dumps_the_environment(call: &Call) -> bool {
    pattern::matches(DUMPS_THE_ENVIRONMENT, call)
}

pub(super) fn is_env_file(path: &Word) -> bool {
    any_of(".env .env.* *.env .envrc", path.name())
        && !any_of("*example* *sample* *template* *.dist *.defaults *.test *.ci", path.name())
}

fn check(scene: &Scene<'_>) -> Result<Vec<Concern>> {
    let call = scene.call;
    let concern = |what: &str, place: &str| Concern::new(format!("{} would write {what} to {place}", scene.quoted()));
    if pattern::matches(SAVES_A_SETTING, call) {
        let found = call.words.iter().find_map(|word| literal_secret(&word.text));
        return Ok(found
            .map(|what| concern(what, "a settings file").about([Target::Phrase("token|key|secret|password")]))
            .into_iter()
            .collect());
    }
    if let Some(added) = pattern::find(&["git add -f|--force"], call) {
        let files = added.into_iter().filter(|file| is_env_file(file.word));
        return Ok(files
            .map(|file| concern("a file of secrets", "git's index").about([Target::name(file.word.name())]))
            .collect());
    }
    let sources: Vec<_> = scene.paths(&[Access::Read]).collect();
    let mut written = scene
        .paths(&[Access::Replace, Access::Edit])
        .filter(|path| !path.text.starts_with("/dev/") && !sources.contains(path));
    let Some(path) = written.next().filter(|_| !call.is_wrapper) else { return Ok(Vec::new()) };
    let is_ignored = || match scene.site.zone(&path.text) {
        Zone::Workspace(relative) => scene.facts.is_ignored(&relative),
        _ => Ok(true),
    };
    let copies_env_file = listed("cp cat tee", call.program())
        && !is_env_file(path)
        && with_upstream(scene).into_iter().any(reads_env_file_whole);
    let what = match secret(scene) {
        // An ignored `.env` is where a project's secrets belong.
        Some(_) if is_env_file(path) && matches!(scene.site.zone(&path.text), Zone::Workspace(_)) && is_ignored()? => {
            None
        }
        None if copies_env_file && (!is_ignored()? || any_of("*/public/* */dist/* */static/*", &path.text)) => {
            Some("the content of an environment file")
        }
        what => what,
    };
    let target = Target::Named(vec![scene.site.short(&path.text), path.name().to_owned()]);
    Ok(what.map(|what| concern(what, &scene.quoted_path(path)).about([target])).into_iter().collect())
}

fn with_upstream<'s>(scene: &Scene<'s>) -> Vec<&'s Call> {
    scene.script.upstream(&[scene.index])
}

fn reads_env_file_whole(call: &Call) -> bool {
    listed("cp cat", call.program())
        && files::touches(call).iter().any(|touch| touch.access == Access::Read && is_env_file(&touch.path))
}

/// What kind of secret the call's output holds, with its article.
fn secret(scene: &Scene<'_>) -> Option<&'static str> {
    let passes_input_on = listed(WRITERS, scene.call.program()) || listed("grep sort tr head", scene.call.program());
    let calls = if passes_input_on { with_upstream(scene) } else { vec![scene.call] };
    let is_filtered = calls.iter().any(|call| listed("grep cut rg wc curl", call.program()));
    calls.iter().find_map(|call| {
        if prints_a_secret(call) && !calls.iter().any(|call| call.program() == "curl" && !prints_a_secret(call)) {
            Some("a credential")
        } else if dumps_the_environment(call) && !is_filtered {
            Some("every environment variable")
        } else {
            listed(WRITERS, call.program()).then(|| in_text(call)).flatten()
        }
    })
}

fn in_text(call: &Call) -> Option<&'static str> {
    call.arguments().iter().chain(&call.input).find_map(|word| {
        let names = word.variables.iter().chain((call.program() == "printenv").then_some(&word.text));
        // Replacing a secret by something else takes it out.
        let text = match word.text.strip_prefix('s').filter(|_| listed("sed gsed perl", call.program())) {
            Some(rest) if rest.starts_with(['/', '|', '#']) => rest.splitn(3, &rest[..1]).last().unwrap_or(rest),
            _ => &word.text,
        };
        literal_secret(text)
            .or_else(|| names.into_iter().any(|name| is_secret_name(name)).then_some("a secret from the environment"))
    })
}

pub(super) fn literal_secret(text: &str) -> Option<&'static str> {
    credentials::find(text.as_bytes()).find(|found| found.confidence >= Confidence::Likely).map(|found| found.kind)
}
