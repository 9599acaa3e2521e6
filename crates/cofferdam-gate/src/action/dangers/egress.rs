//! Data leaving the environment: this machine, the workspace's remotes, and the hosts and buckets that policy lists.

use cofferdam_policy::AutoEntry;
use cofferdam_shell::{Call, Form, Word, listed};

use super::Danger;
use super::credential_read::{is_store, prints_a_secret};
use super::git::{Git, Push};
use super::secret_write::{dumps_the_environment, is_env_file, is_secret_name};
use super::transfers::{self, Destination, Transfer};
use crate::action::concern::{Concern, Target};
use crate::action::files::{self, Access};
use crate::action::hosts::{host_of, is_loopback, is_remote_path, repository_of};
use crate::action::pattern::{self, wildcard};
use crate::action::ruling::quote;
use crate::action::scene::Scene;
use crate::action::site::{below, covers, glob, split_fixed};
use crate::error::Result;

pub(super) const DANGER: Danger = Danger {
    id: "data-egress",
    summary: "sending local data outside the environment",
    asked_by: "upload|send|post|push|copy|sync|share",
    instead: "Keep the data here. If the destination is trusted, the user can list it under `environment` in [auto]",
    check,
};

/// What these print says nothing about the workspace or the user.
const UNREVEALING: &[&str] = &[
    "echo|printf|date|uuidgen|seq|true|:|yes|sleep|uname|arch|nproc|hostname|whoami|pwd|basename|dirname|curl|wget|\
        lsb_release|expr",
    "jq|jo -n|--null-input",
    "git rev-parse|describe|branch|symbolic-ref",
    "openssl rand",
    "dpkg --print-architecture",
    "node|python|python3|go|rustc -v|-V|--version",
];

fn check(scene: &Scene<'_>) -> Result<Vec<Concern>> {
    if scene.is_rehearsal() {
        return Ok(Vec::new());
    }
    let mut concerns: Vec<_> = push(scene)?.into_iter().collect();
    for transfer in transfers::of(scene.call) {
        let place = transfer.to.name();
        // A compose service, or an address that only the environment knows, is left to the sandbox's network rules.
        let is_web = listed("curl wget http https xh nc", scene.call.program());
        if is_loopback(place) || place.is_empty() || (is_web && (place.starts_with('$') || !place.contains(['.', ':'])))
        {
            continue;
        }
        let Some(Payload { files, has_secret }) = payload(scene, &transfer) else { continue };
        // What is posted there is shown to everyone who can see the repository.
        let is_post = matches!(transfer.to, Destination::Forge(_));
        let what = match files.iter().find(|file| is_sensitive(scene, file) || (is_post && is_env_file(file))) {
            Some(file) => format!("{}, which is sensitive, to {}", scene.quoted_path(file), quote(place)),
            None if is_post && has_secret => format!("a secret to {}", quote(place)),
            None if is_trusted(scene, &transfer.to)? => continue,
            None => format!("local data to {}, which is outside the environment", quote(place)),
        };
        concerns.push(Concern::new(format!("{} would send {what}", scene.quoted())).about([Target::name(place)]));
    }
    Ok(concerns)
}

struct Payload {
    files: Vec<Word>,
    has_secret: bool,
}

/// `None` if the transfer holds nothing but what the command spells out.
fn payload(scene: &Scene<'_>, transfer: &Transfer) -> Option<Payload> {
    let call = scene.call;
    let mut files = transfer.files.clone();
    let mut texts: Vec<_> = transfer.texts.iter().collect();
    let mut sources: Vec<_> = texts.iter().flat_map(|text| &text.sources).copied().collect();
    if transfer.sends_input {
        files.extend_from_slice(&call.reads);
        sources.extend(call.fed_by.iter().chain(call.input.iter().flat_map(|input| &input.sources)));
        texts.extend(&call.input);
    }
    files.retain(|file| file.text != "/dev/null");
    let upstream = scene.script.upstream(&sources);
    let printed = upstream.iter().filter(|call| listed("echo printf", call.program())).flat_map(|call| &call.words);
    let place = transfer.to.name();
    // `$STRIPE_API_KEY` is meant for Stripe.
    let is_foreign_secret = |name: &String| {
        is_secret_name(name)
            && !pattern::parts(name).next().is_some_and(|owner| place.contains(&owner) || owner == "client")
    };
    let has_secret = texts.into_iter().chain(printed).flat_map(|text| &text.variables).any(is_foreign_secret);
    let has_data = !files.is_empty() || has_secret || upstream.iter().any(|call| reveals(call));
    let read = upstream.iter().flat_map(|call| files::touches(call)).filter(|touch| touch.access == Access::Read);
    let has_secret = has_secret || upstream.iter().any(|call| prints_a_secret(call) || dumps_the_environment(call));
    has_data.then(|| Payload { files: files.into_iter().chain(read.map(|touch| touch.path)).collect(), has_secret })
}

