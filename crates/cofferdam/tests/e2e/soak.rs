//! Mixed transactions, eight at a time, beside an editor that keeps saving, while processes are killed at random.
//!
//! `COFFERDAM_SOAK=5000` sets their number.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use fastrand::Rng;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::*;

const WORKERS: usize = 8;
const ON_SMALL_DISK: &str = "COFFERDAM_ON_SMALL_DISK";

type Tally = BTreeMap<&'static str, usize>;

/// Each of its transactions writes its own number into several places, which must therefore always agree.
struct Worker<'s> {
    shop: &'s Shop,
    number: usize,
    rng: Rng,
    landed: usize,
    /// The last of its edits to the editor's file that is known to have landed, if no later one may have.
    line: Option<usize>,
    usual_time: Duration,
    tally: Tally,
}

impl Worker<'_> {
    fn transact(&mut self, turn: usize) {
        let w = self.number;
        let stamp = format!(
            "rm -r w{w}/*; mkdir -p w{w}/{turn}/deep; for f in a b {turn}/deep/c; do echo {turn} > w{w}/$f; done
             git update-ref refs/heads/w{w} $(git commit-tree -m {turn} main^{{tree}})"
        );
        let (extra, may_land) = match self.rng.u8(..10) {
            0 => (BREAK_CART.to_owned(), false),
            1 => ("kill -KILL $$".to_owned(), false),
            2 => (format!("mkdir -p dist/{w}; head -c 20000 /dev/zero > dist/{w}/app.js"), true),
            3 => ("sleep 0.3 >/dev/null 2>&1 &".to_owned(), true),
            4 => (format!("mv w{w}/{turn} w{w}/moved; mv w{w}/moved w{w}/{turn}; git status -s"), true),
            5 | 6 => (format!("sed -i 's/^w{w} .*/w{w} {turn}/' notes.txt"), true),
            _ => ("cat notes.txt".to_owned(), true),
        };
        // A transaction lands whatever its status, so one that fails half way must not end by itself.
        let status = self.run(&format!("trap 'kill -KILL $$' ERR\n{stamp}\n{extra}"));
        let is_certain = matches!(status, Some(0 | BLOCKED));
        if !is_certain {
            wait_until("an interrupted landing is dealt with", || self.shop.cofferdam(&["diff"]).status == 0);
        }
        let found = self.stamp();
        let has_landed = found == turn;
        assert!(has_landed || found == self.landed, "turn {turn} of w{w} went from {} to {found}", self.landed);
        assert!(may_land || !has_landed, "turn {turn} of w{w} landed: {extra}");
        assert!(!is_certain || has_landed == (status == Some(0)), "turn {turn} of w{w} ended with {status:?}");
        if extra.starts_with("sed -i 's/^w") && status != Some(BLOCKED) {
            self.line = has_landed.then_some(turn);
        }
        self.landed = found;
        self.count(if has_landed { "landed" } else { "did not land" });
    }

    /// `None` if cofferdam itself was killed.
    fn run(&mut self, script: &str) -> Option<i32> {
        let mut command = self.shop.run_command(&["--apply"], script);
        let (start, mut child) = (Instant::now(), command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        let moment = self.usual_time.mul_f64(self.rng.f64());
        let victim = match self.rng.u8(..100) {
            0..8 => {
                sleep(moment);
                child.kill().ok().map(|()| "callers killed")
            }
            8..20 => self.kill_when_landing(&mut child).then_some("landings killed"),
            20 | 21 => {
                sleep(moment);
                self.keeper().and_then(|pid| kill(pid, Signal::SIGKILL).ok()).map(|()| "keepers killed")
            }
            _ => None,
        };
        let status = child.wait().unwrap().code();
        match victim {
            Some(victim) => self.count(victim),
            None => self.usual_time = start.elapsed(),
        }
        status
    }

    /// Its new files appear one by one, so the first of them shows that the renames have begun.
    fn kill_when_landing(&self, child: &mut std::process::Child) -> bool {
        let first = self.shop.path(&format!("w{}/a", self.number));
        let before = fs::read(&first).ok();
        while child.try_wait().unwrap().is_none() {
            if fs::read(&first).ok() != before {
                return child.kill().is_ok();
            }
            sleep(Duration::from_micros(200));
        }
        false
    }

    /// Its init has the same command line, and is as good a victim.
    fn keeper(&self) -> Option<Pid> {
        let mark = format!("__keeper\0{}\0", self.shop.repo.display());
        fs::read_dir("/proc").unwrap().flatten().find_map(|entry| {
            fs::read_to_string(entry.path().join("cmdline")).ok().filter(|line| line.contains(&mark))?;
            Some(Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
        })
    }

    fn stamp(&self) -> usize {
        let w = self.number;
        let seen = self.shop.host(&format!("cat w{w}/a w{w}/b w{w}/*/deep/c; git log -1 --format=%s w{w} --"));
        let first = seen.lines().next().unwrap();
        assert_eq!(seen, format!("{first}\n").repeat(4), "half a landing of w{w}");
        first.parse().unwrap()
    }

    fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }
}

