//! One request to an OpenAI-compatible or an Anthropic endpoint, for an answer of a fixed shape.

use cofferdam_policy::{Classifier, ClassifierApi};
use serde_json::{Value, json};

use super::{Answer, Question};
use crate::http_client;

const MAX_TOKENS: u32 = 400;
const MAX_REPLY: u64 = 1 << 20;
const ANTHROPIC_VERSION: &str = "2023-06-01";

pub(super) fn ask(classifier: &Classifier, question: &Question) -> Result<Answer, String> {
    let key = |name: &String| std::env::var(name).map_err(|_| format!("the variable {name} is not set"));
    let key = classifier.key_env.as_ref().map(key).transpose()?;
    let answer = match classifier.api {
        ClassifierApi::OpenAi => open_ai(classifier, question, key)?,
        ClassifierApi::Anthropic => anthropic(classifier, question, key)?,
    };
    serde_json::from_value(answer).map_err(|error| format!("its answer has the wrong shape: {error}"))
}

fn schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "reason": { "type": "string" },
            "entry": { "type": "string" },
            "decision": { "type": "string", "enum": ["allow", "block"] },
        },
        "required": ["reason", "entry", "decision"],
        "additionalProperties": false,
    })
}

fn open_ai(classifier: &Classifier, question: &Question, key: Option<String>) -> Result<Value, String> {
    let body = json!({
        "model": classifier.model,
        "messages": [{ "role": "system", "content": question.system }, { "role": "user", "content": question.user }],
        "response_format": {
            "type": "json_schema",
            "json_schema": { "name": "verdict", "strict": true, "schema": schema() },
        },
    });
    let headers = key.map(|key| ("authorization", format!("Bearer {key}")));
    let reply = post(classifier, "chat/completions", headers, &body)?;
    let choice = &reply["choices"][0];
    match (choice["finish_reason"].as_str(), choice["message"]["content"].as_str()) {
        (Some("stop"), Some(content)) => serde_json::from_str(content).map_err(|_| "its answer is not JSON".to_owned()),
        (reason, _) => Err(format!("its answer is incomplete ({})", reason.unwrap_or("no finish reason"))),
    }
}

fn anthropic(classifier: &Classifier, question: &Question, key: Option<String>) -> Result<Value, String> {
    let body = json!({
        "model": classifier.model,
        "max_tokens": MAX_TOKENS,
        "system": question.system,
        "messages": [{ "role": "user", "content": question.user }],
        "tools": [{ "name": "verdict", "description": "Gives the verdict on the action.", "input_schema": schema() }],
        "tool_choice": { "type": "tool", "name": "verdict" },
    });
    let headers =
        key.map(|key| ("x-api-key", key)).into_iter().chain([("anthropic-version", ANTHROPIC_VERSION.to_owned())]);
    let reply = post(classifier, "messages", headers, &body)?;
    let call = reply["content"].as_array().and_then(|blocks| blocks.iter().find(|block| block["type"] == "tool_use"));
    match (reply["stop_reason"].as_str(), call) {
        (Some("tool_use"), Some(call)) => Ok(call["input"].clone()),
        (reason, _) => Err(format!("its answer is incomplete ({})", reason.unwrap_or("no stop reason"))),
    }
}

fn post(
    classifier: &Classifier,
    path: &str,
    headers: impl IntoIterator<Item = (&'static str, String)>,
    body: &Value,
) -> Result<Value, String> {
    let client = http_client(&classifier.url, classifier.timeout);
    let request = client.post(format!("{}/{path}", classifier.url)).content_type("application/json");
    let request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
    let text = request
        .send(body.to_string())
        .and_then(|mut reply| reply.body_mut().with_config().limit(MAX_REPLY).read_to_string());
    serde_json::from_str(&text.map_err(|error| error.to_string())?).map_err(|_| "its reply is not JSON".to_owned())
}
