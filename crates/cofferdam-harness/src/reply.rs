//! An answer in each harness's dialect. A reply that mixes dialects is rejected, and the call then runs.

use serde_json::{Value, json};

use crate::{Answer, Harness, Payload};

impl Payload {
    /// All that the hook prints.
    pub fn reply(&self, answer: Answer) -> Option<Value> {
        use Harness::{ClaudeCode, Codex, Gemini, Openhands};
        Some(match (answer, self.harness) {
            (Answer::Silence, _) => return None,
            (Answer::Note(note), Openhands) => json!({ "additionalContext": note }),
            (Answer::Note(note), ClaudeCode | Codex | Gemini) => self.specific(json!({ "additionalContext": note })),
            (Answer::Ask { question, command, .. }, ClaudeCode) if !self.is_unattended() => {
                let mut reply = json!({ "permissionDecision": "ask", "permissionDecisionReason": question });
                if let Some(command) = command {
                    reply["updatedInput"] = self.input_with(command);
                }
                self.specific(reply)
            }
            (Answer::Deny(reason) | Answer::Ask { denial: reason, .. }, ClaudeCode | Codex) => {
                self.specific(json!({ "permissionDecision": "deny", "permissionDecisionReason": reason }))
            }
            (Answer::Deny(reason) | Answer::Ask { denial: reason, .. }, Openhands | Gemini)
            | (Answer::KeepWorking(reason), Openhands) => json!({ "decision": "deny", "reason": reason }),
            (Answer::KeepWorking(reason), ClaudeCode | Codex | Gemini) => {
                json!({ "decision": "block", "reason": reason })
            }
            // An `allow` would skip the user's own prompt here. Codex takes no rewrite without one, and skips nothing.
            (Answer::Rewrite(command), ClaudeCode) => {
                self.specific(json!({ "updatedInput": self.input_with(command) }))
            }
            (Answer::Rewrite(command), Codex) => {
                self.specific(json!({ "permissionDecision": "allow", "updatedInput": self.input_with(command) }))
            }
            (Answer::Rewrite(command), Gemini) => self.specific(json!({ "tool_input": self.input_with(command) })),
            (Answer::Rewrite(command), Openhands) => {
                json!({ "decision": "deny", "reason": format!("cofferdam: the policy wants this command in its place: {command}") })
            }
        })
    }

    fn specific(&self, mut output: Value) -> Value {
        output["hookEventName"] = self.fields.hook_event_name.as_str().into();
        json!({ "hookSpecificOutput": output })
    }

    fn input_with(&self, command: String) -> Value {
        let mut input = self.fields.tool_input.as_ref().and_then(Value::as_object).cloned().unwrap_or_default();
        input.insert("command".into(), command.into());
        input.into()
    }
}
