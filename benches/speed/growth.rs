//! How time and memory grow from 10,000 nodes to 100,000.

use crate::project::{Cost, Project, Result, TOPO, layered, race, words};
use crate::verdict;

const MOST: f64 = 14.0;
const COMMANDS: [&[&str]; 6] = [
    &["validate"],
    &["frontier"],
    &["status"],
    &["render"],
    &["verify", "n0"],
    &["export", "json"],
];

struct Shape {
    name: &'static str,
    deps: fn(usize) -> Vec<usize>,
    shared_file: &'static str,
    has_hyperedge: bool,
}

const PLAIN: Shape =
    Shape { name: "all ready", deps: |_| Vec::new(), shared_file: "", has_hyperedge: false };
const SHAPES: [Shape; 5] = [
    Shape { name: "chain", deps: |n| Vec::from_iter(n.checked_sub(1)), ..PLAIN },
    Shape { name: "layered", deps: layered, ..PLAIN },
    PLAIN,
    Shape { name: "all sharing one file", shared_file: " src/routes.py", ..PLAIN },
    Shape { name: "one hyperedge over all", has_hyperedge: true, ..PLAIN },
];

/// Each run starts from the same file and no cache, so that a write has something to write.
fn measure(shape: &Shape, nodes: usize, command: &[&str]) -> Result<Cost> {
    let node = |n| {
        let (deps, shared) = (words("n", (shape.deps)(n)), shape.shared_file);
        format!(
            r#"data-status="todo" data-deps="{deps}" data-files="src/f{n}.py{shared}" data-verify="test {n} -ge 0""#
        )
    };
    let hyperedge = shape.has_hyperedge.then(|| {
        let (members, last) = (words("n", 0..nodes), nodes - 1);
        format!(
            r#"<div class="hyperedge" data-id="all" data-deps="n0" data-members="{members}" data-blocks="n{last}"></div>"#
        )
    });
    let project = Project::new()?;
    project.write_graph("required", nodes, node, &hyperedge.unwrap_or_default())?;
    project.run(&[&[TOPO], command].concat())
}

pub fn table() -> Result<()> {
    println!("\n| graph | command | 10,000 nodes | 100,000 nodes | time | memory | {MOST} times |");
    println!("|---|---|---|---|---|---|---|");
    for shape in &SHAPES {
        for command in COMMANDS {
            let sized = |nodes| move || measure(shape, nodes, command);
            let [small, large] = race(7, [&sized(10_000), &sized(100_000)])?;
            let (time, memory) = (large.seconds / small.seconds, large.megabytes / small.megabytes);
            println!(
                "| {} | `{}` | {small} | {large} | {time:.1} | {memory:.1} | {} |",
                shape.name,
                command[0],
                verdict(time.max(memory) <= MOST)
            );
        }
    }
    Ok(())
}
