//! The frontier in shards, for any orchestrator. The doc comments here are in the published schema.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::model::{Attribute, GateKind, Kind, Node, Pattern};
use crate::proof::{self, Assessment, Frontier};
use crate::workspace::{Result, Snapshot, Workspace};

const VERSION: u32 = 1;

/// The nodes that are ready, in shards that can be worked at the same time.
#[derive(Serialize, JsonSchema)]
pub struct Shards {
    /// Goes up when a key is removed or changes its meaning.
    pub version: u32,
    /// The topology, as an absolute path.
    pub file: String,
    /// Where gates run and paths start, as an absolute path.
    pub workdir: String,
    pub shards: Vec<Shard>,
}

/// No node of one shard declares a file that a node of another does.
#[derive(Serialize, JsonSchema)]
pub struct Shard {
    /// From 1.
    pub number: usize,
    pub nodes: Vec<ShardNode>,
}

/// A node that is ready.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Task")]
pub struct ShardNode {
    pub id: String,
    pub title: String,
    pub objective: String,
    pub kind: Kind,
    /// Nodes with the same lane share files, and are to be worked one after another.
    pub lane: usize,
    /// All that its worker needs to be told, in Markdown.
    pub brief: String,
    /// Its gate, a shell command. Without one it cannot be landed.
    pub verify: Option<String>,
    pub gate: Option<GateKind>,
    /// The shell command that does the work, if no agent is to.
    pub run: Option<String>,
    /// Its work must not be repeated.
    pub once: bool,
    /// What it may write. If empty, anything that is not protected.
    #[schemars(with = "Vec<String>")]
    pub files: Vec<Pattern>,
    /// Other files that its gate depends on.
    #[schemars(with = "Vec<String>")]
    pub inputs: Vec<Pattern>,
    /// What must exist at the end.
    #[schemars(with = "Vec<String>")]
    pub artifacts: Vec<Pattern>,
    /// What it must not change.
    #[schemars(with = "Vec<String>")]
    pub protect: Vec<Pattern>,
}

impl Shards {
    /// Without a `size` there is one shard. Nodes that share a path are never parted.
    pub fn new(
        workspace: &Workspace,
        snapshot: &Snapshot,
        assessment: &Assessment,
        size: Option<usize>,
        brief: impl Fn(&Node) -> Result<String>,
    ) -> Result<Self> {
        let pack = |size| {
            let packed = proof::Sharding::Packed(size);
            Frontier::new(&snapshot.topology, &snapshot.dag, assessment, packed).shards
        };
        let mut lanes = HashMap::new();
        for (lane, nodes) in (1..).zip(pack(1)) {
            lanes.extend(nodes.into_iter().map(|at| (at, lane)));
        }
        let shard_node = |at: usize| {
            let node = snapshot.node(at);
            Ok(ShardNode {
                id: node.id.to_string(),
                title: node.title.clone(),
                objective: node.objective.clone(),
                kind: node.kind,
                lane: lanes.get(&at).copied().unwrap_or_default(),
                brief: brief(node)?,
                verify: node.command().map(str::to_owned),
                gate: node.gate,
                run: node.get(Attribute::Run),
                once: node.once,
                files: node.files.clone(),
                inputs: node.inputs.clone(),
                artifacts: node.artifacts.clone(),
                protect: node.protect.clone(),
            })
        };
        let shard = |(number, nodes): (usize, Vec<usize>)| {
            Ok(Shard { number, nodes: nodes.into_iter().map(shard_node).collect::<Result<_>>()? })
        };
        let packs = pack(size.unwrap_or(lanes.len().max(1)));
        Ok(Self {
            version: VERSION,
            file: workspace.file().display().to_string(),
            workdir: snapshot.workdir()?.display().to_string(),
            shards: (1..).zip(packs).map(shard).collect::<Result<_>>()?,
        })
    }

    pub fn schema() -> Value {
        let settings = schemars::generate::SchemaSettings::draft2020_12().for_serialize();
        settings.into_generator().into_root_schema_for::<Self>().to_value()
    }
}
