use super::*;

const START: Start<'static> = Start { folder: "/w/src", home: "/h", workspace: "/w" };

fn script(command: &str) -> Script {
    read(command, START).unwrap_or_else(|error| panic!("{command}: {error}"))
}

fn lines(command: &str) -> Vec<String> {
    script(command).calls.iter().map(Call::line).collect()
}

/// The paths that any `rm` is given, with `?` after one that is not fully known.
fn removed(command: &str) -> String {
    let calls = script(command).calls.into_iter().filter(|call| call.program() == "rm");
    let paths = calls.flat_map(|call| call.args("").operands.iter().map(|path| call.resolve(path)).collect::<Vec<_>>());
    paths.map(|path| if path.is_known() { path.text } else { path.text + "?" }).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_command_is_found_wherever_it_would_run() {
    for command in [
        "a && b || c; go now &",
        "a | (b; { go now; })",
        "echo \"$(echo `go now`)\"",
        "diff <(go now) b",
        "if a; then b; elif c; then d; else go now; fi",
        "while a; do case x in x) go now;; esac; done",
        "x=$(case $a in b|c) d;; *) go now;; esac)",
        "echo \"$(case $(a) in\n  b) c ;&\n  (d) e ;;\n  'f g') go now ;;\nesac)\" $(for h in i j; do k; done)",
        "x=$(case a in b) c;; esac | d); go now",
        "for ((;;)); do go now; done",
        "select x in a; do go now; done",
        "[[ -n $(go now) ]]",
        "echo $(( $(go now) + 1 )) ${x:-y}",
        "echo ${x:-$(go now)}",
        "cat <<E\n$(go now)\nE",
        "f() { go \"$1\"; }; f now",
        "trap 'go now' EXIT",
        "bash -euo pipefail -c 'go $1' _ now",
        "sh <<'E'\ngo now\nE",
        "echo 'go now' | sh",
        "eval 'go' now",
        "c='go now'; $c",
        "sudo -u x env A=1 timeout -s 9 5 nice -n 1 /bin/go 'now'",
        "npx -y go@2 now",
        "uv run --with x python -m go now",
        "ssh -p 22 host -- 'cd x && go now'",
        "docker compose -f a.yml exec -T db go now",
        "kubectl -n x exec pod -c y -- go now",
        "echo now | xargs -n1 go",
        "echo now | xargs -I% sh -c 'go %'",
        "find . -exec go now \\;",
        "python3 -c \"import subprocess; subprocess.run(['go', 'now'], cwd='x')\"",
        "node -e \"require('child_process').execSync('go now')\"",
        "$'\\x67o' n\\ow",
    ] {
        assert!(lines(command).contains(&"go now".to_owned()), "{command}: {:?}", lines(command));
    }
}

#[test]
fn data_is_never_a_command() {
    for command in [
        "git commit -m 'go now; $(go now)'",
        "git commit -m \"$(cat <<'E'\nit's 1) \"odd (\n`go now`\nE\n)\"",
        "cat > a.sh <<'E'\ngo now\n$(go now)\nE",
        "grep -e 'go now' a # go now",
        "echo go now",
        "command -v go now",
        "bash -n -c 'go now'",
        "f() { go now; }",
        "python3 -c \"print('os.system(\\\"go now\\\")') # os.system('go now')\"",
    ] {
        assert!(!lines(command).contains(&"go now".to_owned()), "{command}");
    }
}

#[test]
fn paths_follow_folders_variables_and_searches() {
    for (command, expected) in [
        ("rm -rf a ../b ~/c '~/d' \"$HOME\"", "/w/src/a /w/b /h/c /w/src/~/d /h"),
        ("cd /x && rm a; (cd y); rm b; cd -; rm c", "/x/a /x/b /w/src/c"),
        ("cd $X; rm a", "$X/a?"),
        ("d=out; rm ${d:?}/{a,b} $d/$X", "/w/src/out/a /w/src/out/b /w/src/out/$X?"),
        ("d=out; bash -c 'rm $d'; export d; bash -c 'rm $d'", "$d? /w/src/out"),
        ("d=out rm $d", "$d?"),
        ("for d in a b; do rm \"$d\"; done", "/w/src/a /w/src/b"),
        ("all=(a b); rm \"${all[@]}\"", "/w/src/a /w/src/b"),
        ("rm \"$(git rev-parse --show-toplevel)/a\" $(mktemp -d)", "/w/a /tmp/tmp.XXXXXX"),
        ("find /x -name '*.o' -delete", "/x/**/*.o"),
        ("find /x -print0 | xargs -0 rm", "/x/**/*"),
        ("find a | while read -r f; do rm \"$f\"; done", "/w/src/a/**/*"),
        ("find a -print0 | while IFS= read -r -d '' f; do rm \"$f\"; done", "/w/src/a/**/*"),
        ("trap 'rm $t' EXIT; t=$(mktemp)", "/tmp/tmp.XXXXXX"),
        ("t=; u=a; trap 'rm \"$t\"/x $u' EXIT; t=b; u=~", "/w/src/b/x /w/src/a /h"),
        ("xargs rm < list", "$(input)?"),
        ("python -c \"import shutil, os; p = os.path.join(os.environ['HOME'], 'a'); shutil.rmtree(p)\"", "/h/a"),
        ("python -c \"from pathlib import Path; (Path.home() / 'a').unlink()\"", "/h/a"),
        ("node -e \"fs.rmSync(require('os').homedir() + '/a', {force: true})\"", "/h/a"),
        ("perl -e 'unlink \"/x\"'", "/x"),
    ] {
        assert_eq!(removed(command), expected, "{command}");
    }
}

#[test]
fn redirections_and_pipes_are_recorded() {
    let script = script("{ a; b; } 2>/dev/null | sudo tee -a x < in >> ../out");
    let tee = script.calls.last().unwrap();
    assert_eq!((tee.program(), tee.parent, &tee.reads[0].text[..]), ("tee", Some(2), "/w/src/in"));
    assert_eq!(tee.writes, [Redirect { path: Word::literal("/w/out"), appends: true }]);
    assert!(script.calls[..2].iter().all(|call| call.is_captured && call.writes.is_empty()));
}

#[test]
fn only_one_program_with_plain_arguments_is_simple() {
    assert!(script("docker compose up -d 'a b' x=y").is_simple);
    for command in ["a; b", "a | b", "a &", "A=1 a", "a > b", "a $(pwd)", "(a)", "a\nb", ""] {
        assert!(!script(command).is_simple, "{command}");
    }
}

#[test]
fn what_is_huge_or_deep_is_refused() {
    let nested = |open: &str, close: &str| format!("{}a{}", open.repeat(20_000), close.repeat(20_000));
    let doubling = format!("a=xx; {}", "a=$a$a; ".repeat(60));
    let loops = format!("{}a{}", "for i in 1 2 3 4 5 6 7 8 9; do ".repeat(9), "; done".repeat(9));
    for command in [
        nested("$(", ")"),
        nested("$(')'", ")"),
        nested("( ", " )"),
        nested("{ ", "; }"),
        nested("${a:-", "}"),
        nested("case a in a) ", " esac"),
        nested("if a; then ", "; fi"),
        nested("sudo ", ""),
        nested("eval ", ""),
        nested("coproc ", ""),
        format!("[[ {} ]]", nested("! ", "")),
        format!("echo ''@{}", nested("(", ")")),
        "{a,b}".repeat(12),
        "a".repeat(2 << 20),
        "t='trap \"$t\" EXIT'; eval \"$t\"".into(),
        doubling,
        loops,
    ] {
        let error = read(&command, START).err();
        assert!(matches!(error, Some(ShellError::TooDeep | ShellError::TooLarge)), "{:.40}: {error:?}", command);
    }
    assert!(matches!(read("echo 'open", START), Err(ShellError::Syntax(_))));
}
