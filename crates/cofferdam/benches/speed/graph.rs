//! The import graph beside import-linter and dependency-cruiser: whether they agree, and how long a verdict takes.
//!
//! It fetches pinned code bases and peers with pip and npm.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::bench::{PROGRAM, Project, django, fetched, medians, report, time};

const MOST_RESIDENT_MB: f64 = 300.0;
const GRIMP: &str = "import grimp, json, os, sys
graph = grimp.build_graph(sys.argv[1], cache_dir=None, exclude_type_checking_imports=sys.argv[2] == 'erased')
def file(module):
    path = module.replace('.', '/')
    return path + '/__init__.py' if os.path.isdir(path) else path + '.py'
json.dump([(file(a), file(b)) for a in graph.modules for b in graph.find_modules_directly_imported_by(a)], sys.stdout)";

type Edges = BTreeSet<(String, String)>;

/// An import that breaks no rule, though it takes a search of all that it leads to before that is known.
struct Edit {
    file: &'static str,
    import: &'static str,
    comment: &'static str,
}

pub fn measure() {
    let django = python_project(django(), "django", "utils", "contrib.gis");
    let home_assistant = python_project(home_assistant(), "homeassistant", "auth", "scripts");
    let [rxjs, effect] = ["rxjs@7.8.2", "effect@3.18.4"].map(typescript_project);

    let lint_imports = python_peers().join("bin/lint-imports");
    let lint_imports = lint_imports.to_str().unwrap();
    let edit = Edit { file: "django/contrib/sitemaps/views.py", import: "import django.db.models", comment: "#" };
    verdict("Django, against cached import-linter", &django, &edit, || django.command(lint_imports, &[]), 20);
    let (file, import) = ("homeassistant/components/hue/light.py", "import homeassistant.components.http");
    let peer = || home_assistant.command(lint_imports, &[]);
    verdict("Home Assistant, against the same", &home_assistant, &Edit { file, import, comment: "#" }, peer, 50);
    let edit = Edit { file: "src/internal/operators/pluck.ts", import: "import '../observable/timer';", comment: "//" };
    let peer = || depcruise(&rxjs, &["-c", "rule.json", "--cache", "--cache-strategy", "content"]);
    verdict("RxJS, against cached dependency-cruiser", &rxjs, &edit, peer, 50);
    from_nothing(&home_assistant, lint_imports);

    println!("\n| Edges | cofferdam | Peer | Only cofferdam | Only the peer |\n|---|---|---|---|---|");
    for erased in [false, true] {
        compare("Django", &django, &grimp(&django, "django", erased), erased);
        compare("Home Assistant", &home_assistant, &grimp(&home_assistant, "homeassistant", erased), erased);
        compare("RxJS", &rxjs, &cruised(&rxjs, erased), erased);
        compare("Effect", &effect, &cruised(&effect, erased), erased);
    }
}

/// Each side sees a file that has just been written. cofferdam is given the edit as a patch; the peer finds it on disk.
fn verdict(name: &str, project: &Project, edit: &Edit, peer: impl Fn() -> Command, times_faster: u32) {
    let path = project.root.join(edit.file);
    let original = fs::read_to_string(&path).unwrap();
    for (what, line) in [("a comment", edit.comment), ("an import", edit.import)] {
        let edited = || format!("{original}{line} {} {}\n", edit.comment, fastrand::u64(..));
        let mut own = || {
            fs::write(&path, edited()).unwrap();
            project.shell(&format!("git diff -- {} > ../edit.patch", edit.file));
            fs::write(&path, &original).unwrap();
            project.cofferdam(&["check", "--patch", "../edit.patch"])
        };
        let mut other = || {
            fs::write(&path, edited()).unwrap();
            time(&mut peer())
        };
        let [own, other] = medians(9, [&mut own, &mut other]);
        report(&format!("the verdict on {what} added to {name}"), own, other, 1.0 / f64::from(times_faster));
    }
    fs::write(&path, original).unwrap();
}

fn from_nothing(project: &Project, lint_imports: &str) {
    let forget = || project.shell("rm -rf ~/.local/state/cofferdam");
    let mut own = || -> Duration {
        forget();
        project.cofferdam(&["graph"])
    };
    let [own, peer] = medians(5, [&mut own, &mut || time(&mut project.command(lint_imports, &["--no-cache"]))]);
    report("Home Assistant's graph from nothing, against uncached import-linter", own, peer, 1.0);
    forget();
    let resident = project.peak_megabytes(&["graph"]);
    let missed = if resident < MOST_RESIDENT_MB { "" } else { ", missed" };
    println!("| the same, most resident | {resident:.0} MB | | | {MOST_RESIDENT_MB} MB{missed} |");
}

