//! A move as each provider's API streams it. Every answer reports 1,000 input and 100 output tokens.

use serde_json::{Value, json};

use super::{Move, Request};

pub fn messages(answer: &Move, id: &str, model: &Value) -> Vec<Value> {
    let call = |tool: &str, input: &Value| {
        let block =
            json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": tool, "input": {}});
        (block, json!({"type": "input_json_delta", "partial_json": input.to_string()}), "tool_use")
    };
    let (block, delta, stop) = match answer {
        Move::Shell(command) => call("Bash", &json!({"command": command})),
        Move::Tool(tool, input) => call(tool, input),
        Move::Data(data) => call("StructuredOutput", data),
        Move::Say(text) => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
        _ => return Vec::new(),
    };
    let usage = json!({"input_tokens": 1000, "output_tokens": 0});
    let message = json!({"id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 100}}),
        json!({"type": "message_stop"}),
    ]
}

pub fn responses(answer: &Move, id: &str) -> Vec<Value> {
    let item = match answer {
        Move::Data(data) => return responses(&Move::Say(data.to_string()), id),
        Move::Shell(command) => json!({
            "type": "function_call", "call_id": format!("call_{id}"), "name": "exec_command",
            "arguments": json!({"cmd": command}).to_string(),
        }),
        Move::Tool(tool, input) => {
            // Codex keeps each MCP server's tools in a namespace.
            let (namespace, name) = tool.rsplit_once("__").unzip();
            json!({
                "type": "function_call", "call_id": format!("call_{id}"), "namespace": namespace,
                "name": name.unwrap_or(tool), "arguments": input.to_string(),
            })
        }
        Move::Say(text) => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
        Move::Overflow => {
            let error = json!({"code": "context_length_exceeded", "message": "too long"});
            return vec![
                json!({"type": "response.failed", "response": {"id": id, "error": error}}),
            ];
        }
        _ => return Vec::new(),
    };
    let usage = json!({"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100});
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}

/// The tool and its arguments, among those that the client offers. Otherwise the text to say.
fn call_or_text(answer: &Move, request: &Request) -> Result<(&'static str, Value), String> {
    let offered = |names: &[&'static str]| {
        let tools = request.body["tools"].to_string();
        *names.iter().find(|name| tools.contains(&format!(r#""name":"{name}""#))).unwrap()
    };
    Ok(match answer {
        Move::Shell(command) => (
            offered(&["run_shell_command", "bash"]),
            json!({"command": command, "description": "a step"}),
        ),
        Move::Write(path, text) => match offered(&["write_file", "write", "create"]) {
            "write" => ("write", json!({"filePath": path, "content": text})),
            "create" => ("create", json!({"path": path, "file_text": text})),
            tool => (tool, json!({"file_path": path, "content": text})),
        },
        Move::Data(data) => return Err(data.to_string()),
        Move::Say(text) => return Err(text.clone()),
        _ => return Err(String::new()),
    })
}

pub fn gemini(answer: &Move, request: &Request) -> Vec<Value> {
    let part = match call_or_text(answer, request) {
        Ok((name, args)) => json!({"functionCall": {"name": name, "args": args}}),
        Err(text) => json!({"text": text}),
    };
    let candidate = json!({"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"});
    let usage =
        json!({"promptTokenCount": 1000, "candidatesTokenCount": 100, "totalTokenCount": 1100});
    vec![json!({"candidates": [candidate], "usageMetadata": usage})]
}

pub fn chat(answer: &Move, id: &str, request: &Request) -> Vec<Value> {
    let (delta, finish) = match call_or_text(answer, request) {
        Ok((name, args)) => {
            let function = json!({"name": name, "arguments": args.to_string()});
            let call = json!({"index": 0, "id": format!("call_{id}"), "type": "function", "function": function});
            (json!({"role": "assistant", "tool_calls": [call]}), "tool_calls")
        }
        Err(text) => (json!({"role": "assistant", "content": text}), "stop"),
    };
    let chunk = |delta, finish: Value, usage: Value| {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
        json!({
            "id": id, "object": "chat.completion.chunk", "created": 1, "model": request.body["model"],
            "choices": [choice], "usage": usage,
        })
    };
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100});
    vec![chunk(delta, Value::Null, Value::Null), chunk(json!({}), finish.into(), usage)]
}
