use cofferdam_core::Surroundings;
use cofferdam_policy::AutoList;
use cofferdam_shell::{Call, Machine, Script, Word};

use super::Site;
use super::files::{Access, Touch};
use super::pattern::{self, has};
use super::ruling::quote;

/// Options with which a program only says what it would do.
const REHEARSAL: &str = "--help|-help|--dry-run|--dry-run=client|--dry-run=server|--dryrun|--dry|--what-if|--noop|\
    --preview-only|--generate-cli-skeleton|--syntax-check|--list-tasks|--list-hosts|--no-execute-changeset|--pretend";
const REHEARSALS: &[&str] = &[
    "sh|bash|zsh|make|just|rsync|rake|rclone -n|--just-print",
    "gsutil rsync -n",
    "git push|clean|rm -n",
    "git apply --check|--stat|--numstat !--apply",
    "ansible|ansible-playbook --check|-C",
    "aws|gcloud|az|heroku|fly|kubectl|helm|npm|terraform|gh help",
    "aws .. help",
];

/// One call, with all that a built-in denial may want to know about it.
pub(super) struct Scene<'a> {
    pub script: &'a Script,
    pub index: usize,
    pub call: &'a Call,
    pub touches: &'a [Touch],
    pub site: &'a Site,
    pub facts: &'a dyn Surroundings,
    pub environment: &'a AutoList,
}

impl<'a> Scene<'a> {
    /// The calls before this one, nearest first.
    pub fn earlier(&self) -> impl Iterator<Item = &'a Call> {
        self.script.calls[..self.index].iter().rev().take(200)
    }

    pub fn paths(&self, accesses: &'a [Access]) -> impl Iterator<Item = &'a Word> {
        self.touches.iter().filter(|touch| accesses.contains(&touch.access)).map(|touch| &touch.path)
    }

    /// The files of this machine that it deletes.
    pub fn deleted_here(&self) -> impl Iterator<Item = &'a Word> {
        self.touches.iter().filter(|touch| touch.is_here && touch.access == Access::Delete).map(|touch| &touch.path)
    }

    pub fn is_local(&self) -> bool {
        self.call.machine == Machine::Local
    }

    pub fn is_rehearsal(&self) -> bool {
        (has(self.call, REHEARSAL) && !has(self.call, "--dry-run=none")) || pattern::matches(REHEARSALS, self.call)
    }

    /// The call as the command has it, quoted for a message.
    pub fn quoted(&self) -> String {
        let written = self.script.lineage(self.index).find(|call| !call.is_implied);
        quote(&written.unwrap_or(self.call).line())
    }

    pub fn quoted_path(&self, path: &Word) -> String {
        quote(&self.site.short(&path.text))
    }
}
