//! Timing side by side, in a throwaway home folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub const PROGRAM: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/cofferdam");
const PEAK_RESIDENT: &str = "import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";

/// Copies the program, as an installer does. The linker's own output lies in the page cache in small pieces, and starts
/// a quarter more slowly until it has been evicted.
pub fn install() {
    let _ = fs::remove_file(PROGRAM);
    fs::copy(env!("CARGO_BIN_EXE_cofferdam"), PROGRAM).unwrap();
}

/// One run of something, which returns how long the part that counts took.
pub type Trial<'a> = &'a mut dyn FnMut() -> Duration;

/// The median of each trial. Every round runs them all in a new order, after one round to warm up.
pub fn medians<const N: usize>(rounds: usize, trials: [Trial<'_>; N]) -> [Duration; N] {
    let mut times: [Vec<Duration>; N] = std::array::from_fn(|_| Vec::new());
    let mut order: Vec<usize> = (0..N).collect();
    for round in 0..=rounds {
        fastrand::shuffle(&mut order);
        for &trial in &order {
            let time = trials[trial]();
            times[trial].extend((round > 0).then_some(time));
        }
    }
    times.map(|mut times| {
        times.sort();
        times[times.len() / 2]
    })
}

/// Prints one row. `target` is the highest ratio that meets it.
pub fn report(measure: &str, own: Duration, peer: Duration, target: f64) {
    let ratio = own.as_secs_f64() / peer.as_secs_f64();
    let digits = if ratio < 0.1 { 3 } else { 2 };
    println!(
        "| {measure} | {own:.2?} | {peer:.2?} | {ratio:.digits$} | {target}{} |",
        if ratio <= target { "" } else { ", missed" }
    );
}

/// Runs a command that must succeed.
pub fn time(command: &mut Command) -> Duration {
    let start = Instant::now();
    let status = command.status().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let elapsed = start.elapsed();
    assert!(status.success(), "{command:?}: {status}");
    elapsed
}

/// A folder of downloads that is kept between runs. `script` fills it once, with the user's own package settings.
pub fn fetched(name: &str, script: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    if !folder.exists() {
        let partial = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        time(Command::new("bash").args(["-ec", script]).current_dir(&partial).stdout(Stdio::null()));
        fs::rename(partial.keep(), &folder).unwrap();
    }
    folder
}

pub fn django() -> PathBuf {
    fetched(
        "django-5.2.7",
        "python3 -m pip download -q --no-deps Django==5.2.7; python3 -m zipfile -e *.whl .; rm *.whl",
    )
}

/// A program that still has to be looked up is started by `fork`, which would add most of a millisecond to a peer's time.
fn located(program: &str) -> PathBuf {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_file());
    found.unwrap_or_else(|| program.into())
}

/// A git repository in a home folder of its own.
pub struct Project {
    pub home: TempDir,
    pub root: PathBuf,
}

impl Project {
    /// `script` makes its files, which are then committed.
    pub fn new(script: &str) -> Self {
        let home = TempDir::with_prefix("cofferdam-bench-").unwrap();
        let project = Self { root: home.path().join("project"), home };
        fs::create_dir(&project.root).unwrap();
        project.shell(script);
        project.shell("git init -q; git add -A; git -c user.name=Dev -c user.email=dev@example.test -c gc.auto=0 commit -qm start; sync");
        project
    }

    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(located(program));
        command.args(args).current_dir(&self.root).env_clear().stdin(Stdio::null()).stdout(Stdio::null());
        command.env("HOME", self.home.path()).envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command
    }

    pub fn shell(&self, script: &str) -> Duration {
        time(&mut self.command("bash", &["-ec", script]))
    }

    pub fn cofferdam(&self, args: &[&str]) -> Duration {
        time(&mut self.command(PROGRAM, args))
    }

    /// The most that one run of cofferdam has resident.
    pub fn peak_megabytes(&self, args: &[&str]) -> f64 {
        let mut python = self.command("python3", &["-c", PEAK_RESIDENT, PROGRAM]);
        let kilobytes = String::from_utf8(python.args(args).stdout(Stdio::piped()).output().unwrap().stdout).unwrap();
        kilobytes.trim().parse::<f64>().unwrap() * 1024.0 / 1e6
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        let _ = self.command(PROGRAM, &["sandbox", "remove", "--yes"]).stderr(Stdio::null()).status();
    }
}
