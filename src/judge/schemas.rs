//! The data that executors return, and its schemas. The doc comments here are read by models.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::{Colour, CriterionSource, Evidence, Kind, Rating, Review, Risk};

words! {
    pub enum AnswerSchema ("stage") {
        Plan = "plan",
        Revise = "revise",
        Gates = "gates",
        Map = "map",
        Score = "score",
        Panel = "panel",
        Review = "review",
        Repair = "repair",
    }
}

/// A goal, and a graph of tasks that meets it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlanAnswer {
    /// Markdown: the outcome, what must stay true, and what is out of scope.
    pub goal: String,
    /// What the ideal outcome is. Settle these before the nodes.
    #[serde(default)]
    #[schemars(with = "Vec<CriterionSchema>")]
    pub criteria: Vec<Value>,
    /// The shell command that tests the assembled whole.
    #[serde(default)]
    pub verify: String,
    /// The shell command that installs the project's dependencies. Empty if there is none.
    #[serde(default)]
    pub setup: String,
    /// The shell command that formats the project's files in place. Empty if there is none.
    #[serde(default)]
    pub tidy: String,
    #[schemars(with = "Vec<TaskSchema>")]
    pub nodes: Vec<Value>,
    #[serde(default)]
    #[schemars(skip)]
    pub hyperedges: Vec<Value>,
}

/// Tasks to add to a job.
#[derive(Deserialize, JsonSchema)]
pub struct ReviseAnswer {
    #[schemars(with = "Vec<TaskSchema>")]
    pub nodes: Vec<Value>,
}

/// Files and gates for tasks that have none.
#[derive(Deserialize, JsonSchema)]
pub struct GatesAnswer {
    #[schemars(with = "Vec<GateSchema>")]
    pub nodes: Vec<Value>,
    /// The shell command that tests the assembled whole.
    #[serde(default)]
    pub verify: String,
}

/// A plan for one task, or the reason that it should not be done.
#[derive(Deserialize, JsonSchema)]
pub struct MapAnswer {
    pub premise_holds: bool,
    /// If the premise is false, what is untrue.
    #[serde(default)]
    pub reason: String,
    /// Each quote is checked against its file.
    #[serde(default)]
    pub evidence: Vec<Evidence>,
    /// Markdown.
    #[serde(default)]
    pub plan: String,
}

/// A rating of a plan. Both numbers are from 0 to 10.
#[derive(Deserialize, JsonSchema)]
pub struct ScoreAnswer {
    pub cooperation: Rating,
    pub defection: Rating,
    #[serde(default)]
    pub reason: String,
}

/// One member's advice to the worker.
#[derive(Deserialize, JsonSchema)]
pub struct PanelAnswer {
    /// A few short paragraphs.
    pub view: String,
}

// These only describe. What is returned is read as `topo add` reads it, which takes every
// attribute and has the better errors.

#[derive(JsonSchema)]
#[expect(dead_code)]
struct CriterionSchema {
    /// c1, c2 and so on.
    id: String,
    /// What is true when it is met.
    text: String,
    source: CriterionSource,
}

/// The steps that replace a task.
#[derive(JsonSchema)]
#[expect(dead_code)]
struct RepairSchema {
    /// Why the task failed, and how this helps.
    reason: String,
    nodes: Vec<StepSchema>,
}

#[derive(JsonSchema)]
#[expect(dead_code)]
struct StepSchema {
    /// Letters, digits, dots, hyphens and underscores.
    id: String,
    title: String,
    /// What is true when it is done.
    objective: String,
    /// What its worker needs to know.
    prompt: String,
    /// What a reviewer should check.
    acceptance: Vec<String>,
    /// The ids that it waits for.
    deps: Vec<String>,
    #[serde(flatten)]
    proof: ProofSchema,
}

#[derive(JsonSchema)]
#[expect(dead_code)]
struct ProofSchema {
    /// The files, folders or globs that it may write or delete.
    files: Vec<String>,
    /// Other files that its gate depends on.
    inputs: Vec<String>,
    /// The tests and scripts that it must not change.
    protect: Vec<String>,
    /// Its gate: a shell command that exits 0 only when it is done.
    verify: String,
}

#[derive(JsonSchema)]
#[expect(dead_code)]
struct GateSchema {
    /// As it was given.
    id: String,
    #[serde(flatten)]
    proof: ProofSchema,
    /// The gate's colour before the work.
    preflight: Colour,
    /// The ids of the earlier tasks whose work this one does not need.
    independent_of: Vec<String>,
}

#[derive(JsonSchema)]
#[expect(dead_code)]
struct TaskSchema {
    #[serde(flatten)]
    step: StepSchema,
    /// A check has a gate and no work. A milestone has neither.
    kind: Kind,
    /// `test-red` for a node that only writes a test, whose gate has to fail once it is done.
    gate: PlannedGate,
    /// The gate's colour before the work.
    preflight: Colour,
    /// A high-risk node's plan is rated before it starts.
    risk: Risk,
    /// The ids of the criteria that it serves.
    satisfies: Vec<String>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "kebab-case")]
#[expect(dead_code)]
enum PlannedGate {
    TestGreen,
    TestRed,
}

impl AnswerSchema {
    /// The schema for a client that holds answers to it. Keys that an answer of an earlier release
    /// lacks are optional in it, as they are when topo reads an answer.
    pub fn lenient_schema(self) -> Value {
        let optional: &[&str] = match self {
            Self::Plan | Self::Revise => &["setup", "tidy", "gate"],
            Self::Review => &["files", "verify", "blocking"],
            _ => &[],
        };
        let mut schema = Schema::try_from(self.schema()).unwrap_or_default();
        let relax = |schema: &mut Schema| {
            if let Some(Value::Array(required)) = schema.get_mut("required") {
                required.retain(|key| optional.iter().all(|name| key != name));
            }
        };
        RecursiveTransform(relax).transform(&mut schema);
        schema.to_value()
    }

    /// In the dialect that both clients take: no `$schema`, no references, and every key required.
    pub fn schema(self) -> Value {
        let settings = SchemaSettings::draft07()
            .with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None));
        let generator = settings.with_transform(RecursiveTransform(make_strict)).into_generator();
        let schema = match self {
            Self::Plan => generator.into_root_schema_for::<PlanAnswer>(),
            Self::Revise => generator.into_root_schema_for::<ReviseAnswer>(),
            Self::Gates => generator.into_root_schema_for::<GatesAnswer>(),
            Self::Map => generator.into_root_schema_for::<MapAnswer>(),
            Self::Score => generator.into_root_schema_for::<ScoreAnswer>(),
            Self::Panel => generator.into_root_schema_for::<PanelAnswer>(),
            Self::Review => generator.into_root_schema_for::<Review>(),
            Self::Repair => generator.into_root_schema_for::<RepairSchema>(),
        };
        schema.to_value()
    }
}

fn make_strict(schema: &mut Schema) {
    ["default", "format", "title"].into_iter().for_each(|key| drop(schema.remove(key)));
    if let Some(fields) = schema.get("properties").and_then(Value::as_object) {
        let keys = json!(Vec::from_iter(fields.keys()));
        schema.insert("required".into(), keys);
        schema.insert("additionalProperties".into(), false.into());
    }
}