/// Returns the lines that it has saved.
fn keep_saving(shop: &Shop, is_over: &AtomicBool) -> Vec<String> {
    let save = |line: &String| {
        sleep(Duration::from_millis(fastrand::u64(..400)));
        File::options().append(true).open(shop.path("notes.txt")).unwrap().write_all(line.as_bytes()).is_ok()
    };
    (0..).map(|n| format!("save {n};\n")).take_while(|_| !is_over.load(Ordering::Relaxed)).filter(save).collect()
}

fn keep_filling(shop: &Shop, is_over: &AtomicBool) {
    while !is_over.load(Ordering::Relaxed) {
        let mut filler = File::create(shop.path("../filler")).unwrap();
        sleep(Duration::from_millis(fastrand::u64(..3000)));
        while filler.write_all(&[0; 1 << 16]).is_ok() {}
        filler.set_len(filler.metadata().unwrap().len().saturating_sub(fastrand::u64(..200_000))).unwrap();
        sleep(Duration::from_millis(fastrand::u64(..800)));
    }
    fs::remove_file(shop.path("../filler")).unwrap();
}

fn soak(disk_fills: bool) {
    let turns = std::env::var("COFFERDAM_SOAK").map_or(160, |total| total.parse().unwrap()) / WORKERS;
    let (shop, is_over) = (&Shop::new(), &AtomicBool::new(false));
    shop.host(&format!(
        "for w in $(seq -f w%g {WORKERS}); do mkdir -p $w/0/deep; echo 0 | tee $w/a $w/b $w/0/deep/c; echo $w 0 >> notes.txt
         seq 5 >> notes.txt; done; git add -A; git commit -qm 0; seq -f w%g {WORKERS} | xargs -n1 git branch"
    ));
    let work = |number| {
        let (rng, usual_time) = (Rng::with_seed(number as u64), Duration::from_millis(200));
        let mut worker = Worker { shop, number, rng, landed: 0, line: Some(0), usual_time, tally: Tally::new() };
        (1..=turns).for_each(|turn| worker.transact(turn));
        worker
    };
    let (workers, saves) = thread::scope(|scope| {
        let editor = scope.spawn(|| keep_saving(shop, is_over));
        disk_fills.then(|| scope.spawn(|| keep_filling(shop, is_over)));
        let workers: Vec<_> = (1..=WORKERS).map(|number| scope.spawn(move || work(number))).collect();
        let workers: Vec<_> = workers.into_iter().map(|worker| worker.join()).collect();
        is_over.store(true, Ordering::Relaxed);
        (workers.into_iter().map(Result::unwrap).collect::<Vec<_>>(), editor.join().unwrap())
    });

    shop.transact("echo last > last.txt").ok();
    shop.cofferdam(&["sandbox", "remove", "--yes"]).ok();
    // A save that meets a landing which is being taken back is rescued into a file beside it.
    let (notes, mut tally) = (shop.host("cat notes.txt*"), Tally::from([("saves", saves.len())]));
    assert_eq!(saves.iter().find(|line| !notes.contains(*line)), None, "a save is lost");
    for worker in workers {
        assert_eq!(worker.stamp(), worker.landed);
        assert!(worker.line.is_none_or(|turn| notes.contains(&format!("w{} {turn}\n", worker.number))), "{notes}");
        worker.tally.into_iter().for_each(|(what, count)| *tally.entry(what).or_default() += count);
    }
    println!("{tally:?}");
    assert!(tally["landed"] > 0 && tally["landings killed"] > 0, "{tally:?}");
    assert_nothing_is_left(shop);
}

fn assert_nothing_is_left(shop: &Shop) {
    let home = shop.home.to_str().unwrap();
    wait_until("no process has a mount of it", || {
        let mut processes = fs::read_dir("/proc").unwrap().flatten();
        !processes.any(|it| fs::read_to_string(it.path().join("mountinfo")).unwrap_or_default().contains(home))
    });
    wait_until("its keeper is gone", || !is_running(home));
    let litter = "find . ~/.local/state -path '*/sandboxes/*' -o -name '*landing*' -o -path './*.lock'";
    assert_eq!(shop.host(litter), "");
    shop.host("git fsck --no-dangling");
    shop.cofferdam(&["log", "--verify"]).ok();
}

#[test]
fn nothing_is_lost_torn_or_leaked() {
    soak(false);
}

#[test]
fn nor_on_a_disk_that_fills() {
    if std::env::var_os(ON_SMALL_DISK).is_some() {
        return soak(true);
    }
    let (shop, this) = (Shop::new(), std::env::current_exe().unwrap());
    let script = "mkdir ~/disk; mount -t tmpfs -o size=400m x ~/disk
        TMPDIR=~/disk exec \"$0\" --exact soak::nor_on_a_disk_that_fills --nocapture";
    let mut command = shop.command("unshare");
    command.args(["-Urm", "sh", "-ec", script]).arg(this).env(ON_SMALL_DISK, "1");
    command.envs(std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"COFFERDAM_")));
    print!("{}", Done::of(&mut command).says("1 passed").ok());
}
