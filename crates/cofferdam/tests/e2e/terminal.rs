//! A terminal stays a terminal. Each test types into a real interactive shell on a pseudo-terminal.

use crate::support::Shop;

const TYPIST: &str = r#"
import fcntl, os, pty, select, struct, sys, termios
pid, terminal = pty.fork()
if pid == 0:
    os.environ |= {"PS1": "outer> ", "TERM": "xterm", "PAGER": "sed s/^/paged:/"}
    os.execvp("bash", ["bash", "--norc", "-i"])
seen = ""
def send(text): os.write(terminal, text.encode())
def resize(rows, columns): fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
def expect(text):
    global seen
    while text not in seen:
        if not select.select([terminal], [], [], 30)[0]: sys.exit(f"no {text!r} in {seen!r}")
        seen += os.read(terminal, 4096).decode()
    before, seen = seen.split(text, 1)
    return before
expect("outer> ")
"#;

/// The kernel ends it. A handler, a shell's or Python's, could lose a signal that comes just before the sleep.
const NAP: &str = "#!/usr/bin/python3
import signal, sys, time
signal.signal(signal.SIGINT, signal.SIG_DFL)
open('half', 'w')
print('R2', file=sys.stderr)
time.sleep(600)
";

fn session(shop: &Shop, steps: &str) {
    shop.write("../bin/nap", NAP);
    shop.host("chmod +x ../bin/nap");
    shop.write("../typist.py", format!("{TYPIST}{}\nprint('done')", steps.replace("\n        ", "\n")));
    assert_eq!(shop.host("python3 ../typist.py"), "done\n");
}

#[test]
fn size_resizing_name_and_raw_mode() {
    session(
        &Shop::new(),
        r#"
        resize(31, 97)
        send("""cofferdam run -- bash -c 'tty; trap "stty size; stty raw; echo R$((1+1)); head -c1 | od -An -c; stty -raw; exit" WINCH; stty size; while :; do sleep .05; done'\n""")
        expect("/dev/console"); expect("31 97")
        resize(40, 120); expect("40 120"); expect("R2")
        send("\x03"); expect("003"); expect("outer> ")"#,
    );
}

#[test]
fn control_c_interrupts_once_and_lands_nothing() {
    let shop = Shop::new();
    session(
        &shop,
        r#"
        send("cofferdam run --apply -- nap; echo S$?\n")
        expect("R2"); send("\x03"); expect("nothing landed"); expect("S130")
        send("""cofferdam run -- bash -c 'trap "n=\$((n+1))" INT; nap; sleep .3; echo N$n'\n""")
        expect("R2"); send("\x03"); expect("N1"); expect("outer> ")
        send("""cofferdam run -- bash -c 'trap "n=\$((n+1))" INT; nap; sleep .3; echo N$n >&2' >/dev/null\n""")
        expect("R2"); send("\x03"); expect("N1")"#,
    );
    assert!(!shop.exists("half"));
}

#[test]
fn control_z_stops_the_job_and_fg_resumes_it() {
    let shop = Shop::new();
    session(
        &shop,
        r#"
        send("cofferdam run --apply -- sh -c 'echo R$((1+1)); read a; echo $a > typed; echo G$((1+2)); read a'\n")
        expect("R2"); send("\x1a"); expect("Stopped"); expect("outer> ")
        send("fg\n"); expect("read a'"); send("hello\n"); expect("G3")
        send("\x1a"); expect("Stopped"); expect("outer> ")
        send("bg; sleep .2; fg; echo S$?\n"); expect("read a' &"); expect("read a'"); send("\n"); expect("S0")"#,
    );
    assert_eq!(shop.read("typed"), "hello\n");
}

#[test]
fn an_interactive_shell_has_job_control_and_leaves_cleanly() {
    for shell in ["bash --norc", "dash"] {
        let steps = r#"
        send("cofferdam run -- env PS1=inner\\>\\  SHELL_HERE -i; echo S$?\n"); noise = expect("inner> ")
        send("nap\n"); expect("R2"); send("\x1a"); expect("Stopped"); expect("inner> ")
        send("kill -9 %1; while pgrep -f bin/na[p]; do sleep .05; done; jobs; exit 5\n"); noise += expect("S5")
        assert "process group" not in noise, noise
        send("echo B$((1+1))\n"); expect("B2")"#;
        session(&Shop::new(), &steps.replace("SHELL_HERE", shell));
    }
}

#[test]
fn a_diff_is_coloured_paged_and_cannot_steer_the_terminal() {
    let shop = Shop::new();
    shop.stage(r"printf 'a\033]0;title\007\n' >> README.md").ok();
    session(
        &shop,
        r#"send("cofferdam diff\n"); shown = expect("title"); assert "paged:\x1b[" in shown and "\x1b]0" not in shown, shown"#,
    );
}