/// Each difference goes to stderr.
fn compare(name: &str, project: &Project, theirs: &Edges, erased: bool) {
    let graph = output(&mut project.command(PROGRAM, &["graph", "--json"]));
    let mut ours = Edges::new();
    for (from, imported) in graph["files"].as_object().unwrap() {
        let kept = imported.as_object().unwrap().iter().filter(|(_, kind)| !erased || *kind != "type-only");
        ours.extend(kept.map(|(to, _)| (from.clone(), to.clone())));
    }
    let name = format!("{name}{}", if erased { ", without type-only edges" } else { "" });
    let [only_ours, only_theirs] =
        [("cofferdam", &ours, theirs), ("the peer", theirs, &ours)].map(|(who, one, other)| {
            one.difference(other).inspect(|(from, to)| eprintln!("{name}: only {who} has {from} → {to}")).count()
        });
    println!("| {name} | {} | {} | {only_ours} | {only_theirs} |", ours.len(), theirs.len());
}

fn grimp(project: &Project, package: &str, erased: bool) -> Edges {
    let python = python_peers().join("bin/python");
    let args = ["-c", GRIMP, package, if erased { "erased" } else { "all" }];
    serde_json::from_value(output(&mut project.command(python.to_str().unwrap(), &args))).unwrap()
}

fn cruised(project: &Project, erased: bool) -> Edges {
    let graph = output(&mut depcruise(project, &["-c", if erased { "erased.json" } else { "all.json" }, "-T", "json"]));
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let edges = graph["modules"].as_array().unwrap().iter().flat_map(|module| {
        module["dependencies"].as_array().unwrap().iter().map(|to| (text(&module["source"]), text(&to["resolved"])))
    });
    edges.collect()
}

fn output(command: &mut Command) -> Value {
    let output = command.stdout(Stdio::piped()).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", output.status);
    serde_json::from_slice(&output.stdout).unwrap()
}

/// cofferdam has two rules to judge, and the peer one.
fn policy(to: &str) -> String {
    format!(
        "[[rule]]\nid = 'boundary'\nkind = 'forbid-import'\npaths = ['**']\nexcept = ['{to}']\nto = ['{to}']\n\
         [[rule]]\nid = 'cycles'\nkind = 'no-cycles'\n"
    )
}

fn python_project(source: PathBuf, package: &str, from: &str, to: &str) -> Project {
    let project = Project::new(&format!("cp -r '{}/{package}' .", source.display()));
    let contract = format!(
        "[importlinter]\nroot_package = {package}\n[importlinter:contract:1]\nname = boundary\ntype = forbidden\n\
         allow_indirect_imports = true\nsource_modules = {package}.{from}\nforbidden_modules = {package}.{to}\n"
    );
    fs::write(project.root.join(".importlinter"), contract).unwrap();
    fs::write(project.root.join("cofferdam.toml"), policy(&format!("{package}/{}/**", to.replace('.', "/")))).unwrap();
    project
}

fn typescript_project(package: &str) -> Project {
    let source = fetched(
        package,
        &format!(
            "npm pack -s {package}; tar xzf *.tgz --strip-components=1 package/src package/package.json; rm *.tgz"
        ),
    );
    let project = Project::new(&format!("cp -r '{}'/. .", source.display()));
    let (types, only_src) = (r#""tsPreCompilationDeps": true, "parser": "tsc""#, r#""includeOnly": "^src/""#);
    let rule = r#"{"name": "boundary", "from": {"path": "^src/internal/operators/"}, "to": {"path": "^src/testing/"}}"#;
    for (name, rules, options) in
        [("rule", rule, types), ("all", "", &format!("{types}, {only_src}")), ("erased", "", only_src)]
    {
        let config = format!(r#"{{"forbidden": [{rules}], "options": {{{options}, "skipAnalysisNotInRules": true}}}}"#);
        fs::write(project.root.join(format!("{name}.json")), config).unwrap();
    }
    fs::write(project.root.join("cofferdam.toml"), policy("src/testing/**")).unwrap();
    project
}

fn depcruise(project: &Project, args: &[&str]) -> Command {
    let programs = fetched(
        "dependency-cruiser-18.9.1",
        "npm install -s --prefix . node@22 dependency-cruiser@18.9.1 typescript@5.9.3",
    );
    let [node, depcruise] = ["node", "depcruise"].map(|name| programs.join("node_modules/.bin").join(name));
    project.command(node.to_str().unwrap(), &[&[depcruise.to_str().unwrap(), "src"], args].concat())
}

fn home_assistant() -> PathBuf {
    fetched(
        "homeassistant-2025.10.1",
        "python3 -m pip download -q --no-deps --only-binary :all: --python-version 3.13.2 homeassistant==2025.10.1
         python3 -m zipfile -e *.whl .; rm *.whl",
    )
}

/// A virtual environment can't be moved, so it is made in its final place.
fn python_peers() -> PathBuf {
    let peers = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("import-linter-2.18");
    if !peers.join("bin/lint-imports").exists() {
        let script = "python3 -m venv \"$0\"; \"$0/bin/pip\" install -q import-linter==2.18 grimp==3.21";
        time(Command::new("bash").args(["-ec", script]).arg(&peers));
    }
    peers
}
