use super::*;
use crate::redact;

fn private_key(separator: &str) -> String {
    let label = ["RSA PRIVATE", "KEY-----"].join(" ");
    [format!("-----BEGIN {label}"), random(64), random(65), format!("-----END {label}")].join(separator)
}

#[test]
fn a_credential_is_blocked_and_never_repeated() {
    let aws = random(16).to_uppercase();
    for (text, secret) in [
        (format!("x = '{}'", token()), random(36)),
        (format!("\0\0{}\\n{}", " ".repeat(1 << 20), token()), random(36)),
        (token().chars().flat_map(|letter| [letter, '\0']).collect(), random(36)),
        (format!("id: AKIA{aws}"), aws.clone()),
        (format!("aws_secret_access_key = {}", random(40)), random(40)),
        (format!("pay(\"sk_live_{}\")", random(24)), random(24)),
        (format!("API_KEY: str = \"{}\"", random(32)), random(32)),
        (format!("postgres://app:{}@db.acme.test/shop", random(20)), random(20)),
        (format!("Authorization: Bearer {}", random(48)), random(48)),
        (private_key("\n"), random(64)),
        (private_key("\\n"), random(65)),
    ] {
        let world = World::with(&[("settings", NONE, &text)]);
        assert_eq!(world.verdict(), "block secrets", "{}", text.trim());
        assert!(!format!("{:?}{}", world.findings(), redact(&text)).contains(&secret), "{text}");
    }
}

#[test]
fn a_key_is_found_however_it_is_given_to_its_name() {
    for form in [
        "export const apiKey =\n  '@';",
        "const key = process.env.API_KEY ?? '@'",
        "const key = process.env['API_KEY'] || '@'",
        "key = os.getenv('API_KEY', '@')",
        "var apiKey string = \"@\"",
        "var jwtSecret = []byte(\"@\")",
        "KEY=\"${API_KEY:-@}\"",
        "env:\n  - name: API_KEY\n    value: @",
    ] {
        assert_each("block secrets", &[("src/main/java/com/example/a", NONE, &form.replace('@', &random(32)))]);
    }
    for form in [
        "TOKEN=\n@",
        "f(token, '@')",
        "f('Token', '@')",
        "isToken ? '@' : ''",
        "- name: BUILD\n  value: @",
        "token:\n- @",
    ] {
        assert_each("", &[("settings", NONE, &form.replace('@', &random(32)))]);
    }
}

#[test]
fn stand_ins_and_lookalikes_pass() {
    for text in [
        ["AKIA", "IOSFODNN7EXAMPLE"].concat(),
        format!("ghp_{}", "x".repeat(36)),
        "API_KEY=your-key-here".into(),
        "token = self.tokenizer.next_significant_token".into(),
        "password: ResetPasswordConfirmationFormV2".into(),
        "http://user:p%40ss%3Aw0rd%2F1@acme.test/".into(),
        "postgres://postgres:postgres@localhost/shop".into(),
        format!("integrity: sha512-{}", random(86)),
        format!("next_page_token = '{}'", random(32)),
        format!("if key.startswith('-----BEGIN {} KEY-----'):", "PRIVATE"),
    ] {
        assert_each("", &[("settings", NONE, &text)]);
    }
    assert_each("", &[("tests/test_a.py", NONE, &format!("token = '{}'", random(32)))]);
}

#[test]
fn an_ignored_file_may_hold_a_secret_but_not_pass_it_on() {
    let secret = token();
    assert_eq!(World::with(&[("local", NONE, &secret)]).ignoring("local").verdict(), "");
    assert_eq!(
        World::with(&[("local", &secret, NONE), ("a", NONE, &secret)]).ignoring("local").verdict(),
        "block secrets"
    );
}

#[test]
fn other_rules_do_not_show_a_secret() {
    let world = World::with(&[("a.py", &format!("x = '{}'\n", token()), &format!("x = '{}' )\n", token()))]);
    let finding = world.findings().remove(0);
    assert_eq!((finding.snippet.as_deref(), finding.column), (Some("x = '[redacted]' )"), Some(18)));
}

#[test]
fn a_command_line_loses_only_its_passwords() {
    assert_eq!(
        redact("PGPASSWORD=hunter2 psql --password abc x://a:b@c"),
        "PGPASSWORD=[redacted] psql --password [redacted] x://a:[redacted]@c"
    );
    let harmless = "TOKEN=$TOKEN python -c 'f(token=token)' http://a:80/b@c";
    assert_eq!(redact(harmless), harmless);
}
