//! The JSON Schema of each command's `--json` output.
//!
//! `output_shapes.json` describes the outputs in a short form, which this module expands. The tests
//! check every JSON output that they read against the result.
//!
//! | in a shape | means |
//! |---|---|
//! | `"string"`, `"any"`, `"Node"`, `"=done"` | a JSON type, any value, a named type, that word |
//! | `"T[]"` or `[T]`, `"T{}"` | an array of `T`, and an object whose values are `T` |
//! | `"T?"`, `"T\|U"` | `T` or null, and either type |
//! | `{"key?": T, "...": "U"}` | an object that may lack `key`, and has the keys of `U` too |

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::event::Stage;
use crate::model::{
    Code, Colour, CriterionSource, CriterionStatus, Effort, FaultKind, Kind, State,
};
use crate::workflow::Shards;

/// Its schema is derived from its types, for `workflow json --schema`.
const WORKFLOW_JSON: &str = "workflow json";

#[derive(Default, Deserialize)]
struct Shapes {
    commands: Map<String, Value>,
    types: Map<String, Value>,
}

static SHAPES: LazyLock<Shapes> =
    LazyLock::new(|| serde_json::from_str(include_str!("output_shapes.json")).unwrap_or_default());

pub fn commands() -> Vec<&'static str> {
    let mut commands: Vec<_> = SHAPES.commands.keys().map(String::as_str).collect();
    commands.push(WORKFLOW_JSON);
    commands.sort_unstable();
    commands
}

/// The schema of each line that `topo COMMAND --json` prints, whether or not it succeeds.
pub fn of(command: &str) -> Option<Value> {
    let mut expander = Expander::default();
    let result = match command {
        WORKFLOW_JSON => expander.adopt(json!(Shards::schema())),
        _ => expander.expand(SHAPES.commands.get(command)?),
    };
    Some(json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": format!("topo {command} --json"),
        "anyOf": [result, expander.named("Error")],
        "$defs": expander.definitions,
    }))
}

#[derive(Default)]
struct Expander {
    /// The named types that have been used so far.
    definitions: Map<String, Value>,
}

impl Expander {
    fn expand(&mut self, shape: &Value) -> Value {
        match shape {
            Value::String(text) => self.expand_text(text),
            Value::Object(keys) => self.expand_object(keys),
            list => json!({ "type": "array", "items": self.expand(&list[0]) }),
        }
    }

    fn expand_object(&mut self, keys: &Map<String, Value>) -> Value {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for (key, shape) in with_included(keys) {
            properties.insert(key.trim_end_matches('?').to_owned(), self.expand(shape));
            required.extend((!key.ends_with('?')).then_some(key));
        }
        json!({ "type": "object", "properties": properties, "required": required })
    }

    fn expand_text(&mut self, text: &str) -> Value {
        if text.contains('|') {
            json!({ "anyOf": Vec::from_iter(text.split('|').map(|it| self.expand_text(it))) })
        } else if let Some(inner) = text.strip_suffix('?') {
            json!({ "anyOf": [self.expand_text(inner), { "type": "null" }] })
        } else if let Some(item) = text.strip_suffix("[]") {
            json!({ "type": "array", "items": self.expand_text(item) })
        } else if let Some(value) = text.strip_suffix("{}") {
            json!({ "type": "object", "additionalProperties": self.expand_text(value) })
        } else if let Some(word) = text.strip_prefix('=') {
            json!({ "const": word })
        } else if text.starts_with(char::is_uppercase) {
            self.named(text)
        } else if text == "any" {
            json!({})
        } else {
            json!({ "type": text })
        }
    }

    fn named(&mut self, name: &str) -> Value {
        let shape = SHAPES.types.get(name);
        let definition = shape.map(|shape| self.expand(shape)).or_else(|| words_of(name));
        self.definitions.extend(definition.map(|definition| (name.to_owned(), definition)));
        json!({ "$ref": format!("#/$defs/{name}") })
    }

    /// Makes a whole schema into a part of this one.
    fn adopt(&mut self, mut schema: Value) -> Value {
        if let Some(keys) = schema.as_object_mut() {
            keys.shift_remove("$schema");
            if let Some(Value::Object(definitions)) = keys.shift_remove("$defs") {
                self.definitions.extend(definitions);
            }
        }
        schema
    }
}

/// An object's keys, with those of the type that `...` names in its place.
fn with_included(keys: &Map<String, Value>) -> Vec<(&String, &Value)> {
    let expand = |(key, shape): (_, _)| {
        let name = Value::as_str(shape).filter(|_| key == "...");
        let included = name.and_then(|name| SHAPES.types.get(name)?.as_object());
        included.map_or(vec![(key, shape)], with_included)
    };
    keys.iter().flat_map(expand).collect()
}

/// The types whose words come from the enums that print them.
fn words_of(name: &str) -> Option<Value> {
    let words = match name {
        "Code" => json!(Code::ALL),
        "Colour" => json!(Colour::ALL),
        "CriterionSource" => json!(CriterionSource::ALL),
        "CriterionStatus" => json!(CriterionStatus::ALL),
        "Effort" => json!(Effort::ALL),
        "Fault" => json!(FaultKind::ALL),
        "Kind" => json!(Kind::ALL),
        "Stage" => json!(Stage::ALL),
        "State" => json!(State::ALL),
        _ => return None,
    };
    Some(json!({ "enum": words }))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn every_command_that_prints_json_has_a_schema_whose_types_are_defined() {
        let topo = Cli::command();
        let lacks_one =
            |name: &&str| !commands().iter().any(|it| it.split(' ').next() == Some(name));
        let without: Vec<_> =
            topo.get_subcommands().map(clap::Command::get_name).filter(lacks_one).collect();
        assert_eq!(without, ["demo", "mcp", "completions"]);

        for schema in commands().into_iter().map(|command| of(command).unwrap()) {
            for rest in schema.to_string().split("#/$defs/").skip(1) {
                let name = rest.split('"').next().unwrap().replace("%20", " ");
                assert!(schema["$defs"][&name].is_object(), "{name}");
            }
        }
    }
}
