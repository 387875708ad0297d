//! `topo schema`, against what the commands really print.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::job::{HONEST, approval, print, staged, task, with};
use crate::support::{Project, TOPO, tool};

static SCHEMAS: LazyLock<BTreeMap<String, Value>> = LazyLock::new(|| {
    let schema = |args: &[&str]| -> Value {
        let printed = Command::new(TOPO).arg("schema").args(args).output().unwrap().stdout;
        serde_json::from_slice(&printed).unwrap()
    };
    let names: Vec<String> =
        serde_json::from_value(schema(&["--json"])["commands"].take()).unwrap();
    names.iter().map(|name| (name.clone(), schema(&["--output", name]))).collect()
});

/// The command of a line such as `topo show a --json`, if it has a schema.
fn command_of(line: &str) -> Option<&'static str> {
    let is_plain = !line.contains(['\n', ';', '|', '&']) && !line.contains("--schema");
    let line = line.strip_prefix("topo ").filter(|_| is_plain)?.to_owned() + " ";
    let names = SCHEMAS.keys().filter(|name| *name != "schema" || line == "schema --json ");
    names.map(String::as_str).find(|name| line.starts_with(&format!("{name} ")))
}

/// Every test that reads JSON calls this, so that the schemas meet each rare case that any test has.
#[track_caller]
pub fn check_output(line: &str, output: &Value) {
    if let Some(schema) = command_of(line).map(|name| &SCHEMAS[name]) {
        let mismatch = mismatch(schema, schema, output).unwrap_or_default();
        assert!(mismatch.is_empty(), "`{line}` does not match its schema: {mismatch}\n{output}");
    }
}

/// Stricter than a validator, in that a key that the schema does not have is a mismatch.
fn mismatch(root: &Value, schema: &Value, value: &Value) -> Option<String> {
    if let Some(pointer) = schema["$ref"].as_str() {
        return mismatch(root, root.pointer(&pointer[1..].replace("%20", " ")).unwrap(), value);
    }
    if let Some(choices) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        let each: Option<Vec<_>> = choices.iter().map(|it| mismatch(root, it, value)).collect();
        return Some(format!("({})", each?.join("; or ")));
    }
    let has_type = |name: &Value| match name.as_str().unwrap() {
        "string" => value.is_string(),
        "integer" => value.is_u64(),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        name => name == "null" && value.is_null(),
    };
    let is_allowed = match (schema.get("type"), schema.get("const"), schema["enum"].as_array()) {
        (_, Some(word), _) => word == value,
        (_, _, Some(words)) => words.contains(value),
        (Some(Value::Array(names)), ..) => names.iter().any(has_type),
        (Some(name), ..) => has_type(name),
        (None, ..) => return None,
    };
    let mut required = schema["required"].as_array().into_iter().flatten();
    match value {
        _ if !is_allowed => Some(format!("{:.60} is not allowed", value.to_string())),
        Value::Array(items) => items.iter().find_map(|it| mismatch(root, &schema["items"], it)),
        Value::Object(keys) => match required.find(|key| !keys.contains_key(key.as_str().unwrap()))
        {
            Some(key) => Some(format!("{key} is missing")),
            None => keys.iter().find_map(|(key, value)| {
                match schema["properties"].get(key).or(schema.get("additionalProperties")) {
                    Some(schema) => Some(format!("{key}: {}", mismatch(root, schema, value)?)),
                    None => Some(format!("{key} is unknown")),
                }
            }),
        },
        _ => None,
    }
}

#[test]
fn a_wrong_output_does_not_match() {
    let schema = &SCHEMAS["archive"];
    assert_eq!(mismatch(schema, schema, &json!({"ok": true, "archived": "x"})), None);
    for wrong in [
        json!({"ok": true}),
        json!({"ok": 1, "archived": "x"}),
        json!({"ok": true, "archived": "x", "more": 1}),
    ] {
        assert!(mismatch(schema, schema, &wrong).is_some(), "{wrong}");
    }
}

