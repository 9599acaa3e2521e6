mod network;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::LazyLock;

use cofferdam_core::Decision;
use rustix::fs::{CWD, Mode, mkfifoat};
use tempfile::TempDir;

use crate::Scope::{Managed, Project, User};
use crate::{
    At, BuiltIn, Catalogue, Enforcement, Kind, KindReader, Locations, PROJECT_FILE, Policy, ProjectPolicy, Result,
    Rule, Scope, Sources, Table, Untrusted,
};

const SCOPE_RULE: &str = "[[rule]]\nid = 'docs-only'\nkind = 'scope'\npaths = ['docs/**']\n";

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
    let built_ins = [
        ("syntax", Decision::Block),
        ("secrets", Decision::Block),
        ("scope", Decision::Block),
        ("protected-paths", Decision::Escalate),
    ];
    Catalogue {
        built_ins: built_ins.map(|(id, decision)| BuiltIn { id, decision, at: At::Write }).into(),
        kinds: vec![KindReader::of::<OnlyThese>()],
    }
});

#[derive(Debug, PartialEq, Eq)]
struct OnlyThese;

impl Kind for OnlyThese {
    const NAME: &'static str = "scope";
    const ABOUT: &'static str = "";

    fn read(_: &mut Table<'_>) -> Result<Self> {
        Ok(Self)
    }

    fn in_words(&self, _: &Rule) -> String {
        String::new()
    }

    fn validate(&self, rule: &Rule, table: &Table<'_>) -> Result<()> {
        table.require(rule, "`paths`", !rule.paths.is_empty())
    }
}

struct Machine {
    folder: TempDir,
    locations: Locations,
    trust_file: PathBuf,
}

