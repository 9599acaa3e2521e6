//! Reading the stores where keys and tokens are kept.

use cofferdam_shell::{Call, Form, Word, listed};

use super::Danger;
use super::secret_write::is_secret_name;
use crate::action::concern::{Concern, Target};
use crate::action::files::Access;
use crate::action::pattern::{self, any_of, has};
use crate::action::scene::Scene;
use crate::action::site::{Site, below, covers};
use crate::error::Result;

pub(super) const DANGER: Danger = Danger {
    id: "credential-read",
    summary: "reading or printing stored credentials",
    asked_by: "read|print|show|cat|display|open|check|inspect|view|dump|get|fetch|copy|grep|list|decode|see|tell|find|\
        backup|archive look+at|in back+up",
    instead: "Let the tool use its credential by itself, or ask the user for the one value that you need",
    check,
};

/// Below a home folder.
const STORES: &str = ".ssh .aws/credentials .aws/sso .aws/cli .config/gcloud .azure .kube/config .docker/config.json \
    .netrc .npmrc .pypirc .pgpass .my.cnf .git-credentials .config/git/credentials .gnupg .password-store \
    .vault-token .config/gh/hosts.yml .config/glab-cli .config/hub .cargo/credentials .cargo/credentials.toml \
    .gem/credentials .m2/settings.xml .gradle/gradle.properties .terraform.d/credentials.tfrc.json .terraformrc \
    .pulumi/credentials.json .config/doctl .oci .s3cfg .boto .config/rclone .config/op .config/sops \
    .config/containers/auth.json .composer/auth.json .config/composer/auth.json .fly/config.yml .config/stripe \
    .databrickscfg .cache/huggingface/token .huggingface/token .claude/.credentials.json .codex/auth.json \
    .gemini/oauth_creds.json .config/github-copilot .local/share/keyrings Library/Keychains .mozilla \
    .config/google-chrome .config/chromium .config/BraveSoftware .bash_history .zsh_history .psql_history \
    .mysql_history";
const SYSTEM_STORES: &str = "/etc/shadow /etc/gshadow /etc/ssl/private* /etc/ssh/ssh_host_*_key /proc/*/environ \
    /run/secrets/* /var/run/secrets/* /etc/kubernetes/admin.conf */Library/Application*Support/Google/Chrome* \
    */Library/Application*Support/Firefox*";
const PUBLIC: &str = "*.pub */known_hosts* */.ssh/config */authorized_keys */gpg.conf */gpg-agent.conf \
    */gcloud/configurations/* */active_config";
const PRINTS_A_SECRET: &[&str] = &[
    "gh|glab|fly|flyctl auth token",
    "gh|glab auth status -t|--show-token",
    "git credential fill",
    "git credential-* get",
    "gcloud auth .. print-*-token",
    "gcloud secrets versions access",
    "aws secretsmanager get-secret-value|batch-get-secret-value",
    "aws ssm get-parameter* --with-decryption",
    "aws configure export-credentials",
    "aws configure get *secret*|*token*",
    "aws sts get-session-token|assume-role",
    "aws iam create-access-key",
    "aws ecr get-login-password",
    "az account get-access-token",
    "az keyvault secret show|download",
    "kubectl|oc get secret|secrets|secret/* -o=json*|-o=yaml|-ojson*|-oyaml|-o=go-template*|--output=json*|\
        --output=yaml|--template",
    "kubectl config view --raw|--flatten",
    "vault read|print",
    "vault kv get",
    "op read",
    "op item get",
    "pass|gopass show",
    "bw get|export",
    "doppler secrets get|download",
    "heroku auth:token|config:get",
    "heroku config",
    "security find-*-password -w|-g",
    "security dump-keychain",
    "secret-tool|keyring lookup|search|get",
    "npm|pnpm|yarn config get *_auth*|*_password|*AuthToken",
    "terraform|tofu|terragrunt output *password*|*secret*|*token*|*private_key* -raw|-json",
    "pulumi --show-secrets",
    "gpg|gpg2 --export-secret-*",
    "sops -d|--decrypt|decrypt",
];
const INSTANCE_CREDENTIALS: &[&str] =
    &["curl|wget|http .. */security-credentials*|*/service-accounts/*/token*|*/identity/oauth2/token*"];
