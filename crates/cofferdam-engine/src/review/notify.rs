//! `[notify] command`: tells a person that something waits, without holding up the agent.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;

use cofferdam_core::printable;
use cofferdam_ledger::Escalation;

use crate::{Result, Workspace};

const LOG: &str = "notify.log";

impl Workspace {
    /// A command that can't start changes no verdict. The ledger says what went wrong.
    pub(crate) fn notify(&self, escalation: &Escalation) -> Result<()> {
        for (program, arguments) in self.policy()?.notify.iter().filter_map(|words| words.split_first()) {
            if let Err(cause) = self.start_notifier(Command::new(program).args(arguments), escalation) {
                self.ledger()?.record_failure(&escalation.id, &format!("cannot notify with {program}: {cause}"))?;
            }
        }
        Ok(())
    }

    /// The agent's words reach it as variables and as input, never as arguments.
    fn start_notifier(&self, command: &mut Command, escalation: &Escalation) -> io::Result<()> {
        let mut input = tempfile::tempfile_in(&self.folder)?;
        input.write_all(&serde_json::to_vec(escalation)?).and_then(|()| input.rewind())?;
        let log = File::create(self.folder.join(LOG))?;
        let mut child = command
            .env("COFFERDAM_ID", &escalation.id)
            .env("COFFERDAM_SUMMARY", headline(escalation))
            .env("COFFERDAM_WORKSPACE", self.root())
            // A relative path must not lead to a program that the agent wrote.
            .current_dir(&self.locations.home)
            .process_group(0)
            .stdin(input)
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()?;
        // Only so that a server gathers no zombies. Any other caller is gone long before.
        std::thread::Builder::new().spawn(move || child.wait()).map(drop)
    }
}

fn headline(escalation: &Escalation) -> String {
    let why = escalation.why.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
    let line = format!("{} needs review [{}]{why}", escalation.verdict.action.summary, escalation.rules().join(", "));
    printable(&line).into_owned()
}
