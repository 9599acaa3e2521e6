//! How much is at stake where a command is aimed, going by the names in it.

use cofferdam_shell::{Call, Machine, Word, listed};

use super::pattern::{self, parts};
use super::scene::Scene;
use super::site::below;

/// Ordered by which name wins when a command has several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stakes {
    /// Made to be thrown away.
    Disposable,
    /// Other people use it, but no customer.
    Shared,
    Production,
}

const PRODUCTION: &str = "prod production prd live mainnet";
const SHARED: &str = "staging stage stg qa uat preprod nonprod preview canary beta";
const DISPOSABLE: &str = "local localhost dev development test testing tests testpypi tmp temp scratch sandbox ci e2e";

/// Commands that aim the ones after them.
const SWITCHES: &[&str] = &[
    "kubectl config use-context|set-context",
    "kubectx|kubens",
    "terraform|tofu workspace select",
    "pulumi stack select",
    "gcloud config set|configurations",
    "gcloud container clusters get-credentials",
    "aws eks update-kubeconfig",
    "az account set",
    "firebase use",
    "docker context use",
    "source|.",
];

pub(super) fn of_text(text: &str) -> Option<Stakes> {
    let text = text.to_lowercase().replace("non-prod", "staging-").replace("pre-prod", "staging-");
    let of_part = |part: String| {
        let part = part.trim_end_matches(|c: char| c.is_ascii_digit());
        let levels = [(PRODUCTION, Stakes::Production), (SHARED, Stakes::Shared), (DISPOSABLE, Stakes::Disposable)];
        levels.into_iter().find(|(names, _)| listed(names, part)).map(|(_, stakes)| stakes)
    };
    let names = text.split(|c: char| !c.is_alphanumeric() && !".-_".contains(c));
    names.flat_map(|name| parts(without_top_level_domain(name)).collect::<Vec<_>>()).filter_map(of_part).max()
}

/// That a host's name ends in `.test` or `.dev` says nothing about what runs on it.
fn without_top_level_domain(name: &str) -> &str {
    let rest = name.strip_suffix(".test").or_else(|| name.strip_suffix(".dev"));
    rest.filter(|rest| rest.trim_start_matches('.').contains('.')).unwrap_or(name)
}

fn of_words<'w>(words: impl IntoIterator<Item = &'w Word>, scene: &Scene<'_>) -> Option<Stakes> {
    let own_part = |word: &'w Word| word.text.strip_prefix(&scene.site.workspace).unwrap_or(&word.text);
    words.into_iter().map(own_part).filter(|text| !text.contains([' ', '\n'])).filter_map(of_text).max()
}

/// The call's own words count first, then its surroundings, then what an earlier command switched to or pipes in.
pub(super) fn of(scene: &Scene<'_>) -> Option<Stakes> {
    let call = scene.call;
    let outer = scene.script.lineage(scene.index).skip(1).flat_map(Call::arguments);
    let values = call.environment.iter().map(|(_, value)| value);
    let machine = match &call.machine {
        Machine::Remote(name) | Machine::Container(name) => of_text(name),
        Machine::Local => below(&call.folder.text, &scene.site.workspace).and_then(of_text),
    };
    let around = of_words(outer.chain(values), scene).max(machine);
    match of_words(&call.words, scene) {
        Some(Stakes::Shared) => Some(Stakes::Shared),
        own => own.max(around).or_else(|| {
            let switches = scene.earlier().filter(|call| pattern::matches(SWITCHES, call));
            switches.chain(scene.script.upstream(&call.fed_by)).find_map(|call| of_words(call.arguments(), scene))
        }),
    }
}
