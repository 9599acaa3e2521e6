//! Carries a call out, and words its result for a model.

use std::time::Duration;

use cofferdam_core::{Decision, Verdict};
use cofferdam_engine::review::Asker;
use cofferdam_engine::workbench::{
    Diff, Excerpt, Handover, Listing, Matches, Outcome, Page, Replacement, Span, Written,
};
use cofferdam_engine::{Workspace, redact};
use rmcp::model::{CallToolResult, ContentBlock};
use serde::Serialize;
use serde_json::json;

use super::Tools;
use super::tools::{Call, Exec, Request};
use crate::processes::{Attended, Launch};
use crate::{Result, ServerError};

/// In bytes. Harnesses refuse results of much more than 10,000 tokens.
const LONGEST_TEXT: usize = 30_000;
const FILES_A_PAGE: usize = 500;
const MATCHES_A_PAGE: usize = 60;
const USUAL_TIMEOUT: u16 = 120;

pub(super) struct Answer {
    pub result: CallToolResult,
    /// The escalation that a person could now be asked about.
    pub waiting: Option<String>,
}

impl Tools {
    pub(super) async fn carry_out(&self, call: Call) -> Result<Answer> {
        let place = &self.place;
        Ok(match call {
            Call::ReadFile(it) => {
                let span =
                    Span { line: it.line.unwrap_or(1), offset: it.offset.unwrap_or(0), length: LONGEST_TEXT as u64 };
                shown(place.with_bench(move |bench| bench.read(&it.path, span)).await?.map(excerpt))
            }
            Call::ListFiles(it) => {
                let page = Page { offset: it.offset.unwrap_or(0), limit: FILES_A_PAGE };
                let path = it.path.unwrap_or_else(|| ".".to_owned());
                shown(place.with_bench(move |bench| bench.list(&path, it.glob.as_deref(), page)).await?.map(listing))
            }
            Call::Search(it) => {
                let page = Page { offset: it.offset.unwrap_or(0), limit: MATCHES_A_PAGE };
                let path = it.path.unwrap_or_else(|| ".".to_owned());
                let found = place.with_bench(move |bench| bench.search(&it.pattern, &path, it.glob.as_deref(), page));
                shown(found.await?.map(matches))
            }
            Call::WriteFile(it) => {
                staged(place.with_bench(move |bench| bench.write(&it.path, it.content.into())).await?)
            }
            Call::EditFile(it) => {
                let edited = place.with_bench(move |bench| {
                    bench.edit(
                        &it.path,
                        &Replacement { old: &it.old_text, new: &it.new_text, everywhere: it.replace_all },
                    )
                });
                staged(edited.await?)
            }
            Call::ApplyPatch(it) => staged(place.with_bench(move |bench| bench.patch(&it.patch)).await?),
            Call::DeleteFile(it) => staged(place.with_bench(move |bench| bench.delete(&it.path)).await?),
            Call::Exec(it) => self.exec(it).await?,
            Call::Diff(it) => {
                plain(patch(place.with_bench(move |bench| bench.diff(it.offset.unwrap_or(0), LONGEST_TEXT)).await?))
            }
            Call::Check(it) => {
                self.processes.run_evidence_if(it.run_evidence, place).await?;
                let checked = place.with_bench(|bench| bench.check()).await?;
                // An approval would land it, which nobody has asked for yet.
                Answer { waiting: None, ..judged(&checked.verdict, &checked, "`apply` would land this.") }
            }
            Call::Apply(it) => {
                self.processes.run_evidence_if(it.run_evidence, place).await?;
                landed(&place.with_bench(|bench| bench.apply()).await?)
            }
            Call::Discard(_) => match place.with_bench(|bench| bench.discard()).await? {
                true => plain("The stage is dropped.".to_owned()),
                false => plain("Nothing was staged.".to_owned()),
            },
            Call::RulesFor(it) => {
                let rules = place.site.with_workspace(move |workspace| workspace.guidance(&it.path)).await?;
                Answer { result: CallToolResult::structured(json!({ "rules": rules })), waiting: None }
            }
            Call::Request(it) => self.request(it).await?,
        })
    }

    async fn exec(&self, Exec { command, timeout_seconds }: Exec) -> Result<Answer> {
        let timeout = Some(Duration::from_secs(timeout_seconds.map_or(USUAL_TIMEOUT, u16::from).into()));
        let launch = Launch { command, timeout, ..Launch::default() };
        let Outcome { verdict, mut notes, result } = self.processes.start(&self.place, launch).await?;
        let Some(process) = result.map(Attended) else {
            return Ok(refused(Outcome::<()> { verdict, notes, result: None }));
        };
        let (output, exit) = process.0.output.collect().await.map_err(ServerError::Serve)?;
        notes.extend(exit.notes);
        let result = json!({ "status": exit.status, "reason": exit.reason, "output": self.shortened(output).await });
        let outcome = Outcome { verdict, notes, result: Some(result) };
        let mut answer = judged(&outcome.verdict, &outcome, "");
        answer.result.is_error = Some(exit.reason.is_some());
        Ok(answer)
    }

