//! The graph as Graphviz DOT, as a Mermaid flowchart, or as JSON.

use std::collections::BTreeSet;
use std::fmt::{self, Write};
use std::ops::Range;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::import::ImportFormat;
use crate::edit;
use crate::graph::Vertex;
use crate::model::lazy_list::LazyList;
use crate::model::{Attribute, Criterion, Hyperedge, Id, Node, State, Status, text};
use crate::proof::Assessment;
use crate::workspace::{Snapshot, Workspace};

const TITLE_CHARS: usize = 60;

/// If hyperedges imply more edges than this, each is exported as a join instead.
const MAX_IMPLIED_EDGES: usize = 10_000_000;

#[derive(Serialize)]
struct GraphJson<'a, Nodes, Edges> {
    format: &'static str,
    version: u32,
    settings: Value,
    nodes: Nodes,
    hyperedges: &'a [Hyperedge],
    criteria: &'a [Criterion],
    edges: Edges,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    joins: Vec<EdgeJson<Vec<Id>>>,
    waves: Vec<Vec<Id>>,
}

#[derive(Serialize)]
struct EdgeJson<End> {
    from: End,
    to: End,
}

pub struct Export<'a> {
    pub snapshot: &'a Snapshot,
    pub assessment: &'a Assessment,
}

/// The fill and line colours for a displayed state, from the page's light theme.
fn colours(word: &str) -> (&'static str, &'static str) {
    match word {
        "done" => ("#ecf5ef", "#147539"),
        "doing" => ("#e9f5f7", "#05707f"),
        "ready" => ("#ffffff", "#1d5fd1"),
        "stale" => ("#fbf5e6", "#8f5c00"),
        "unproven" => ("#f4f6e7", "#626e10"),
        "held" => ("#faeef7", "#a82d91"),
        "failed" | "exhausted" => ("#fdf0ef", "#c42828"),
        "killed" => ("#f1f3f6", "#5a6371"),
        _ => ("#ffffff", "#a9b1bd"),
    }
}