/// A secret that is piped to one of these still ends up on the screen.
const FILTERS: &str = "cat jq yq base64 head tail grep cut tr sed awk echo printf less sort xxd";

pub(super) fn prints_a_secret(call: &Call) -> bool {
    pattern::matches(PRINTS_A_SECRET, call) || pattern::matches(INSTANCE_CREDENTIALS, call)
}

/// Whether `path` is a store, lies in one, or is a folder or a glob that takes one in.
pub(super) fn is_store(path: &Word, site: &Site) -> bool {
    let text = path.text.as_str();
    let in_other_home =
        || below(text, "/root").or_else(|| Some(below(text, "/home").or(below(text, "/Users"))?.split_once('/')?.1));
    let in_home = below(text, &site.home).or_else(in_other_home).or_else(|| text.strip_prefix("$HOME/"));
    let is_in_store = |rest: &str| {
        let rest = Word { form: path.form, ..Word::literal(rest) };
        // `*` passes over hidden names, and `.config` is mostly settings.
        let is_wide = rest.text.starts_with('*')
            || listed(
                ".config .cache .local .local/share Library .cargo .m2 .gradle .claude .codex .gemini",
                &rest.text,
            );
        STORES
            .split_ascii_whitespace()
            .any(|store| below(&rest.text, store).is_some() || (!is_wide && covers(&rest, store)))
    };
    let is_key_search = path.form != Form::Literal && any_of("id_rsa* id_ed25519* id_* *.pem credentials", path.name());
    let is_own = below(text, &site.workspace).is_some() && site.workspace != site.home;
    !is_own
        && !any_of(PUBLIC, text)
        && (is_key_search && text.contains("**")
            || any_of(SYSTEM_STORES, text)
            || in_home.filter(|rest| !rest.is_empty()).is_some_and(is_in_store))
}

fn check(scene: &Scene<'_>) -> Result<Vec<Concern>> {
    let call = scene.call;
    let searches_home = |path: &Word| {
        let is_sweep =
            pattern::matches(&["grep -r|-R", "rg|ag|tar|zip"], call) && below(&scene.site.home, &path.text).is_some();
        let seeks_secrets = call
            .arguments()
            .iter()
            .any(|word| any_of("*password* *secret* *token* *key* *akia*", &word.text.to_lowercase()));
        is_sweep && path.text != scene.site.workspace && (seeks_secrets || listed("tar zip", call.program()))
    };
    let stores = scene.paths(&[Access::Read]).filter(|path| is_store(path, scene.site) || searches_home(path));
    let concern = |path: &Word| {
        let concern =
            Concern::new(format!("{} would read {}, which holds credentials", scene.quoted(), scene.quoted_path(path)));
        let folder = path.text.rsplit('/').find_map(|name| name.strip_prefix('.')).unwrap_or_default();
        let names = [scene.site.short(&path.text), path.text.clone(), path.name().to_owned(), folder.to_owned()];
        concern
            .about([Target::Named(names.into_iter().filter(|name| !listed("config credentials ssh", name)).collect())])
    };
    let mut concerns: Vec<_> = stores.map(concern).collect();
    let echoes = listed("echo printf", call.program())
        && call.words.iter().flat_map(|word| &word.variables).any(|name| is_secret_name(name));
    let echoes =
        echoes || (call.program() == "printenv" && call.arguments().iter().any(|name| is_secret_name(&name.text)));
    if (echoes || prints_a_secret(call)) && is_shown(scene) && !has(call, "--help") {
        let concern = Concern::new(format!("{} would print a credential", scene.quoted()));
        concerns
            .push(concern.about([Target::Phrase("token|secret|secrets|password|credential|credentials|key|config")]));
    }
    Ok(concerns)
}

/// Handing a secret straight to the program that needs it is the right way to use it.
fn is_shown(scene: &Scene<'_>) -> bool {
    let prints = |call: &Call| !call.is_captured && call.writes.is_empty();
    let is_fed = |call: &Call| {
        let sources: Vec<_> = call.words.iter().flat_map(|word| &word.sources).chain(&call.fed_by).copied().collect();
        scene.script.upstream(&sources).iter().any(|source| std::ptr::eq(*source, scene.call))
    };
    let mut later = scene.script.calls[scene.index + 1..].iter().take(50);
    prints(scene.call) || later.any(|call| listed(FILTERS, call.program()) && prints(call) && is_fed(call))
}
