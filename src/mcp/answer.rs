//! Shortens answers to fit an agent's context, however large the graph is.

use serde_json::{Value, json};

use crate::model::text;
use crate::workspace::{Error, ErrorKind};

const MAX_BYTES: usize = 8000;
/// Limits on items per list and characters per string, tried in order until the answer fits.
const CUTS: [(usize, usize); 4] = [(25, 4000), (10, 1000), (4, 300), (1, 80)];

pub fn bounded(value: &Value) -> String {
    let mut answers = CUTS.iter().map(|&(items, chars)| cut(value, items, chars).to_string());
    let fitting = answers.find(|answer| answer.len() <= MAX_BYTES);
    fitting
        .unwrap_or_else(|| json!({ "cut": "too long to show; use the command line" }).to_string())
}

pub fn of_error(error: &Error) -> Value {
    let errors = match &error.kind {
        ErrorKind::Invalid { errors, .. } => &errors[..],
        _ => &[],
    };
    json!({ "error": error.message, "fix": error.fix, "errors": errors })
}

/// Truncates lists and strings, marking each truncation. Null and empty fields are left out.
fn cut(value: &Value, items: usize, chars: usize) -> Value {
    match value {
        Value::String(string) => text::clip(string, chars).into(),
        Value::Array(list) => {
            let rest = (list.len() > items).then(|| format!("and {} more", list.len() - items));
            let kept = list.iter().take(items).map(|item| cut(item, items, chars));
            kept.chain(rest.map(Value::from)).collect()
        }
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, field)| !field.is_null() && **field != "" && **field != json!([]))
            .map(|(name, field)| (name, cut(field, items, chars)))
            .collect(),
        _ => value.clone(),
    }
}
