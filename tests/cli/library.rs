//! The library's `api`, against the command line, and the example that uses it.

use std::num::NonZeroUsize;
use std::path::Path;

use serde_json::json;
use task_topology::api::{Graph, State};

use crate::job::{HONEST, task, with};
use crate::support::{Project, TOPO};

fn job() -> Project {
    let shared = |id| with(task(id, ""), json!({"files": format!("{id}.txt routes")}));
    Project::job(
        "",
        json!([task("a", ""), shared("b"), task("c", ""), shared("d"), task("e", "a b")]),
    )
}

#[test]
fn a_graph_says_what_the_commands_say_and_writes_nothing() {
    let project = job();
    project.sh("echo done > a.txt; topo verify a; rm -r topology/.topo").ok();
    let graph = project.unchanged_by(|| Graph::open(&project.root).unwrap());
    assert!(!project.path("topology/.topo").exists());

    let [frontier, valid] =
        ["frontier --shard 1 --pack --json", "validate --json"].map(|it| project.topo(it).json());
    assert_eq!(json!(graph.frontier()), frontier["ready"]);
    assert_eq!(json!(graph.shards(NonZeroUsize::MIN)), frontier["shards"]);
    assert_eq!(json!(graph.waves()), valid["waves"]);
    let codes: Vec<_> = graph.warnings().into_iter().map(|warning| warning.code).collect();
    assert_eq!(codes, ["no-whole-gate"]);
    let states: Vec<_> = graph.nodes().map(|node| format!("{:?}", node.state)).collect();
    assert_eq!(states.join(" ").to_lowercase(), project.states());
    assert_eq!(graph.deps("e").unwrap(), ["a", "b"]);
    assert_eq!(graph.node("b").unwrap().files, ["b.txt", "routes"]);
    assert_eq!((graph.node("z"), graph.deps("z")), (None, None));

    project.write("a.txt", "undone");
    let reopened = std::thread::spawn(move || Graph::open(&project.root)).join().unwrap().unwrap();
    let states = [graph, reopened].map(|graph| graph.node("a").unwrap().state);
    assert_eq!(states, [State::Done, State::Stale]);
}

#[test]
fn a_missing_graph_is_an_error_with_no_diagnostics() {
    let error = Graph::open(&Project::empty().root).unwrap_err();
    assert!(error.to_string().starts_with("cannot read ") && error.diagnostics.is_empty());
}

#[test]
#[ignore = "needs make, and the example that `cargo test` builds; tests/run has both"]
fn the_examples_makefile_does_the_frontier() {
    let (project, built) = (job(), Path::new(TOPO).parent().unwrap());
    project.write("../worker", HONEST);
    let script = format!(
        "PATH={}:$PATH; {0}/examples/makefile topology 2 > ~/shards.mk
        make -j -f ~/shards.mk FLAGS=\"--exec 'sh ~/worker'\"; topo land patches",
        built.display()
    );
    project.sh(&script).ok();
    assert_eq!(project.states(), "done done done done ready");
}
