use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Barrier;
use std::{fs, thread};

use cofferdam_core::{Action, Change, Entry, RepoPath, Verdict};
use rusqlite::Connection;
use tempfile::tempdir;

use crate::ledger::CHECKPOINT_AT;
use crate::schema::{MIGRATIONS, migrate};
use crate::{Context, Filter, Landing, Ledger, LedgerError, Soundness, now};

fn landing(id: &str, undoes: &[&str]) -> Landing {
    let change = Change::new(RepoPath::new(*b"caf\xe9'; --"), None, Some(Entry::Link { target: "there".into() }));
    let undoes = undoes.iter().map(ToString::to_string).collect();
    Landing {
        id: id.into(),
        summary: "a link".into(),
        changes: vec![change],
        artefacts: 2,
        undoes,
        ..Landing::default()
    }
}

fn record_a_verdict(path: &Path) {
    let verdict = Verdict::new("d7k2m9".into(), Action::new("shell", "true"), Vec::new());
    Ledger::open(path).unwrap().record_verdict(&verdict, &Context::default()).unwrap();
}

fn events(path: &Path) -> i64 {
    Connection::open(path).unwrap().query_row("SELECT count(*) FROM events", [], |row| row.get(0)).unwrap()
}

#[test]
fn a_landing_is_recorded_once_and_read_back_whole() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("ledger");
    for _ in 0..2 {
        Ledger::open(&path).unwrap().record_landing(&landing("a", &[])).unwrap();
    }
    let ledger = Ledger::open(&path).unwrap();
    assert_eq!(ledger.landing("a").unwrap(), Some(landing("a", &[])));
    assert_eq!((ledger.landing("b").unwrap(), events(&path)), (None, 1));
    assert!(matches!(ledger.undoable_after("b"), Err(LedgerError::NoSuchLanding(_))));
}

#[test]
fn undo_walks_back_and_an_undone_undo_revives_its_target() {
    let folder = tempdir().unwrap();
    let ledger = Ledger::open(&folder.path().join("ledger")).unwrap();
    let last_after = |landing: Landing| {
        ledger.record_landing(&landing).unwrap();
        ledger.last_undoable().unwrap().map(|landing| landing.id).unwrap_or_default()
    };
    for id in ["a", "b", "c"] {
        assert_eq!(last_after(landing(id, &[])), id);
    }
    assert_eq!(last_after(Landing { changes: Vec::new(), ..landing("artefacts", &[]) }), "c");
    assert_eq!(last_after(landing("undo", &["c", "b"])), "a");
    assert!(ledger.is_undone("b").unwrap());
    assert_eq!(last_after(landing("redo", &["undo"])), "c");
    assert!(!ledger.is_undone("b").unwrap());
    assert_eq!(ledger.undoable_after("a").unwrap(), [landing("c", &[]), landing("b", &[])]);
    assert_eq!(last_after(landing("again", &["redo", "a"])), "");
}

#[test]
fn thirty_two_writers_create_the_file_at_once_and_lose_nothing() {
    for _ in 0..3 {
        let folder = tempdir().unwrap();
        let (path, start) = (folder.path().join("state/ledger"), Barrier::new(32));
        thread::scope(|scope| {
            for _ in 0..32 {
                scope.spawn(|| {
                    start.wait();
                    (0..8).for_each(|_| record_a_verdict(&path));
                });
            }
        });
        assert_eq!(Ledger::open(&path).unwrap().verify().unwrap(), Soundness { checked: 32 * 8, damage: None });
    }
}

#[test]
fn the_files_are_private_and_the_log_stays_short() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("ledger");
    for _ in 0..200 {
        record_a_verdict(&path);
        assert!(fs::metadata(folder.path().join("ledger-wal")).map_or(0, |log| log.len()) < CHECKPOINT_AT);
        for file in fs::read_dir(folder.path()).unwrap() {
            assert_eq!(file.unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o600);
        }
    }
    assert_eq!(events(&path), 200);
}

#[test]
fn a_migration_keeps_the_records_and_then_an_older_release_asks_for_an_upgrade() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("ledger");
    record_a_verdict(&path);
    let later = [MIGRATIONS, &["CREATE TABLE later (x)"]].concat();
    for found in [MIGRATIONS.len(), later.len()] {
        assert_eq!(migrate(&Connection::open(&path).unwrap(), &later).unwrap() as usize, found);
    }
    assert_eq!(events(&path), 1);
    assert!(Ledger::open(&path).unwrap_err().to_string().ends_with("please upgrade"));
}

#[test]
fn a_damaged_file_is_named_and_left_alone() {
    let folder = tempdir().unwrap();
    let (path, rubbish) = (folder.path().join("ledger"), "not a database\n".repeat(100));
    fs::write(&path, &rubbish).unwrap();
    assert!(matches!(Ledger::open(&path), Err(LedgerError::Damaged { .. })));
    assert_eq!(fs::read_to_string(&path).unwrap(), rubbish);
}

