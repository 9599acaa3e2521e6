//! The parts that the harnesses' replies have in common.

use serde_json::{Value, json};

use crate::{Answer, Payload};

impl Payload {
    /// All that the hook prints.
    pub fn reply(&self, answer: Answer) -> Option<Value> {
        self.harness.adapter().reply(self, answer)
    }

    pub(crate) fn specific(&self, mut output: Value) -> Value {
        output["hookEventName"] = self.fields.hook_event_name.as_str().into();
        json!({ "hookSpecificOutput": output })
    }

    pub(crate) fn note(&self, note: &str) -> Value {
        self.specific(json!({ "additionalContext": note }))
    }

    pub(crate) fn refuse_permission(&self, reason: &str) -> Value {
        self.specific(json!({ "permissionDecision": "deny", "permissionDecisionReason": reason }))
    }

    pub(crate) fn input_with(&self, command: String) -> Value {
        let mut input = self.fields.tool_input.as_ref().and_then(Value::as_object).cloned().unwrap_or_default();
        input.insert("command".into(), command.into());
        input.into()
    }
}

pub(crate) fn decision(decision: &str, reason: &str) -> Value {
    json!({ "decision": decision, "reason": reason })
}
