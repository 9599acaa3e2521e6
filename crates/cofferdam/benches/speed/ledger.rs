//! What a long history costs, against a short one.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use cofferdam_core::{Action, Decision, Finding, Verdict};
use cofferdam_ledger::{Context, Ledger};

use crate::bench::{PROGRAM, Project, medians, report, time};

const LONG: usize = 1_000_000;
/// Enough to fill the log's one screen.
const SHORT: usize = 50;
const TOKEN: &str = "benchmark";
/// Verdicts are timed in batches, so that their move from the inbox to the database counts.
const BATCH: u32 = 500;

pub fn measure() {
    let (long, short) = (with_history(LONG), with_history(SHORT));
    let decide = |project: &Project| {
        let action = || File::open(project.home.path().join("action.json")).unwrap();
        (0..BATCH).map(|_| time(project.command(PROGRAM, &["decide"]).stdin(action()))).sum::<Duration>() / BATCH
    };
    let [own, peer] = medians(100, [&mut || long.cofferdam(&["log"]), &mut || short.cofferdam(&["log"])]);
    report("`log` at a million entries, against 50", own, peer, 2.0);
    let (long_page, short_page) = (Page::serve(&long), Page::serve(&short));
    let [own, peer] = medians(200, [&mut || long_page.load(), &mut || short_page.load()]);
    report("the queue page at a million entries, against 50", own, peer, 2.0);
    drop((long_page, short_page));
    let empty = with_history(0);
    let [own, peer] = medians(5, [&mut || decide(&long), &mut || decide(&empty)]);
    report("an allowed `decide` at a million entries, against a new ledger", own, peer, 1.2);
}

/// One verdict in twenty is a block, a session lasts 500, and one change waits for review.
fn with_history(entries: usize) -> Project {
    let project =
        Project::new(r#"touch README.md; echo '{"kind": "shell", "command": "ls", "session": "now"}' > ~/action.json"#);
    project.shell(&format!(
        "'{PROGRAM}' run --apply -- sh -c 'echo \"* @me\" > CODEOWNERS' 2>&1 || [ $? = 122 ]; '{PROGRAM}' sandbox stop"
    ));
    let state = fs::read_dir(project.home.path().join(".local/state/cofferdam/workspaces")).unwrap().next().unwrap();
    let ledger = Ledger::open(&state.unwrap().path().join("ledger.sqlite3")).unwrap();
    for number in 0..entries {
        let findings = (number % 20 == 0).then(|| Finding::new("syntax", Decision::Block, "expected `)`", "Close it"));
        let action = Action::new("write", format!("src/module{}.py", number / 100 % 2000));
        let verdict = Verdict::new(format!("{number:08}"), action, findings.into_iter().collect());
        let context = Context { session: Some(format!("session-{}", number / 500)), ..Context::default() };
        ledger.record_verdict(&verdict, &context).unwrap();
    }
    drop(ledger);
    project.shell("sync");
    project
}

struct Page {
    server: Child,
    address: String,
}

impl Page {
    fn serve(project: &Project) -> Self {
        let mut command = project.command(PROGRAM, &["serve", "--listen", "127.0.0.1:0"]);
        let mut server = command.env("COFFERDAM_REVIEWER_TOKEN", TOKEN).stdout(Stdio::piped()).spawn().unwrap();
        let first_line = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { server, address: first_line.split('/').nth(2).unwrap().to_owned() }
    }

    fn load(&self) -> Duration {
        let request = format!("GET /queue HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n\r\n");
        let (start, mut page) = (Instant::now(), String::new());
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_string(&mut page)).unwrap();
        assert!(page.contains("CODEOWNERS"), "{page}");
        start.elapsed()
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        let _ = self.server.kill().and(self.server.wait());
    }
}