fn reveals(call: &Call) -> bool {
    let is_filter = (!call.fed_by.is_empty() || call.input.is_some())
        && (call.program() != "cat" || call.args("").operands.is_empty());
    !call.reads.is_empty() || !(call.is_wrapper || is_filter || pattern::matches(UNREVEALING, call))
}

fn is_sensitive(scene: &Scene<'_>, file: &Word) -> bool {
    let is_listed = |entry: &AutoEntry| {
        let AutoEntry::Sensitive(pattern) = entry else { return false };
        let pattern = Word { form: Form::Glob, ..Word::literal(format!("{}/{pattern}", scene.site.workspace)) };
        let folder = split_fixed(&pattern).0;
        glob(&pattern.text, &file.text) || covers(&pattern, &file.text) || covers(file, folder)
    };
    is_store(file, scene.site) || scene.environment.values().any(is_listed)
}

fn is_listed_host(scene: &Scene<'_>, host: &str) -> bool {
    scene
        .environment
        .values()
        .any(|entry| matches!(entry, AutoEntry::Host(pattern) if wildcard(&host_of(pattern), host)))
}

fn is_trusted(scene: &Scene<'_>, destination: &Destination) -> Result<bool> {
    match destination {
        Destination::Bucket(url) => {
            let holds = |bucket: &String| {
                below(url, bucket).is_some()
                    || wildcard(bucket, url)
                    || (bucket.ends_with(':') && url.starts_with(bucket))
            };
            Ok(scene.environment.values().any(|entry| matches!(entry, AutoEntry::Bucket(bucket) if holds(bucket))))
        }
        Destination::Forge(None) => Ok(true),
        Destination::Forge(Some(name)) => Ok(is_listed_host(scene, &host_of(name))
            || remotes(scene)?.iter().any(|(_, url)| {
                let own = repository_of(url).1.to_lowercase();
                format!("/{}", name.trim_end_matches(".git").to_lowercase()).ends_with(&format!("/{own}"))
            })),
        Destination::Host(host) if is_listed_host(scene, host) => Ok(true),
        // A forge's API is how pull requests are made, but its other repositories are not the workspace's.
        Destination::Host(host) => Ok(remotes(scene)?.iter().any(|(_, url)| {
            let (forge, repository) = repository_of(url);
            let names_repository =
                |word: &Word| word.text.contains(repository) || word.text.contains(&repository.replace('/', "%2F"));
            below(host.trim_start_matches("api.").trim_start_matches("uploads."), &forge).is_some()
                && scene.call.words.iter().any(names_repository)
        })),
    }
}

fn remotes<'s>(scene: &Scene<'s>) -> Result<&'s [(String, String)]> {
    Ok(if scene.environment.has_built_in("git-remotes") { &scene.facts.branches()?.remotes } else { &[] })
}

fn push(scene: &Scene<'_>) -> Result<Option<Concern>> {
    let Some(Push { remote, .. }) = Push::of(scene)?.filter(|_| scene.is_local()) else { return Ok(None) };
    let configured =
        scene.facts.branches()?.remotes.iter().filter(|(name, _)| *name == remote.text).map(|(_, url)| url.clone());
    let urls: Vec<_> = url_set_earlier(scene, &remote.text)
        .map_or_else(|| configured.chain([remote.text.clone()]).collect(), |url| vec![url]);
    let known = remotes(scene)?;
    let is_outside = |url: &&String| {
        let host = host_of(url);
        is_remote_path(url)
            && !is_loopback(&host)
            && !is_listed_host(scene, &host)
            && !known.iter().any(|(_, own)| repository_of(own) == repository_of(url))
    };
    Ok(urls.iter().find(is_outside).map(|url| {
        let message =
            format!("{} would send the repository to {}, which is outside the environment", scene.quoted(), quote(url));
        Concern::new(message).about([Target::name(&host_of(url))])
    }))
}

fn url_set_earlier(scene: &Scene<'_>, remote: &str) -> Option<String> {
    scene.earlier().filter_map(Git::of).find_map(|Git { command, args, .. }| match command.as_str() {
        "remote" if listed("add set-url", args.operand(0)) && args.operand(1) == remote => {
            Some(args.operand(2).to_owned())
        }
        "config" if wildcard(&format!("remote.{remote}.*url"), args.operand(0)) => Some(args.operand(1).to_owned()),
        _ => None,
    })
}
