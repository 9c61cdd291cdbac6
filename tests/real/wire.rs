//! The four wire formats in which the CLIs talk to a model, as far as a script needs them.

use serde_json::{Value, json};

/// What every request to the model is said to cost.
pub const FRESH_INPUT: u64 = 700;
pub const CACHED_INPUT: u64 = 300;
pub const OUTPUT: u64 = 40;
const INPUT: u64 = FRESH_INPUT + CACHED_INPUT;

#[derive(Clone, Copy)]
pub enum Wire {
    /// Anthropic's.
    Messages,
    /// OpenAI's newer one.
    Responses,
    /// OpenAI's older one.
    Chat,
    Gemini,
}

/// One piece of a conversation.
pub enum Item {
    User(String),
    ToolResult(String),
    Answer,
}

pub enum Reply {
    Text(String),
    Call { name: &'static str, arguments: Value },
}

impl Reply {
    pub fn call((name, arguments): (&'static str, Value)) -> Self {
        Self::Call { name, arguments }
    }

    /// One object satisfies every request for a title or for a choice of model that wants JSON.
    pub fn housekeeping(request: &Value) -> Self {
        let formats = ["/output_config/format", "/text/format", "/generationConfig/responseMimeType"];
        let object = json!({"title": "A test", "complexity_reasoning": "none", "complexity_score": 90});
        let wants_json = formats.iter().any(|format| request.pointer(format).is_some());
        Self::Text(if wants_json { object.to_string() } else { "A test".to_owned() })
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Content, which is a string or a list of parts.
fn text(content: &Value) -> String {
    content.as_str().into_iter().chain(list(content).iter().filter_map(|part| part["text"].as_str())).collect()
}

fn unique(prefix: &str) -> String {
    format!("{prefix}_{:016x}", fastrand::u64(..))
}

impl Wire {
    pub fn at(path: &str) -> Option<Self> {
        let endpoints = [
            ("/messages", Self::Messages),
            ("/responses", Self::Responses),
            ("/chat/", Self::Chat),
            ("/models/", Self::Gemini),
        ];
        endpoints.into_iter().find(|(part, _)| path.contains(part)).map(|(_, wire)| wire)
    }

    /// Whether the CLI asks for its own sake, though it quotes a prompt.
    pub fn is_housekeeping(self, path: &str, request: &Value) -> bool {
        let asks_for = |words| matches!(self.items(request).last(), Some(Item::User(last)) if last.starts_with(words));
        match self {
            Self::Messages => list(&request["tools"]).is_empty() || path.contains("count_tokens"),
            Self::Responses => asks_for("Generate a concise"),
            Self::Chat => {
                list(&request["tools"]).len() < 2
                    || asks_for("<system-reminder>Write")
                    || asks_for("<system-reminder>Generate")
            }
            Self::Gemini => !path.contains(":stream"),
        }
    }

    pub fn items(self, request: &Value) -> Vec<Item> {
        let key = match self {
            Self::Messages | Self::Chat => "messages",
            Self::Responses => "input",
            Self::Gemini => "contents",
        };
        list(&request[key]).iter().flat_map(|message| self.items_of(message)).collect()
    }

    fn items_of(self, message: &Value) -> Vec<Item> {
        let content = &message[if matches!(self, Self::Gemini) { "parts" } else { "content" }];
        let part = |part: &Value| match (&part["functionResponse"]["response"], part["type"] == "tool_result") {
            (Value::Null, false) => Item::User(text(&part["text"])),
            (Value::Null, true) => Item::ToolResult(text(&part["content"])),
            (response, _) => Item::ToolResult(text(&response["output"])),
        };
        match message["role"].as_str() {
            Some("user") if content.is_array() => list(content).iter().map(part).collect(),
            Some("user") => vec![Item::User(text(content))],
            Some("tool") => vec![Item::ToolResult(text(content))],
            Some("assistant" | "model") if !text(content).trim().is_empty() => vec![Item::Answer],
            None if !message["output"].is_null() => vec![Item::ToolResult(text(&message["output"]))],
            _ => Vec::new(),
        }
    }

    /// The content type and the body.
    pub fn respond(self, path: &str, request: &Value, reply: &Reply) -> (&'static str, String) {
        let (whole, events) = match self {
            Self::Messages => messages(request, reply),
            Self::Responses => responses(request, reply),
            Self::Chat => chat(request, reply),
            Self::Gemini => gemini(reply),
        };
        if request["stream"] != true && !path.contains(":stream") {
            return ("application/json", whole.to_string());
        }
        let event = |event: &Value| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        };
        let end = if matches!(self, Self::Chat) { "data: [DONE]\n\n" } else { "" };
        ("text/event-stream", events.iter().map(event).collect::<String>() + end)
    }
}

/// A response as one object, and as a stream of events.
type Forms = (Value, Vec<Value>);

fn messages(request: &Value, reply: &Reply) -> Forms {
    let (block, empty, delta, stop) = match reply {
        Reply::Text(text) => {
            let block = |text: &str| json!({"type": "text", "text": text});
            (block(text), block(""), json!({"type": "text_delta", "text": text}), "end_turn")
        }
        Reply::Call { name, arguments } => {
            let id = unique("toolu");
            let block = |input: &Value| json!({"type": "tool_use", "id": id, "name": name, "input": input});
            let delta = json!({"type": "input_json_delta", "partial_json": arguments.to_string()});
            (block(arguments), block(&json!({})), delta, "tool_use")
        }
    };
    let (id, usage) = (
        unique("msg"),
        json!({"input_tokens": FRESH_INPUT, "cache_read_input_tokens": CACHED_INPUT, "output_tokens": OUTPUT}),
    );
    let message = |content: &[Value], stop: Option<&str>| {
        let mut message = json!({"id": id, "type": "message", "role": "assistant", "model": request["model"]});
        (message["content"], message["stop_reason"], message["usage"]) = (content.into(), stop.into(), usage.clone());
        message
    };
    let events = vec![
        json!({"type": "message_start", "message": message(&[], None)}),
        json!({"type": "content_block_start", "index": 0, "content_block": empty}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ];
    (message(&[block], Some(stop)), events)
}

fn responses(request: &Value, reply: &Reply) -> Forms {
    let item = match reply {
        Reply::Text(text) => {
            let content = json!([{"type": "output_text", "text": text}]);
            json!({"type": "message", "id": unique("msg"), "role": "assistant", "phase": "final_answer", "content": content})
        }
        Reply::Call { name, arguments } if list(&request["tools"]).iter().any(|tool| tool["name"] == *name) => {
            json!({"type": "function_call", "call_id": unique("call"), "name": name, "arguments": arguments.to_string()})
        }
        // Codex gives some models its tools only by way of a script.
        Reply::Call { name, arguments } => {
            let script = format!("const result = await tools.{name}({arguments}); text(result.output);");
            json!({"type": "custom_tool_call", "call_id": unique("call"), "name": "exec", "input": script})
        }
    };
    let mut usage = json!({"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT});
    usage["input_tokens_details"] = json!({"cached_tokens": CACHED_INPUT});
    let response = json!({"id": unique("resp"), "output": [item], "usage": usage});
    let events = vec![
        json!({"type": "response.created", "response": {"id": response["id"]}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": response}),
    ];
    (response, events)
}

fn chat(request: &Value, reply: &Reply) -> Forms {
    let (message, finish) = match reply {
        Reply::Text(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Reply::Call { name, arguments } => {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            let call = json!({"index": 0, "id": unique("call"), "type": "function", "function": function});
            (json!({"role": "assistant", "tool_calls": [call]}), "tool_calls")
        }
    };
    let mut usage = json!({"prompt_tokens": INPUT, "completion_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT});
    usage["prompt_tokens_details"] = json!({"cached_tokens": CACHED_INPUT});
    let completion = |object: &str, key: &str| {
        let choices = json!([{"index": 0, key: message, "finish_reason": finish}]);
        json!({"id": unique("chat"), "object": object, "created": 0, "model": request["model"], "choices": choices, "usage": usage})
    };
    (completion("chat.completion", "message"), vec![completion("chat.completion.chunk", "delta")])
}

fn gemini(reply: &Reply) -> Forms {
    let part = match reply {
        Reply::Text(text) => json!({"text": text}),
        Reply::Call { name, arguments } => json!({"functionCall": {"name": name, "args": arguments}}),
    };
    let response = json!({
        "candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": INPUT,
            "cachedContentTokenCount": CACHED_INPUT,
            "candidatesTokenCount": OUTPUT,
            "totalTokenCount": INPUT + OUTPUT,
        },
    });
    (response.clone(), vec![response])
}