#[test]
fn the_chain_shows_an_edit_a_gap_and_a_lost_end() {
    for (harm, place) in [
        ("UPDATE events SET body = replace(body, 'true', 'false') WHERE seq = 2", "entry 2 "),
        ("UPDATE events SET at = at - 1 WHERE seq = 3", "entry 3 "),
        ("DELETE FROM events WHERE seq = 1", "entry 1 "),
        ("DELETE FROM events WHERE seq = 3", "entry 3 "),
    ] {
        let folder = tempdir().unwrap();
        let path = folder.path().join("ledger");
        (0..3).for_each(|_| record_a_verdict(&path));
        Connection::open(&path).unwrap().execute(harm, []).unwrap();
        let damage = Ledger::open(&path).unwrap().verify().unwrap().damage.unwrap();
        assert!(damage.starts_with(place), "{harm}: {damage}");
    }
}

#[test]
fn the_chain_holds_across_pruning() {
    let folder = tempdir().unwrap();
    let ledger = Ledger::open(&folder.path().join("ledger")).unwrap();
    ledger.record_landing(&landing("a", &[])).unwrap();
    assert_eq!((ledger.prune(0).unwrap(), ledger.prune(now() + 1).unwrap()), (0, 1));
    ledger.record_landing(&landing("b", &[])).unwrap();
    assert_eq!(ledger.verify().unwrap(), Soundness { checked: 2, damage: None });
    assert_eq!(ledger.landing("a").unwrap(), None);
}

#[test]
fn a_path_filter_takes_a_folder_and_not_a_longer_name() {
    let folder = tempdir().unwrap();
    let ledger = Ledger::open(&folder.path().join("ledger")).unwrap();
    for path in ["src", "src/a", "src-old/a", "src/b/c", "src0"] {
        let mut landing = landing(path, &[]);
        landing.changes[0].path = path.into();
        ledger.record_landing(&landing).unwrap();
    }
    let found = |limit| {
        let events = ledger.latest(&Filter { path: Some("src".into()), ..Filter::default() }, limit).unwrap();
        events.into_iter().map(|event| event.id).collect::<Vec<_>>()
    };
    assert_eq!(found(9), ["src", "src/a", "src/b/c"]);
    assert_eq!(found(2), ["src/a", "src/b/c"]);
}

fn post(path: &Path, id: &str) {
    let verdict = Verdict::new(id.into(), Action::new("shell", "true"), Vec::new());
    let context = Context { session: Some("s".into()), ..Context::default() };
    Ledger::post(path, &verdict, &context, &[]).unwrap();
}

fn ids_in_session(ledger: &Ledger) -> Vec<String> {
    let filter = Filter { session: Some("s".into()), ..Filter::default() };
    ledger.latest(&filter, usize::MAX).unwrap().into_iter().map(|event| event.id).collect()
}

#[test]
fn posted_verdicts_arrive_once_whoever_is_killed() {
    let folder = tempdir().unwrap();
    let (path, inbox) = (folder.path().join("ledger"), folder.path().join("ledger-inbox"));
    let ledger = Ledger::open(&path).unwrap();
    post(&path, "a");
    assert_eq!(fs::metadata(&inbox).unwrap().permissions().mode() & 0o077, 0);
    let waiting = fs::read(&inbox).unwrap();
    assert_eq!(ids_in_session(&ledger), ["a"]);

    // A reader died before it emptied the inbox, and then a writer in the middle of its line.
    fs::write(&inbox, [&waiting[..], &waiting[..20]].concat()).unwrap();
    post(&path, "b");
    assert_eq!(ids_in_session(&ledger), ["a", "b"]);
    assert_eq!(ledger.verify().unwrap(), Soundness { checked: 2, damage: None });
}

#[test]
fn many_writers_overflow_the_inbox_and_lose_nothing() {
    let folder = tempdir().unwrap();
    let path = &folder.path().join("ledger");
    thread::scope(|scope| {
        for writer in 0..8 {
            scope.spawn(move || (0..200).for_each(|number| post(path, &format!("{writer}-{number:03}"))));
        }
    });
    assert!(events(path) > 0, "the inbox is bounded");
    let ids = ids_in_session(&Ledger::open(path).unwrap());
    for writer in 0..8 {
        let own = ids.iter().filter(|id| id.starts_with(&format!("{writer}-"))).cloned();
        assert!(own.eq((0..200).map(|number| format!("{writer}-{number:03}"))));
    }
}

#[test]
fn a_damaged_line_in_the_inbox_is_kept_as_a_failure() {
    let folder = tempdir().unwrap();
    let (path, inbox) = (folder.path().join("ledger"), folder.path().join("ledger-inbox"));
    let ledger = Ledger::open(&path).unwrap();
    fs::write(&inbox, "\n{\"at\": \"noon\"}\n{\"at\": 1, \"kind\": \"verd").unwrap();
    post(&path, "a");
    let events = ledger.latest(&Filter::default(), usize::MAX).unwrap();
    assert_eq!(events.iter().map(|event| event.id.as_str()).collect::<Vec<_>>(), ["", "a"]);
    assert_eq!(events[0].body["line"], r#"{"at": "noon"}"#);
}
