//! A random script, staged and applied, gives the same tree as the script run plainly.
//!
//! `COFFERDAM_SEEDS=100..200` tries other seeds.

use fastrand::Rng;

use crate::support::{Shop, tree_of};

const NAMES: [&str; 8] = ["a", "b", "docs", "guide", "notes.txt", "$'\\xff'", "'sp ace'", "dist"];

fn path(rng: &mut Rng) -> String {
    (0..*rng.choice(&[1, 1, 1, 2, 2, 3]).unwrap()).map(|_| rng.choice(NAMES).unwrap()).collect::<Vec<_>>().join("/")
}

/// Most of these fail on most trees, and must do so in the same way on both sides.
fn operation(rng: &mut Rng) -> String {
    let (p, q, n) = (path(rng), path(rng), rng.u32(..1000));
    let operation = match rng.u8(..17) {
        0 | 1 => format!("mkdir -p \"$(dirname {p})\"; echo {n} > {p}"),
        2 => format!("echo {n} >> {p}"),
        3 => format!("printf '\\0{n}\\xfe' > {p}"),
        4 => format!(": > {p}"),
        5 | 6 => format!("mkdir -p {p}"),
        7 => format!("rm -rf {p}"),
        8 => format!("rm -rf {p}; mkdir {p}"),
        9 => format!("rm -rf {p}; echo {n} > {p}"),
        10 => format!("mv -T {p} {q}"),
        11 => format!("perl -e 'rename $ARGV[0], $ARGV[1] or die' {p} {q}"),
        12 => format!("test ! -e {q} && cp -rT {p} /tmp/copy-$$ && mv -T /tmp/copy-$$ {q}; rm -rf /tmp/copy-$$"),
        13 => format!("ln -sT {} {p}", rng.choice(NAMES).unwrap()),
        14 => format!("chmod {} {p}", rng.choice(["755", "700", "u+x", "go-r", "g+w"]).unwrap()),
        15 => format!("touch {p}"),
        _ => format!("test -f {p} && sed -i s/1/x/ {p}"),
    };
    format!("{{ {operation}; }} 2>/dev/null && echo yes || echo no\n")
}

fn seeds() -> std::ops::Range<u64> {
    let range = std::env::var("COFFERDAM_SEEDS").unwrap_or("0..24".into());
    let (first, end) = range.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn a_random_script_lands_as_it_runs_plainly() {
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        // Artefacts can't be undone, so half of the seeds do without.
        let third = if seed % 4 < 2 { "dist" } else { "c" };
        let mut script = |length| (0..length).map(|_| operation(&mut rng).replace("dist", third)).collect::<String>();
        let shop = Shop::new();
        // Emptying and deleting files at random is just what these rules are there to stop.
        shop.user_policy("enforcement = \"observe\"\n");
        shop.host(&script(25));
        shop.host("cp -a . ../plain");
        let before = shop.tree();

        // Even seeds gather the commands in one stage. Odd ones land each by itself.
        let flags: &[&str] = if seed % 2 == 0 { &[] } else { &["--apply"] };
        let mut scripts = String::new();
        for _ in 0..4 {
            let script = script(12);
            scripts += &format!("{script}\n");
            assert_eq!(
                shop.run(flags, &script).ok(),
                shop.host(&format!("cd ../plain\n{script}")),
                "seed {seed}:\n{scripts}"
            );
        }
        shop.cofferdam(&["apply"]).ok();
        assert_eq!(shop.tree(), tree_of(&shop.path("../plain")), "seed {seed}:\n{scripts}");

        if flags.is_empty() && third != "dist" {
            shop.cofferdam(&["undo"]).ok();
            assert_eq!(shop.tree(), before, "undoing seed {seed}:\n{scripts}");
        }
    }
}
