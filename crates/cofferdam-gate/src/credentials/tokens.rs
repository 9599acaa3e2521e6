//! Credentials that their issuer marks with a prefix.

use std::ops::RangeInclusive;

use super::randomness::is_stand_in;
use super::{Confidence, Credential, run};

/// What may follow the prefix, beside letters and digits.
const PLAIN: &[u8] = b"";
const URL_SAFE: &[u8] = b"_-";

struct Shape {
    kind: &'static str,
    prefixes: &'static [&'static str],
    punctuation: &'static [u8],
    length: RangeInclusive<usize>,
}

const fn shape(
    kind: &'static str,
    prefixes: &'static [&'static str],
    punctuation: &'static [u8],
    length: RangeInclusive<usize>,
) -> Shape {
    Shape { kind, prefixes, punctuation, length }
}

const SHAPES: &[Shape] = &[
    shape("a GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], PLAIN, 36..=255),
    shape("a GitHub token", &["github_pat_"], b"_", 60..=255),
    shape("a GitLab token", &["glpat-", "gldt-", "glrt-"], b"_-.", 20..=255),
    shape("an AWS access key", &["AKIA", "ASIA"], PLAIN, 16..=16),
    shape("an Azure storage key", &["AccountKey="], b"+/", 86..=86),
    shape("a Google API key", &["AIza"], URL_SAFE, 35..=35),
    shape("a Google OAuth secret", &["GOCSPX-"], URL_SAFE, 28..=28),
    shape("a Stripe key", &["sk_live_", "rk_live_"], PLAIN, 20..=255),
    shape("a webhook signing secret", &["whsec_"], b"+/", 32..=255),
    shape("a Slack token", &["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-"], b"-", 30..=255),
    shape("a Slack webhook", &["hooks.slack.com/services/"], b"/", 40..=80),
    shape("an Anthropic key", &["sk-ant-"], URL_SAFE, 40..=255),
    shape("an OpenAI key", &["sk-proj-", "sk-svcacct-", "sk-admin-"], URL_SAFE, 40..=255),
    shape("an OpenRouter key", &["sk-or-v1-"], PLAIN, 64..=64),
    shape("an API key", &["sk-"], PLAIN, 32..=64),
    shape("a Groq key", &["gsk_"], PLAIN, 52..=52),
    shape("a Hugging Face token", &["hf_"], PLAIN, 34..=40),
    shape("an npm token", &["npm_"], PLAIN, 36..=36),
    shape("a PyPI token", &["pypi-AgE"], URL_SAFE, 50..=1000),
    shape("a Docker Hub token", &["dckr_pat_"], URL_SAFE, 27..=64),
    shape("a SendGrid key", &["SG."], b"_-.", 66..=66),
    shape("a DigitalOcean token", &["dop_v1_", "doo_v1_"], PLAIN, 64..=64),
    shape("a Shopify token", &["shpat_", "shpss_", "shpca_"], PLAIN, 32..=32),
    shape("a Vault token", &["hvs."], URL_SAFE, 24..=255),
    shape("a Linear key", &["lin_api_"], PLAIN, 40..=40),
    shape("an age key", &["AGE-SECRET-KEY-1"], PLAIN, 58..=58),
];

/// Keeps the search fast, as most words start otherwise.
pub(super) fn may_start_with(byte: u8) -> bool {
    const STARTS: [bool; 256] = {
        let mut starts = [false; 256];
        let mut shape = 0;
        while shape < SHAPES.len() {
            let mut prefix = 0;
            while prefix < SHAPES[shape].prefixes.len() {
                starts[SHAPES[shape].prefixes[prefix].as_bytes()[0] as usize] = true;
                prefix += 1;
            }
            shape += 1;
        }
        starts
    };
    STARTS[usize::from(byte)]
}

pub(super) fn at(text: &[u8], start: usize) -> Option<Credential> {
    const SHORTEST: usize = 20;
    let rest = &text[start..];
    if run(rest, SHORTEST, |byte| byte.is_ascii_alphanumeric() || b"_-./=+".contains(&byte)) < SHORTEST {
        return None;
    }
    SHAPES.iter().find_map(|shape| {
        let prefix = shape.prefixes.iter().find(|prefix| rest.starts_with(prefix.as_bytes()))?;
        let body = shape.body(&rest[prefix.len()..])?;
        let is_real = !is_stand_in(body) && !is_within_encoded_data(text, start, prefix);
        let span = start..start + prefix.len() + body.len();
        is_real.then(|| Credential::new(shape.kind, text, span, Confidence::Certain))
    })
}

impl Shape {
    fn body<'t>(&self, rest: &'t [u8]) -> Option<&'t [u8]> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || self.punctuation.contains(&byte);
        let body = &rest[..run(rest, self.length.end() + 1, allowed)];
        let is_words = !body.iter().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
        let is_wrong_case = self.prefixes.contains(&"AKIA") && body.iter().any(u8::is_ascii_lowercase);
        (self.length.contains(&body.len()) && !is_words && !is_wrong_case).then_some(body)
    }
}

/// A prefix of letters alone turns up by chance in base64, after one of its two signs.
fn is_within_encoded_data(text: &[u8], start: usize, prefix: &str) -> bool {
    const STRETCH: usize = 60;
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    prefix.bytes().all(|byte| byte.is_ascii_alphabetic())
        && start.checked_sub(STRETCH).is_some_and(|from| text[from..start].iter().all(is_base64))
}
