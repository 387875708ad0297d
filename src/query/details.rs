//! Collects everything known about one node: its definition, state, history and spec.

use serde::Serialize;

use super::advice::{changes, next_command, why};
use super::named_tests::{tests_in_words, tests_of};
use super::notes::{InheritedNote, notes_for};
use crate::document;
use crate::model::{
    AttemptRecord, Failure, GateKind, HunkPlace, Id, Kind, Lease, Objection, Origin, Pattern,
    Question, Receipt, RepairRecord, ReviewRecord, Score, State, TestRecord,
};
use crate::policy::budget::Budget;
use crate::proof::{Assessment, Change, Keys, pins};
use crate::system::paths::friendly;
use crate::workspace::{Result, Snapshot, Workspace, resolve_within};

#[derive(Serialize)]
pub struct NodeDetails {
    pub id: Id,
    pub title: String,
    pub objective: String,
    pub state: State,
    /// Why the node is in this state, in a sentence.
    pub why: String,
    /// The command that advances the node, if there is one.
    pub next: Option<String>,
    pub kind: Kind,
    pub priority: u8,
    pub verify: Option<String>,
    pub gate: Option<GateKind>,
    pub once: bool,
    pub workdir: Option<String>,
    pub goal: Option<String>,
    pub spec: Option<String>,
    pub files: Vec<Pattern>,
    pub inputs: Vec<Pattern>,
    pub artifacts: Vec<Pattern>,
    pub protect: Vec<Pattern>,
    pub deps: Vec<Neighbour>,
    /// The dependencies that are not satisfied.
    pub needs: Vec<Id>,
    pub dependents: Vec<Neighbour>,
    /// What has changed since the node's receipt.
    pub changes: Vec<Change>,
    /// How the node's protected files differ from their pins.
    pub broken_pins: Vec<Change>,
    pub lease: Option<Lease>,
    pub receipt: Option<Receipt>,
    pub budget: Budget,
    pub attempts: Vec<AttemptRecord>,
    pub reviews: Vec<ReviewRecord>,
    pub scores: Vec<Score>,
    pub repairs: Vec<RepairRecord>,
    pub repair_budget: Budget,
    pub origin: Option<Origin>,
    pub map: Option<String>,
    pub failure: Option<Failure>,
    pub log: Option<String>,
    /// The log of the last worker that `topo run` started for the node.
    pub worker_log: Option<String>,
    /// The last diff that was not landed.
    pub diff: Option<String>,
    /// What its own workers have written for its dependents.
    pub notes: Vec<String>,
    /// What its ancestors' workers have written for it.
    pub inherited_notes: Vec<InheritedNote>,
    pub questions: Vec<Question>,
    pub objections: Vec<Objection>,
    /// Why its last worker gave up, in full.
    pub gave_up: Option<String>,
    pub locks: Vec<String>,
    pub unnoticed: Vec<HunkPlace>,
    /// What its gate's runners last reported. `None` if only the exit code has judged it.
    pub tests: Option<TestRecord>,
    /// The same in words, if the gate has passed or has been seen to run tests.
    #[serde(skip)]
    pub tests_in_words: Option<String>,
}

#[derive(Serialize)]
pub struct Neighbour {
    pub id: Id,
    pub state: State,
}

pub fn node_details(
    workspace: &Workspace,
    snapshot: &Snapshot,
    assessment: &Assessment,
    keys: &mut Keys,
    at: usize,
) -> Result<NodeDetails> {
    let node = snapshot.node(at);
    let neighbour =
        |at| Neighbour { id: snapshot.node(at).id.clone(), state: assessment[at].state };
    let changes = changes(snapshot, assessment, keys, at)?;
    let if_present = |path: std::path::PathBuf| path.is_file().then(|| friendly(&path));
    Ok(NodeDetails {
        id: node.id.clone(),
        title: node.title.clone(),
        objective: node.objective.clone(),
        state: assessment[at].state,
        why: why(snapshot, assessment, at, &changes),
        next: next_command(snapshot, assessment, at),
        kind: node.kind,
        priority: node.rank(),
        verify: node.command().map(str::to_owned),
        gate: node.gate,
        once: node.once,
        workdir: snapshot.scope.workdir().ok().map(|workdir| workdir.display().to_string()),
        goal: if_present(workspace.folder().join("GOAL.md")),
        spec: node.spec.as_ref().map(|spec| friendly(&workspace.folder().join(spec))),
        files: node.files.clone(),
        inputs: node.inputs.clone(),
        artifacts: node.artifacts.clone(),
        protect: node.protect.clone(),
        deps: snapshot.dag.deps(at).into_iter().map(neighbour).collect(),
        needs: snapshot.ids(assessment.needs(&snapshot.dag, at)),
        dependents: snapshot.dag.dependents(at).into_iter().map(neighbour).collect(),
        changes,
        broken_pins: pins::broken(node, &mut keys.tree)?,
        lease: snapshot.leases.get(&node.id).cloned(),
        receipt: node.receipt().cloned(),
        budget: Budget::of_attempts(&snapshot.topology, node),
        attempts: node.attempts().cloned().collect(),
        reviews: node.reviews().cloned().collect(),
        scores: node.scores().cloned().collect(),
        repairs: node.repairs().cloned().collect(),
        repair_budget: Budget::of_repairs(&snapshot.topology, node),
        origin: node.origin().cloned(),
        map: if_present(workspace.map_of(&node.id)),
        failure: node.failure().cloned(),
        log: if_present(workspace.log_of(node.id.as_str())),
        worker_log: if_present(workspace.worker_log(&node.id)),
        diff: if_present(workspace.kept_diff(snapshot, &node.id)),
        notes: node.notes().cloned().collect(),
        inherited_notes: notes_for(snapshot, at, |_| Vec::new()),
        questions: node.questions().cloned().collect(),
        objections: node.objections().cloned().collect(),
        gave_up: node.give_up_reason().map(String::from),
        locks: node.locks(),
        unnoticed: node.unnoticed().cloned().collect(),
        tests: tests_of(node).filter(|it| it.doubt.is_empty()).cloned(),
        tests_in_words: tests_in_words(&snapshot.topology, node),
    })
}

const SPEC_EXTENSIONS: [&str; 3] = ["md", "markdown", "txt"];

/// Reads a node's spec, only if it is a text file inside the workspace or the workdir. The topology
/// may be untrusted, and must not give access to other files.
pub fn read_spec(workspace: &Workspace, snapshot: &Snapshot, id: &str) -> Option<String> {
    let spec = workspace.folder().join(snapshot.node(snapshot.dag.find(id)?).spec.as_ref()?);
    let workdir = snapshot.workdir().ok().filter(|workdir| workspace.folder().starts_with(workdir));
    let spec =
        resolve_within(&spec, workspace.folder()).or_else(|| resolve_within(&spec, workdir?))?;
    let extension = spec.extension()?;
    SPEC_EXTENSIONS.iter().find(|known| extension.eq_ignore_ascii_case(known))?;
    document::read_file(&spec).and_then(document::decode_text).ok()
}