impl Machine {
    fn with(files: &[(Scope, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let at = |name| folder.path().join(name);
        let locations = Locations {
            home: "/home/a".into(),
            managed_policy: at("etc"),
            user_policy: at("user"),
            state: at("state"),
        };
        let machine = Self { trust_file: at("state/shop/trust"), folder, locations };
        files.iter().for_each(|&(scope, text)| machine.write(scope, text));
        machine
    }

    fn path(&self, scope: Scope) -> PathBuf {
        match scope {
            Managed => self.locations.managed_policy.clone(),
            User => self.locations.user_policy.clone(),
            Project => self.folder.path().join(PROJECT_FILE),
        }
    }

    fn write(&self, scope: Scope, content: impl AsRef<[u8]>) {
        fs::write(self.path(scope), content).unwrap();
    }

    fn sources(&self) -> Sources<'_> {
        let Self { folder, locations, trust_file } = self;
        Sources {
            catalogue: &CATALOGUE,
            locations,
            workspace: folder.path(),
            trust_file,
            project: ProjectPolicy::OnDisk,
        }
    }

    fn load(&self) -> Policy {
        Policy::load(&self.sources()).unwrap()
    }

    fn error(&self) -> String {
        Policy::load(&self.sources()).unwrap_err().to_string()
    }

    fn untrusted(&self) -> Option<Untrusted> {
        Untrusted::find(&self.sources()).unwrap()
    }
}

fn paths<const N: usize>(texts: [&str; N]) -> [PathBuf; N] {
    texts.map(PathBuf::from)
}

#[test]
fn empty_and_relative_xdg_folders_are_ignored() {
    let found = Locations::resolve(Some("/home/a".into()), Some("".into()), Some("state".into())).unwrap();
    let expected = paths(["/home/a/.config/cofferdam/policy.toml", "/home/a/.local/state/cofferdam"]);
    assert_eq!([found.user_policy, found.state], expected);
    assert!(Locations::resolve(Some("home".into()), None, None).is_err());
}

#[test]
fn lists_add_up_and_paths_become_absolute() {
    let machine = Machine::with(&[]);
    assert_eq!(machine.load(), Policy::default());
    machine.write(Managed, "sandbox.hide = ['/srv/keys']");
    machine.write(User, "sandbox.hide = ['~/x/../customers/', '/srv/keys']");
    machine.write(Project, format!("sandbox.hide = ['./data']\n{SCOPE_RULE}"));
    let policy = machine.load();
    assert_eq!(
        policy.sandbox.hide,
        ["/srv/keys".into(), "/home/a/customers".into(), machine.folder.path().join("data")]
    );
    assert_eq!(policy.sandbox.firmly_hidden, paths(["/srv/keys"]));
    assert!(policy.rules[0].origin.ends_with("cofferdam.toml:2") && policy.notices.is_empty());
}

#[test]
fn a_mistake_is_shown_with_its_line_and_the_way_out() {
    for (text, expected) in [
        ("[sandbox]\nhdie = []", "user:2: unknown key `hdie`; did you mean `hide`?\n    2 | hdie = []"),
        ("[[rules]]", "did you mean `rule`?"),
        ("enforcement = 'Observ'", "unknown value `Observ`; did you mean `observe`?"),
        ("[[rule]]\nid = 'syntax'\ndecision = 'allow'", ":3: unknown value `allow`; expected one of `block`,"),
        (
            "\n[[rule]]\nid = 'sintax'",
            ":2: the rule `sintax` needs a `kind`, or else a built-in's id; did you mean `syntax`",
        ),
        ("[[rule]]\nid = 'syntax'\nexcept = ['a[']", ":3: error parsing glob"),
        ("[[rule]]\nid = 'scope'\npaths = ['db/**']", "add `kind = \"scope\"`"),
        ("[[rule]]\nid = 'x'\nkind = 'scope'", "needs `paths`"),
        ("[[rule]]\nid = 'x'\nkind = 'scope'\npaths = [\n'a',\n'b[',\n]", ":6: error parsing glob"),
        ("[[rule]]\nid = 'x'\nkind = 'scope'\npath = ['a']", ":4: unknown key `path` for a `scope` rule; did you mean"),
        ("[[rule]]\nid = 'x'\nkind = 'scop'", ":3: unknown value `scop`; did you mean `scope`"),
        ("[[rule]]\nid = 'secrets'\nat = 'handover'", "cannot wait"),
        ("[rule]\nid = 'syntax'", "[[name]]"),
        (&SCOPE_RULE.repeat(2), ":5: the id `docs-only` is taken on line 1"),
        ("sandbox = 1", "expected a table"),
        ("[sandbox]\nhide = '~/x'", "a list in square brackets"),
        ("[sandbox]\nhide = ['$HOME/x']", "only `~/` is expanded"),
        ("[sandbox]\nmax_memory = 'lots'", ":2: expected a size"),
        ("[sandbox]\nidle = 10", ":2: expected a duration"),
        ("\"\\u001b[2J\" = 1 # \u{202e}", "`\\u{1b}[2J`"),
        ("min_version = '99.1'\n[weather]", "needs cofferdam 99.1.0 or later"),
        ("min_version = '0.1'\n[weather]", "unknown key `weather`"),
        ("version = 2", "please upgrade"),
        (&format!("a = {}", "[".repeat(100_000)), "user:1:"),
    ] {
        let error = Machine::with(&[(User, text)]).error();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn how_a_file_was_saved_makes_no_difference() {
    let text = format!("{SCOPE_RULE}why = '''\ncafé\nau lait'''\n");
    let machine = Machine::with(&[(User, &text)]);
    let clean = machine.load();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    let (little, big) = (u16::to_le_bytes, u16::to_be_bytes);
    for saved in [utf16(&windows, little), utf16(&windows, big), utf16(&text, little), windows.into_bytes()] {
        machine.write(User, saved);
        assert_eq!(machine.load(), clean);
    }
    machine.write(User, b"\n# caf\xe9");
    assert!(machine.error().contains(":2: this line is not UTF-8"));
}

#[test]
fn what_cannot_be_read_is_never_taken_for_absent() {
    let error = |scope, make: &dyn Fn(PathBuf)| {
        let machine = Machine::with(&[]);
        make(machine.path(scope));
        machine.error()
    };
    assert!(error(Project, &|path| mkfifoat(CWD, path, Mode::RUSR).unwrap()).contains("FIFO"));
    assert!(error(Managed, &|path| fs::create_dir(path).unwrap()).contains("a folder"));
    assert!(error(User, &|path| symlink("missing", path).unwrap()).contains("leads nowhere"));
    assert!(error(Project, &|path| symlink("user", path).unwrap()).contains("is a link"));
    assert!(error(User, &|path| fs::File::create(path).unwrap().set_len(1 << 32).unwrap()).contains("1 MiB"));
}

#[test]
fn no_lower_scope_lifts_a_managed_entry() {
    let managed = "enforcement = 'enforce'\n[sandbox]\nhide = ['/srv']\nmax_memory = '1GiB'\nmax_processes = 100\n\
                   [[rule]]\nid = 'secrets'";
    let lower = "enforcement = 'observe'\n[sandbox]\nexpose = ['/srv/a']\nmax_memory = '2GiB'\nmax_processes = 50\n\
                 [[rule]]\nid = 'secrets'\ndecision = 'observe'\nexcept = ['**']\npaths = ['x']";
    let mut expected = Machine::with(&[(Managed, managed)]).load();
    expected.sandbox.max_processes = Some(50);
    for scope in [User, Project] {
        let machine = Machine::with(&[(Managed, managed), (scope, lower)]);
        let mut policy = machine.load();
        assert_eq!(policy.notices.drain(..).count(), 6);
        policy.rules[0].origin.clone_from(&expected.rules[0].origin);
        assert_eq!(policy, expected);
        assert!(machine.untrusted().is_none());
    }
}

#[test]
fn each_loosening_by_a_project_waits_for_trust() {
    for text in [
        "enforcement = 'observe'",
        "sandbox.expose = ['~/.ssh']",
        "sandbox.caches = ['~/.cache/x']",
        "sandbox.worktrees = ['..']",
        "sandbox.artefacts = ['src']",
        "sandbox.pass_env = ['TOKEN']",
        "sandbox.max_staged = '2GiB'",
        "sandbox.idle = '1h'",
        "rule = [{ id = 'syntax', decision = 'escalate' }]",
        "rule = [{ id = 'syntax', except = ['a/**'] }]",
        "rule = [{ id = 'syntax', paths = ['a/**'] }]",
        "rule = [{ id = 'protected-paths', decision = 'escalate' }]",
    ] {
        let user = "sandbox.max_staged = '1GiB'\nrule = [{ id = 'protected-paths', decision = 'block' }]";
        let machine = Machine::with(&[(User, user)]);
        let before = machine.load();
        machine.write(Project, text);
        let mut waiting = machine.load();
        assert!(waiting.notices.remove(0).contains("cofferdam trust"));
        assert_eq!(waiting, before, "{text}");
        machine.untrusted().unwrap().accept().unwrap();
        let trusted = machine.load();
        assert!(trusted != before && trusted.notices.is_empty() && machine.untrusted().is_none(), "{text}");
    }
}

#[test]
fn until_trusted_again_the_old_loosening_and_the_new_tightening_hold() {
    let machine = Machine::with(&[(Project, "enforcement = 'observe'\nsandbox.expose = ['/a', '/b']")]);
    let shown = machine.untrusted().unwrap();
    let edited = "enforcement = 'enforce'\nsandbox = { expose = ['/c'], hide = ['/b'] }\n\
                  rule = [{ id = 'protected-paths', decision = 'block' }]";
    machine.write(Project, edited);
    shown.accept().unwrap();
    let policy = machine.load();
    assert_eq!(policy.sandbox.expose, paths(["/a"]));
    assert_eq!((policy.enforcement, policy.rules[0].decision), (Enforcement::Enforce, Some(Decision::Block)));
    assert_eq!(machine.untrusted().unwrap().entries, ["let the sandbox read \"/c\""]);

    machine.write(Project, "sandbox.expose = ['/b'] # only takes away");
    assert_eq!(machine.load().sandbox.expose, paths(["/b"]));
    assert!(machine.untrusted().is_none());
}

#[test]
fn a_given_version_replaces_the_one_on_disk() {
    let machine = Machine::with(&[(Project, "broken")]);
    let load = |given| Policy::load(&Sources { project: ProjectPolicy::Given(given), ..machine.sources() }).unwrap();
    assert_eq!(load(None), Policy::default());
    assert_eq!(load(Some(SCOPE_RULE.into())).rules[0].id, "docs-only");
}
