//! Reads the output of `topo export json`.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::error::ImportError;
use super::format::ImportFormat;
use super::input::PlanInput;
use super::json::Json;
use super::merge::MergeResult;
use super::plan::ImportedPlan;
use super::reader::PlanFormat;
use super::summary::RemarkAction;
use super::task::PlanTask;
use crate::edit::{Batch, ReceiptCheck};
use crate::model::{
    AttemptRecord, Attribute, Criterion, FORMAT_VERSION, Failure, Hyperedge, ImportRecord, Kind,
    Node, Receipt, Record, Setting, State, Status, Topology, text,
};
use crate::workspace::{Error, Result};

#[derive(Deserialize)]
#[serde(expecting = "an object with \"nodes\"")]
struct ExportFile<'a> {
    #[serde(default)]
    version: u32,
    #[serde(default)]
    settings: Map<String, Value>,
    #[serde(borrow)]
    nodes: Vec<&'a RawValue>,
    #[serde(default)]
    hyperedges: Vec<Hyperedge>,
    #[serde(default)]
    criteria: Vec<Criterion>,
}

#[derive(Deserialize)]
#[serde(expecting = "a node")]
struct ExportedNode {
    status: Option<Status>,
    state: Option<State>,
    spec_text: Option<String>,
    receipt: Option<Receipt>,
    #[serde(default)]
    attempts: Vec<AttemptRecord>,
    failure: Option<Failure>,
    imported: Option<ImportRecord>,
    /// The keys that `topo add` takes.
    #[serde(flatten)]
    authored: Map<String, Value>,
}

pub struct TopoExport;

impl PlanFormat for TopoExport {
    fn usual_places(&self) -> &'static [&'static str] {
        &[]
    }

    fn read(&self, input: &PlanInput) -> Result<ImportedPlan, ImportError> {
        read(&input.text)
    }
}

fn read(text: &str) -> Result<ImportedPlan, ImportError> {
    let json = Json::new(text);
    let export: ExportFile = json.parse(text)?;
    if export.version > FORMAT_VERSION {
        return Err(ImportError::new(
            format!("it is of version {}, and this topo reads {FORMAT_VERSION}", export.version),
            "install a newer topo",
        ));
    }
    let mut plan = ImportedPlan::new(ImportFormat::Topo, "");
    (plan.hyperedges, plan.criteria) = (export.hyperedges, export.criteria);
    for (name, value) in &export.settings {
        match Setting::from_word(name).zip(value.as_str()) {
            Some((Setting::Notify, _)) => plan.remark(
                RemarkAction::Skipped,
                "th:notify",
                "an import runs no command from its file",
            ),
            Some((setting, value)) => match setting.check(value) {
                Ok(()) => plan.settings.set(setting, &text::printable(value)),
                Err(invalid) => {
                    plan.remark(RemarkAction::Skipped, format!("th:{name}"), &invalid.problem)
                }
            },
            None => plan.remark(RemarkAction::Skipped, format!("th:{name}"), "not a setting"),
        }
    }

    let mut named = Vec::new();
    for entry in export.nodes {
        let (entry, line) = json.task::<ExportedNode>(entry.get())?;
        let (task, deps) = task(entry, line).map_err(|error| ImportError {
            line: Some(line),
            ..ImportError::new(error.message, error.fix)
        })?;
        plan.push(task)?;
        named.push(deps);
    }
    for (at, names) in named.iter().enumerate() {
        for name in names {
            plan.link_to(at, name)?;
        }
    }
    Ok(plan)
}

fn task(entry: ExportedNode, line: usize) -> Result<(PlanTask, Vec<String>)> {
    let batch = Batch::from_value(Value::Array(vec![entry.authored.into()]))?;
    let new = batch.nodes.into_iter().next().ok_or_else(|| Error::usage("no node", "add one"))?;
    let mut node = Node::new(new.id.clone());
    new.changes.apply(&mut node, &Topology::default())?;

    let mut task = PlanTask::new(new.id.as_str(), line, "");
    let values = Attribute::ALL.iter().filter_map(|&name| Some((name, node.get(name)?)));
    let is_apart = |name| matches!(name, Attribute::Status | Attribute::Deps | Attribute::Files);
    task.attributes = values.filter(|(name, _)| !is_apart(*name)).collect();
    task.status = match entry.status.unwrap_or_default() {
        status @ (Status::Killed | Status::Blocked) => status,
        Status::Done | Status::Unproven if node.kind != Kind::Milestone => Status::Done,
        _ => Status::Todo,
    };
    if entry.state == Some(State::Done) {
        task.status = Status::Done;
    }
    task.records.extend(entry.attempts.into_iter().map(Record::Attempt));
    task.records.extend(entry.failure.map(Record::Failure));
    task.records.extend(entry.receipt.map(Record::Receipt));
    task.records.extend(entry.imported.map(Record::Imported));
    (task.title, task.objective, task.files) = (node.title, node.objective, node.files);
    (task.notes, task.spec) = (new.notes, entry.spec_text);
    Ok((task, node.deps))
}

/// Voids each imported receipt that does not match the files in this workdir. The node becomes
/// unproven, like finished work imported from any other tool.
pub fn void_mismatched_receipts(
    topology: &mut Topology,
    merged: &mut MergeResult,
    holds: ReceiptCheck,
) -> Result<()> {
    if !merged.proven.is_empty() {
        let holds = holds(topology)?;
        for &at in merged.proven.iter().filter(|&&at| !holds[at]) {
            let node = &mut topology.nodes[at];
            node.void_receipt();
            let why = "the files here are not those that its gate saw";
            merged.summary.remark(
                RemarkAction::Skipped,
                format!("the receipt of {}", node.id),
                why,
            );
        }
    }
    Ok(())
}