    /// Its start and its end, where errors tend to be.
    async fn shortened(&self, output: String) -> String {
        if output.len() <= LONGEST_TEXT {
            return output;
        }
        let head = output.floor_char_boundary(LONGEST_TEXT / 3);
        let tail = output.floor_char_boundary(output.len() - LONGEST_TEXT * 2 / 3);
        let (start, end) = (output[..head].to_owned(), output[tail..].to_owned());
        let rest = match self.place.with_bench(|bench| bench.leave_in_temp(output)).await {
            Ok(file) => format!("All of it is in {}: use read_file with offset {head}", file.display()),
            Err(error) => format!("They could not be kept: {error}"),
        };
        format!("{start}\n[{} bytes are cut here. {rest}]\n{end}", tail - head)
    }

    async fn request(&self, Request { id, why }: Request) -> Result<Answer> {
        let sandbox = self.place.sandbox.clone();
        let request = move |workspace: &Workspace| workspace.request(Asker::Sandbox(&sandbox), &id, &why);
        let id = self.place.site.with_workspace(request).await?.id;
        let text = format!(
            "{id} now waits for a person. Tell the user (`cofferdam approve {id}`), and carry on with other work."
        );
        Ok(Answer { waiting: Some(id), ..plain(text) })
    }
}

pub(super) fn failure(message: &str) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(redact(message))])
}

pub(super) fn plain(text: String) -> Answer {
    Answer { result: CallToolResult::success(vec![ContentBlock::text(text)]), waiting: None }
}

/// Some harnesses show a model only the structured content, so all that it needs is in there.
fn judged(verdict: &Verdict, whole: &impl Serialize, if_allowed: &str) -> Answer {
    let id = &verdict.id;
    let next = match verdict.decision {
        Decision::Allow | Decision::Observe => if_allowed.to_owned(),
        Decision::Escalate => format!(
            "Held for a person, and not done. Don't try it another way: tell the user (`cofferdam approve {id}`), and carry on with other work."
        ),
        Decision::Block if verdict.objections().any(|finding| finding.firm) => {
            "Not done. Follow each finding's `instead`.".to_owned()
        }
        Decision::Block => {
            "Not done. Follow each finding's `instead`, or ask for an exception with the `request` tool.".to_owned()
        }
    };
    let mut content = json!(whole);
    if !next.is_empty() {
        content["next"] = next.into();
    }
    let result =
        if verdict.allows() { CallToolResult::structured(content) } else { CallToolResult::structured_error(content) };
    Answer { result, waiting: (verdict.decision == Decision::Escalate).then(|| id.clone()) }
}

fn refused<T: Serialize>(outcome: Outcome<T>) -> Answer {
    judged(&outcome.verdict, &outcome, "")
}

fn staged(outcome: Outcome<Written>) -> Answer {
    judged(
        &outcome.verdict,
        &outcome,
        "Written in the sandbox. What is in the workspace reaches the user's files with `apply`.",
    )
}

pub(super) fn landed(handover: &Handover) -> Answer {
    let changed_files = !handover.changes.is_empty() || handover.artefacts > 0;
    let next =
        if changed_files { "Landed in the user's files." } else { "Done. No file in the workspace had changed." };
    judged(&handover.verdict, handover, next)
}

/// What was read is given as it is, not inside JSON.
fn shown(mut outcome: Outcome<String>) -> Answer {
    let Some(text) = outcome.result.take() else { return refused(outcome) };
    let mut answer = plain(text);
    answer.result.content.extend(outcome.notes.iter().map(|note| ContentBlock::text(format!("cofferdam: {note}"))));
    answer
}

fn with_rest(text: String, if_empty: &str, next: Option<impl std::fmt::Display>) -> String {
    match next {
        Some(offset) => format!("{text}\n[Cut here. For the rest, call again with offset {offset}]"),
        None if text.is_empty() => format!("[{if_empty}]"),
        None => text,
    }
}

fn excerpt(Excerpt { content, base64, size, next }: Excerpt) -> String {
    match base64 {
        true => format!("[This file of {size} bytes is not UTF-8 text here. Look at it with `exec`]"),
        false => with_rest(content, &format!("Nothing here: the file has {size} bytes"), next),
    }
}

fn listing(Listing { files, next }: Listing) -> String {
    with_rest(files.iter().map(|file| format!("{file}\n")).collect(), "No files", next)
}

fn matches(Matches { matches, next }: Matches) -> String {
    with_rest(matches.iter().map(|it| format!("{}:{}:{}\n", it.path, it.line, it.text)).collect(), "No matches", next)
}

fn patch(Diff { patch, next, notes, .. }: Diff) -> String {
    let notes: String = notes.iter().map(|note| format!("[{note}]\n")).collect();
    with_rest(notes + &patch, "Nothing is staged", next)
}
