//! Makes a worker's log readable. An agent's client prints a JSON event for each of its steps.

use serde_json::Value;

use crate::model::text;

const MAX_LINE_CHARS: usize = 2_000;

/// Gives what an agent said, and the commands that it ran. Any other line is kept as it is.
pub fn readable(log: &str) -> String {
    let (mut lines, mut is_in_message) = (Vec::<String>::new(), false);
    for line in log.lines() {
        let event = line.starts_with('{').then(|| serde_json::from_str::<Value>(line).ok());
        let event =
            event.flatten().filter(|it| it["type"].is_string() || it["jsonrpc"].is_string());
        let chunk = event.as_ref().and_then(message_chunk);
        match (chunk, lines.last_mut().filter(|_| is_in_message)) {
            (Some(chunk), Some(message)) => *message += chunk,
            (Some(chunk), None) => lines.push(chunk.into()),
            (None, _) => lines.extend(event.as_ref().map_or_else(|| vec![line.into()], steps_in)),
        }
        is_in_message = chunk.is_some();
    }
    text::printable(&text::join(lines.iter().map(|line| text::clip(line, MAX_LINE_CHARS)), "\n"))
}

/// An ACP agent sends its message a few words at a time.
fn message_chunk(event: &Value) -> Option<&str> {
    let update = &event["params"]["update"];
    update["content"]["text"].as_str().filter(|_| update["sessionUpdate"] == "agent_message_chunk")
}

fn steps_in(event: &Value) -> Vec<String> {
    let update = &event["params"]["update"];
    if update["sessionUpdate"] == "tool_call" {
        return Vec::from_iter(update["title"].as_str().map(String::from));
    }
    let parts = match event["type"].as_str() {
        Some("assistant") => event["message"]["content"].as_array().map_or(&[][..], Vec::as_slice),
        Some("item.started" | "item.completed") => std::slice::from_ref(&event["item"]),
        _ => &[],
    };
    let step = |part: &Value| match part["type"].as_str()? {
        "text" | "agent_message" => part["text"].as_str().map(String::from),
        "tool_use" => {
            let about = ["command", "file_path", "pattern"]
                .iter()
                .find_map(|key| part["input"][key].as_str());
            Some(format!("{}: {}", part["name"].as_str()?, about.unwrap_or_default()))
        }
        "command_execution" if event["type"] == "item.started" => {
            Some(format!("$ {}", part["command"].as_str()?))
        }
        _ => None,
    };
    parts.iter().filter_map(step).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_clients_events_become_steps_and_other_lines_stay() {
        let log = r#"{"type":"system","subtype":"init"}
{"type":"assistant","message":{"content":[{"type":"text","text":"I will look."},{"type":"tool_use","name":"Bash","input":{"command":"ls"}}]}}
{"type":"item.started","item":{"type":"command_execution","command":"make"}}
{"type":"item.completed","item":{"type":"command_execution","command":"make"}}
{"type":"item.completed","item":{"type":"agent_message","text":"Done."}}
{"jsonrpc":"2.0","id":1,"result":{}}
{"jsonrpc":"2.0","params":{"update":{"sessionUpdate":"tool_call","title":"Read a.py"}}}
{"jsonrpc":"2.0","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"text":"All "}}}}
{"jsonrpc":"2.0","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"text":"done."}}}}
{"count": 1}
plain"#;
        assert_eq!(
            super::readable(log),
            "I will look.\nBash: ls\n$ make\nDone.\nRead a.py\nAll done.\n{\"count\": 1}\nplain"
        );
    }
}