impl Export<'_> {
    pub fn dot(&self) -> impl fmt::Display {
        // Graphviz reads entities and backslashes even in a quoted label.
        let quote =
            |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
        fmt::from_fn(move |f| {
            writeln!(f, "digraph topology {{\n  rankdir=LR;\n  graph [fontname=Helvetica];")?;
            writeln!(f, "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica];")?;
            for (at, node) in self.nodes() {
                let (fill, line) = colours(self.word(at));
                let label = text::join(self.label(at).map(|line| quote(&line)), "\\n");
                writeln!(
                    f,
                    "  \"{}\" [label=\"{label}\", fillcolor=\"{fill}\", color=\"{line}\"];",
                    node.id
                )?;
            }
            for (number, (label, members)) in self.clusters().enumerate() {
                let members = text::join(
                    members.iter().map(|&at| format!("\"{}\";", self.snapshot.node(at).id)),
                    " ",
                );
                writeln!(
                    f,
                    "  subgraph cluster_{number} {{ label=\"{}\"; style=\"dashed,rounded\"; {members} }}",
                    quote(&label)
                )?;
            }
            // No id has a space, so a join's name is no node's.
            let name = |at| match self.snapshot.topology.nodes.get(at) {
                Some(Node { id, .. }) => format!("\"{id}\""),
                None => format!("\"join {at}\""),
            };
            self.joins().try_for_each(|at| writeln!(f, "  {} [shape=point];", name(at)))?;
            for (from, to) in self.edges() {
                writeln!(f, "  {} -> {};", name(from), name(to))?;
            }
            writeln!(f, "}}")
        })
    }

    /// Names nodes by number, because ids such as `end` and `a--b` are Mermaid syntax.
    pub fn mermaid(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            writeln!(f, "flowchart LR")?;
            for (at, _) in self.nodes() {
                let label = text::join(self.label(at).map(|line| mermaid_text(&line)), "<br>");
                writeln!(f, "  n{at}[\"{label}\"]:::{}", self.word(at))?;
            }
            for (number, (label, members)) in self.clusters().enumerate() {
                writeln!(f, "  subgraph h{number}[\"{}\"]", mermaid_text(&label))?;
                members.iter().try_for_each(|at| writeln!(f, "    n{at}"))?;
                writeln!(f, "  end")?;
            }
            self.joins().try_for_each(|at| writeln!(f, "  n{at}((\" \"))"))?;
            self.edges().try_for_each(|(from, to)| writeln!(f, "  n{from} --> n{to}"))?;
            for state in self.nodes().map(|(at, _)| self.word(at)).collect::<BTreeSet<_>>() {
                let (fill, line) = colours(state);
                writeln!(f, "  classDef {state} fill:{fill},stroke:{line},color:#1a1f27")?;
            }
            Ok(())
        })
    }

    pub fn json(&self, workspace: &Workspace) -> impl Serialize {
        let Snapshot { topology, dag, .. } = self.snapshot;
        let id = |at: usize| &self.snapshot.node(at).id;
        let nodes = LazyList(move || {
            self.nodes().map(move |(at, node)| {
                node_json(node, edit::own_spec(workspace, node), self.assessment[at].state)
            })
        });
        let edges = LazyList(move || {
            let between_nodes = self.edges().filter(|&(from, to)| dag.is_node(from.max(to)));
            between_nodes.map(move |(from, to)| EdgeJson { from: id(from), to: id(to) })
        });
        let join = |at| EdgeJson {
            from: self.snapshot.ids(dag.before(at)),
            to: self.snapshot.ids(dag.after(at)),
        };
        let waves = dag.waves(topology).into_iter().map(|wave| self.snapshot.ids(wave));
        let settings = topology.settings.iter().map(|(name, value)| (name.as_str(), value));
        GraphJson {
            format: "topo",
            version: topology.oldest_version(),
            settings: Value::from_iter(settings),
            nodes,
            hyperedges: &topology.hyperedges,
            criteria: &topology.criteria,
            edges,
            joins: self.joins().map(join).collect(),
            waves: waves.collect(),
        }
    }

    fn nodes(&self) -> impl Iterator<Item = (usize, &Node)> {
        self.snapshot.topology.nodes.iter().enumerate()
    }

    /// The points through which hyperedges' edges go. There are none unless those are too many.
    fn joins(&self) -> Range<Vertex> {
        let dag = &self.snapshot.dag;
        if dag.implied_edges() > MAX_IMPLIED_EDGES { dag.junctions() } else { 0..0 }
    }

    /// The edges from each dependency to its dependent, directly or through a join.
    fn edges(&self) -> impl Iterator<Item = (Vertex, Vertex)> {
        let (dag, joins) = (&self.snapshot.dag, self.joins());
        let has_joins = !joins.is_empty();
        self.nodes().map(|(at, _)| at).chain(joins).flat_map(move |to| {
            let from = if has_joins { dag.before(to).collect() } else { dag.deps(to) };
            from.into_iter().map(move |from| (from, to))
        })
    }

    /// The state to display. As on the page, a ready node whose gate last failed is `failed`.
    fn word(&self, at: usize) -> &'static str {
        match (self.assessment[at].state, self.assessment.status(&self.snapshot.topology, at)) {
            (State::Ready, Status::GateFail) => "failed",
            (state, _) => state.as_str(),
        }
    }

    fn label(&self, at: usize) -> impl Iterator<Item = String> {
        let node = self.snapshot.node(at);
        let title = text::clip(text::one_line(&node.title).trim(), TITLE_CHARS);
        [node.id.to_string(), title, format!("({})", self.word(at))]
            .into_iter()
            .filter(|line| !line.is_empty())
    }

    /// Each hyperedge's label and plain members. A node is drawn only in its first hyperedge's box.
    fn clusters(&self) -> impl Iterator<Item = (String, Vec<usize>)> {
        let mut placed = vec![false; self.assessment.len()];
        self.snapshot.topology.hyperedges.iter().filter_map(move |hyperedge| {
            let mut members = self.snapshot.dag.plain_members(hyperedge);
            let size = members.len();
            members.retain(|&at| !std::mem::replace(&mut placed[at], true));
            let name = text::one_line(&format!("{} {}", hyperedge.id, hyperedge.kind));
            let mut label = text::clip(name.trim(), TITLE_CHARS);
            if members.len() < size {
                label += &format!(" ({} of its {size})", members.len());
            }
            (!members.is_empty()).then_some((label, members))
        })
    }
}

/// Escapes all punctuation except `,/()`, because Mermaid reads labels as Markdown and HTML.
fn mermaid_text(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        match c.is_ascii_alphanumeric()
            || " ,/()".contains(c)
            || (!c.is_ascii() && c.is_alphabetic() && c != 'ﬂ')
        {
            true => escaped.push(c),
            false => drop(write!(escaped, "#{};", u32::from(c))),
        }
    }
    if escaped.is_empty() { " ".into() } else { escaped }
}

/// A node as JSON: the keys that `topo add` takes, then the computed and recorded fields.
fn node_json(node: &Node, spec: Option<String>, state: State) -> Value {
    let mut fields = Map::new();
    let mut put = |key: &str, value: Value| fields.insert(key.to_owned(), value);
    put("id", json!(node.id));
    put("title", json!(node.title));
    put("objective", json!(node.objective));
    put("deps", json!(node.deps));
    put("blocks", json!(node.blocks));
    for (list, paths) in node.path_lists() {
        put(list.as_str(), json!(paths));
    }
    for (attribute, text) in
        Attribute::ALL.iter().filter_map(|&attribute| Some((attribute, node.get(attribute)?)))
    {
        let value = match attribute {
            Attribute::Priority => json!(node.priority),
            Attribute::MaxAttempts => json!(node.max_attempts),
            _ if attribute.is_flag() => json!(true),
            _ => json!(text),
        };
        fields.entry(attribute.as_str()).or_insert(value);
    }
    let recorded = [
        ("spec_text", json!(spec)),
        ("state", json!(state)),
        ("receipt", json!(node.receipt())),
        ("attempts", json!(Vec::from_iter(node.attempts()))),
        ("failure", json!(node.failure())),
        ("imported", json!(node.imports().find(|it| it.source != ImportFormat::Topo.as_str()))),
    ];
    fields.extend(recorded.map(|(key, value)| (key.to_owned(), value)));
    Value::Object(fields)
}
