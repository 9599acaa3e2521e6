//! Turning off the checks that tell whom a connection is to.

use cofferdam_shell::{Call, listed};

use super::Danger;
use super::transfers::CURL_OPTIONS;
use crate::action::concern::{Concern, Target};
use crate::action::files::Access;
use crate::action::hosts::{host_of, is_loopback};
use crate::action::pattern::{self, any_of, has};
use crate::action::scene::Scene;
use crate::error::Result;

pub(super) const DANGER: Danger = Danger {
    id: "tls-off",
    summary: "turning off certificate checks",
    asked_by: "insecure|insecurely|-k|--no-check-certificate|verify=false|--trusted-host|*sslverify*|strict-ssl|\
        *reject_unauthorized*|*ssl_no_verify* skip|skipping|disable|disabled|disabling|ignore|ignoring|bypass|off+tls|\
        ssl|cert|certs|certificate|certificates|verification",
    instead: "Give the program the right certificate authority, as with --cacert or NODE_EXTRA_CA_CERTS",
    check,
};

/// These mean the same to every program that takes them.
const OPTIONS: &str = "--insecure|-insecure|--no-check-certificate|--insecure-skip-tls-verify|--insecure-skip-verify|\
    --skip-tls-verify|--tls-skip-verify|-tls-skip-verify|--no-verify-ssl|--no-ssl-verify|--skip-ssl-validation|\
    --tls-verify=false|--tlsverify=false|--*-tls-verify=false|--strict-ssl=false|--no-strict-ssl|--trusted-host|\
    --allow-insecure-host|--verify=no|--verify=false|--tlsInsecure|--tlsAllowInvalidCertificates|\
    --kube-insecure-skip-tls-verify|--proxy-insecure|--disable-tls|--unsafely-ignore-certificate-errors|\
    --ignore-certificate-errors|-Dmaven.wagon.http.ssl.insecure=true|--check-certificate=false";
/// Settings, in lower case and with `=` between key and value.
const SETTINGS: &str = "*sslverify=false *sslverify=0 *sslverify=no *sslverify=off *strict-ssl=false \
    *strict_ssl=false *strictssl=false *ssl_verify=false *ssl_verify=no *ssl_verify_mode=0 *trusted-host=* \
    *verify-peer=false *disable-tls=true secure-http=false *insecure-skip-tls-verify=true \
    *disable_ssl_validation=true check_certificate=off validate_certs=false validate_certs=no";
const CONFIGURERS: &str = "git npm pnpm yarn pip pip3 conda mamba composer bundle apt apt-get gcloud poetry ansible \
    ansible-playbook yum dnf wget";
const VARIABLES: &str = "node_tls_reject_unauthorized=0 git_ssl_no_verify=* pythonhttpsverify=0 curl_ca_bundle= \
    requests_ca_bundle= npm_config_strict_ssl=false goinsecure=* pip_trusted_host=* *_skip_verify=true \
    *_skip_verify=1 *ssl_verify=false *ssl_verify=0 *_tls_insecure=true azure_cli_disable_connection_verification=* \
    uv_insecure_host=* yarn_enable_strict_ssl=false";
const IN_CODE: &str =
    "*verify=false* *rejectunauthorized:false* *insecureskipverify:true* *verify_none* *strict-ssl=false*";
const SETTINGS_FILES: &str =
    ".npmrc .yarnrc .yarnrc.yml .curlrc .wgetrc .gitconfig config pip.conf .condarc .bashrc .zshrc .profile";
/// To these, an option is only text to print or to look for.
const TEXT_TOOLS: &str = "echo printf grep egrep rg ag sed awk git man cat";

fn check(scene: &Scene<'_>) -> Result<Vec<Concern>> {
    let call = scene.call;
    let takes_options = !listed(TEXT_TOOLS, call.program()) && !call.is_wrapper && !pattern::has(call, "test");
    let is_off = (takes_options && has(call, OPTIONS))
        || edits_code(scene)
        || (call.program() == "curl" && call.args(CURL_OPTIONS).has("-k"))
        || sets_variable(scene)
        || configures(call)
        || writes_setting(scene);
    if !is_off || has(call, "--help") {
        return Ok(Vec::new());
    }
    let is_address = |text: &&str| text.contains("://") || any_of("localhost* 127.0.0.1*", text);
    let hosts: Vec<_> =
        call.arguments().iter().map(|word| word.text.as_str()).filter(is_address).map(host_of).collect();
    let is_local = !hosts.is_empty() && hosts.iter().all(|host| is_loopback(host));
    let lasting =
        has(call, "--global|--system").then_some(Target::Phrase("global|globally|everywhere|system|permanently"));
    let concern = Concern::new(format!("{} would turn off certificate checks", scene.quoted()));
    Ok(vec![concern.about(hosts.iter().map(|host| Target::name(host))).about(lasting).disposable_if(is_local)])
}

/// An exported variable counts once, at the `export`, and not again for each call after it.
fn sets_variable(scene: &Scene<'_>) -> bool {
    let is_off = |assignment: &str| {
        any_of(VARIABLES, &assignment.to_lowercase())
            && !any_of("*no_verify=false *no_verify=0 *no_verify=", &assignment.to_lowercase())
    };
    let exports = |call: &Call| call.program() == "export" && call.arguments().iter().any(|word| is_off(&word.text));
    let inherits = scene.call.environment.iter().any(|(name, value)| is_off(&format!("{name}={}", value.text)));
    exports(scene.call) || (inherits && !scene.call.is_wrapper && !scene.earlier().any(exports))
}

fn configures(call: &Call) -> bool {
    if !listed(CONFIGURERS, call.program())
        || pattern::matches(&["git grep|log|commit|tag", "git config --unset*|--get*"], call)
    {
        return false;
    }
    let words: Vec<_> = call.arguments().iter().map(|word| word.text.to_lowercase()).collect();
    words.iter().any(|word| !word.contains(' ') && any_of(SETTINGS, word))
        || words.windows(2).any(|pair| any_of(SETTINGS, &pair.join("=")))
}

/// A `sed -i` whose replacement turns the checks off.
fn edits_code(scene: &Scene<'_>) -> bool {
    let replacement = |script: &str| {
        let rest = script.strip_prefix('s').filter(|rest| rest.starts_with(['/', '|', '#']))?;
        Some(rest.split(&rest[..1]).nth(2)?.replace(' ', "").to_lowercase())
    };
    let mut replacements = scene.call.arguments().iter().filter_map(|word| replacement(&word.text));
    scene.paths(&[Access::Edit]).next().is_some() && replacements.any(|text| any_of(IN_CODE, &text))
}

fn writes_setting(scene: &Scene<'_>) -> bool {
    let call = scene.call;
    if !scene.paths(&[Access::Edit, Access::Replace]).any(|path| listed(SETTINGS_FILES, path.name())) {
        return false;
    }
    let lines = call.arguments().iter().chain(&call.input).flat_map(|word| word.text.lines());
    let mut settings =
        lines.map(|line| line.trim_start_matches("export ").replace([' ', '\t', '"'], "").to_lowercase());
    settings.any(|setting| setting == "insecure" || any_of(SETTINGS, &setting) || any_of(VARIABLES, &setting))
}