#[test]
fn a_stage_keeps_its_name_and_an_unknown_name_is_refused() {
    let project = Project::empty();
    assert!(project.topo("schema plan").ok().json()["properties"]["goal"].is_object());
    assert_eq!(project.topo("schema --output plan").ok().json()["title"], "topo plan --json");
    assert_eq!(project.topo("schema hook").ok().json(), SCHEMAS["hook"]);
    project.topo("schema stats").exits(2).notes("`topo schema` lists them");
}

/// Takes a job from its start to its archive, and returns each command's name and output.
fn outputs_of_a_job() -> Vec<(&'static str, Value)> {
    let human = json!({"id": "look", "gate": "human"});
    let nodes =
        [task("a", ""), task("b", "a"), with(task("c", ""), json!({"risk": "high"})), human];
    let project = Project::job("echo '- [ ] Ship' > plan.md", json!(nodes));
    project.write("../worker", &staged(&[("do", HONEST), ("review", &print(&approval()))]));
    project.write("../review.json", &approval().to_string());
    project.write("../steps.json", &json!([task("step", "")]).to_string());
    let script = "schema; validate; frontier --shard 2; goal; effort refactor; config; doctor
        config verify 'test -e b.txt'; criterion add works; criterion list; criterion set c1 --text ok
        set a --satisfies c1; add z --verify false; remove z; preflight; approve look; render; open
        score c --cooperation 2 --defection 8; trust; repair c --from ~/steps.json; status; show c
        set c --status killed; set step --risk low; next --agent me --nodes a; note hello; ask why; answer a because
        release a; workflow json; workflow claude; workflow open step --lens gaming; verify step
        workflow submit step; workflow review step --lens gaming < ~/review.json; workflow close step --agent me
        land --keep; run --dry-run --exec true; run --review 1 --exec 'sh ~/worker'; log; show a; diff
        report; export json; branch work; strength; seal; adopt; man ~/man; hook start; hook install
        hook install --apply; skill install; skill uninstall; loop x --verify 'test -e ~/x' --exec 'touch ~/x'
        show nothing; archive; import; init --root other; import plan.md -f other";
    let mut outputs = Vec::new();
    for line in script.split([';', '\n']).map(|line| format!("topo {} --json", line.trim())) {
        let ran = project.sh(&format!("BROWSER=true {line}")).of(line);
        let name = command_of(&ran.line).unwrap();
        let values = serde_json::Deserializer::from_str(&ran.stdout).into_iter::<Value>();
        let printed: Vec<_> = values.map(Result::unwrap).collect();
        printed.iter().for_each(|value| check_output(&ran.line, value));
        let has_failed = printed.last().is_none_or(|it| it.get("error").is_some());
        assert_eq!(has_failed, ran.line.contains("nothing"), "{ran:?}");
        outputs.extend(printed.into_iter().map(|value| (name, value)));
    }
    outputs
}

#[test]
fn each_commands_output_matches_its_schema() {
    let seen: BTreeSet<_> = outputs_of_a_job().into_iter().map(|(name, _)| name).collect();
    let unseen: Vec<_> = SCHEMAS.keys().filter(|name| !seen.contains(name.as_str())).collect();
    // These need a planner, a client or a browser, and are checked where their own tests read them.
    assert_eq!(unseen, ["exec", "plan", "revise", "serve"]);
}

#[test]
#[ignore = "needs Python's jsonschema; tests/run installs it"]
fn a_real_validator_accepts_the_schemas_and_the_outputs() {
    let project = Project::empty();
    project.write("cases.json", &json!([*SCHEMAS, outputs_of_a_job()]).to_string());
    let script = "import json, jsonschema
validator = jsonschema.Draft202012Validator
schemas, outputs = json.load(open('cases.json'))
for schema in schemas.values():
    validator.check_schema(schema)
    assert not validator(schema).is_valid([])
for name, output in outputs:
    validator(schemas[name]).validate(output)";
    project.write("check.py", script);
    project.sh(&format!("{} check.py", tool("python"))).ok();
}
