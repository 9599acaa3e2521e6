//! What a path says about the kind of file that is there.

use cofferdam_core::RepoPath;

#[rustfmt::skip]
const VENDORED: &[&str] = &[
    ".yarn", "3rdparty", "_vendor", "bower_components", "node_modules", "site-packages", "third-party", "third_party",
    "thirdparty", "vendor", "vendored",
];
const GENERATED: &[&str] = &["__generated__", "_generated", "dist", "generated"];
const GENERATED_ENDINGS: &[&str] =
    &[".bundle.js", ".gen.go", ".gen.ts", ".map", ".min.css", ".min.js", ".pb.go", "_pb2.py"];
const LOCKFILE_ENDINGS: &[&str] =
    &[".lock", "-lock.json", "-lock.yaml", ".lock.json", ".lockfile", "go.sum", "shrinkwrap.json"];
#[rustfmt::skip]
const FIXTURES: &[&str] = &[
    "__snapshots__", "__testfixtures__", "baselines", "compile-fail", "compile_fail", "corpus", "golden", "snapshots",
    "test-data", "test_data", "testdata",
];
const TESTS: &[&str] = &["__mocks__", "__tests__", "e2e", "spec", "specs", "test", "testing", "tests", "testsuite"];
/// Below a test folder, these hold what the tests read.
const TEST_INPUTS: &[&str] = &["cases", "data", "input", "inputs", "resources", "samples"];
const BROKEN_ON_PURPOSE: &[&str] =
    &["bad", "broken", "corrupt", "invalid", "malformed", "syntax-error", "syntax_error"];
const TEMPLATES: &[&str] = &["_templates", "blueprints", "scaffold", "skeleton", "stubs", "template", "templates"];
const EXAMPLES: &[&str] = &["demo", "doc", "docs", "example", "examples", "samples"];
const PROSE: &[&str] = &["adoc", "markdown", "md", "mdc", "mdx", "org", "prompt", "qmd", "rmd", "rst", "tex", "txt"];

/// A path in lower case.
pub(crate) struct Place(String);

impl Place {
    pub fn of(path: &RepoPath) -> Self {
        Self(path.to_str_lossy().to_ascii_lowercase())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_vendored(&self) -> bool {
        self.is_below(VENDORED)
    }

    pub fn is_generated(&self) -> bool {
        self.is_below(GENERATED) || self.ends_with(GENERATED_ENDINGS) || self.name().contains(".generated.")
    }

    pub fn is_lockfile(&self) -> bool {
        self.ends_with(LOCKFILE_ENDINGS)
    }

    /// Input or expected output of a test, which may be broken on purpose.
    pub fn is_fixture(&self) -> bool {
        let is_fixture_folder = |folder: &str| {
            FIXTURES.contains(&folder) || folder.split(['_', '-']).any(|word| matches!(word, "fixture" | "fixtures"))
        };
        let is_broken = |name: &str| BROKEN_ON_PURPOSE.iter().any(|word| name.contains(word)) && !is_test_name(name);
        let is_compiler_test = self.0.contains("tests/ui/") && self.0.ends_with(".rs");
        self.folders().any(is_fixture_folder)
            || self.0.ends_with(".snap")
            || is_compiler_test
            || self.below_tests().any(|name| TEST_INPUTS.contains(&name) || name.ends_with("data") || is_broken(name))
    }

    pub fn is_in_templates(&self) -> bool {
        let is_template_folder = |folder: &str| folder.split(['-', '.']).any(|word| TEMPLATES.contains(&word));
        self.folders().any(|folder| is_template_folder(folder) || folder.ends_with("_template"))
            || [".j2", ".jinja", ".tmpl", ".tpl", "template."].iter().any(|part| self.name().contains(part))
            || self.0.contains("{{")
    }

    pub fn is_prose(&self) -> bool {
        self.name().rsplit_once('.').is_some_and(|(_, extension)| PROSE.contains(&extension))
    }

    pub fn is_test(&self) -> bool {
        self.is_below(TESTS) || self.is_named_as_test()
    }

    pub fn is_named_as_test(&self) -> bool {
        is_test_name(self.name())
    }

    /// Tests, documentation and examples, where made-up values are the rule.
    pub fn is_illustrative(&self) -> bool {
        // The folders below are a package's name, such as `com.example`.
        let packages = ["src/main/java/", "src/main/kotlin/", "src/main/scala/"].iter().find_map(|it| self.0.find(it));
        let project = Self(self.0[..packages.unwrap_or(self.0.len())].to_owned());
        self.is_test() || project.is_below(EXAMPLES) || self.is_fixture()
    }

    fn folders(&self) -> impl Iterator<Item = &str> {
        self.0.rsplit('/').skip(1)
    }

    fn below_tests(&self) -> impl Iterator<Item = &str> {
        self.0.split('/').skip_while(|name| !TESTS.contains(name)).skip(1)
    }

    fn is_below(&self, folders: &[&str]) -> bool {
        self.folders().any(|folder| folders.contains(&folder))
    }

    fn ends_with(&self, endings: &[&str]) -> bool {
        endings.iter().any(|ending| self.0.ends_with(ending))
    }
}

fn is_test_name(name: &str) -> bool {
    name.starts_with("test_") || ["test.", "tests.", "spec."].iter().any(|ending| has_word_ending(name, ending))
}

fn has_word_ending(name: &str, ending: &str) -> bool {
    name.match_indices(ending)
        .any(|(at, _)| at == 0 || name[..at].ends_with(['_', '.', '-']) || name.ends_with(".java"))
}

/// Whether a file is vendored, generated or a fixture, and so says nothing about how the team writes code.
pub fn is_foreign_source(path: &RepoPath) -> bool {
    let place = Place::of(path);
    place.is_vendored() || place.is_generated() || place.is_fixture()
}

/// Whether the path is in a git folder.
pub(crate) fn is_gits_own(path: &RepoPath) -> bool {
    // Outside the workspace, a git folder may have any name, and a new worktree's files are ordinary ones.
    let is_outside = path.components().next() == Some(b"..");
    let is_gits = |name: &[u8]| is_outside && (name.ends_with(b".git") || name == b"hooks");
    path.components().any(|name| name.eq_ignore_ascii_case(b".git") || is_gits(name))
}

/// Whether the text starts with a note that a program wrote it.
pub(crate) fn says_generated(text: &str) -> bool {
    let head = text[..text.floor_char_boundary(1000)].to_ascii_lowercase();
    head.contains("@generated") || head.contains("generated") && head.contains("do not edit")
}
