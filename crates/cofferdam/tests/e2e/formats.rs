//! What a released version has stored opens whole. `scripts/make-state-fixture` records the folders.

use crate::support::Shop;

const HOMES: [&[u8]; 1] = [include_bytes!("../fixtures/home-0.1.0.tar.gz")];

const RESTORE: &str =
    "mkdir ~/old; tar xzf ~/old.tar.gz --xattrs -C ~/old; mount --bind ~/old /mnt; export HOME=/mnt; cd ~/shop
    trap 'cofferdam sandbox stop >/dev/null' ERR EXIT";
const CARRY_ON: &str = r#"
    id_of() { cofferdam log --json "$@" | sed -n 's/.*"id": *"\([^"]*\)".*/\1/p' | head -1; }
    {
        cofferdam log --verify; cofferdam log | grep 'ls docs'; cofferdam blame landed.txt:1 | grep 'echo landed'
        cofferdam network list | grep api.example.test; SHOP_TOKEN=trusted cofferdam run --apply -- printenv SHOP_TOKEN
        cofferdam undo
        sed -i 19s/.*/mine/ notes.txt; cofferdam apply
        cofferdam approve "$(id_of --decision escalate)"
        cofferdam run --amend "$(id_of --decision block)" -- sed -i 's/(:/(): pass/' blocked.py
        SANDBOX_PROVIDER=local cofferdam worker --until-idle
        cofferdam log --verify
    } >&2
    git status --porcelain; git tag; grep '[a-z]' notes.txt blocked.py; git show "$(git branch --list 'cofferdam/*' | xargs):fixed.txt"
"#;
const OUTCOME: &str = " D docs/old.md\n D gone.txt\n M notes.txt\n?? CODEOWNERS\n?? blocked.py\n?? docs/new.md\nv1
notes.txt:staged\nnotes.txt:mine\nblocked.py:def f(): pass\nfixed\n";

#[test]
fn the_ledger_stages_trust_and_tasks_of_each_release_carry_on() {
    for home in HOMES {
        let shop = Shop::new();
        shop.write("../old.tar.gz", home);
        assert_eq!(shop.in_namespace(&format!("{RESTORE}\n{CARRY_ON}")).ok(), OUTCOME);
    }
}
