//! Checks a property of a parser on damaged copies of valid input.
//!
//! Each round has its number for a seed, so every run tries the same inputs. `COFFERDAM_FUZZ=100` runs a hundred times
//! as many rounds.

use std::cell::Cell;
use std::panic;
use std::sync::Once;

use fastrand::Rng;

/// What trips parsers of any language.
const ODDITIES: [&[u8]; 22] = [
    b"\0",
    b"\xff",
    b"\r",
    b"\n",
    b" ",
    b"\\",
    b"\"",
    b"'",
    b"`",
    b"$(",
    b"${",
    b"{",
    b"}",
    b"(",
    b")",
    b"*",
    b"../",
    b"-1",
    b"0",
    b"18446744073709551615",
    "é".as_bytes(),
    "\u{1f980}".as_bytes(),
];

thread_local! {
    /// Some parsers are run under `catch_unwind`, which is meant for their libraries and would hide our own faults.
    static HAS_PANICKED: Cell<bool> = const { Cell::new(false) };
}

/// Calls `property` with a mutant of one of the samples in each round. It fails by panicking.
pub fn bytes(rounds: u64, samples: &[impl AsRef<[u8]>], mut property: impl FnMut(&[u8])) {
    notice_own_panics();
    let factor = std::env::var("COFFERDAM_FUZZ").ok().and_then(|factor| factor.parse().ok()).unwrap_or(1);
    for seed in 0..rounds * factor {
        let input = Input(mutant(&mut Rng::with_seed(seed), samples));
        property(&input.0);
        assert!(!HAS_PANICKED.take(), "a panic in this project's code was caught");
    }
}

/// As [`bytes`], for a parser that takes UTF-8.
pub fn text(rounds: u64, samples: &[impl AsRef<[u8]>], mut property: impl FnMut(&str)) {
    bytes(rounds, samples, |input| property(&String::from_utf8_lossy(input)));
}

fn mutant(rng: &mut Rng, samples: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let sample = |rng: &mut Rng| samples[rng.usize(..samples.len())].as_ref();
    let span = |rng: &mut Rng, length: usize| {
        let (start, longest) = (rng.usize(..=length), 1 << rng.u32(..7));
        start..length.min(start + rng.usize(..=longest))
    };
    let mut input = sample(rng).to_vec();
    for _ in 0..1 << rng.u32(..3) {
        let (place, other) = (span(rng, input.len()), sample(rng));
        let (place, filling) = match rng.u8(..12) {
            0 => (place.start..input.len(), Vec::new()),
            1 | 2 => (place, Vec::new()),
            3 => (place.clone(), input[place].repeat(rng.usize(2..20))),
            4 | 5 => (place.start..input.len().min(place.start + 1), vec![rng.u8(..)]),
            6..=8 => (place.start..place.start, ODDITIES[rng.usize(..ODDITIES.len())].to_vec()),
            _ => (place, other[span(rng, other.len())].to_vec()),
        };
        input.splice(place, filling);
    }
    input
}

/// Shows itself if the test fails meanwhile.
struct Input(Vec<u8>);

impl Drop for Input {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the input was b\"{}\"", self.0.escape_ascii());
        }
    }
}

fn notice_own_panics() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if info.location().is_some_and(|place| place.file().starts_with("crates/")) {
                HAS_PANICKED.set(true);
            }
            usual(info);
        }));
    });
}
