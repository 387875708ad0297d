//! Graphs large enough that recursion would overflow the stack and a pairwise loop would never
//! end. Their speed is measured by the benchmark, not here.

use std::fs::File;

use crate::support::{FILE, Project};

const NODES: usize = 100_000;

fn graph(attributes: impl Fn(usize) -> String) -> String {
    (0..NODES)
        .map(|n| format!("<article class=\"node\" id=\"n{n}\" {}></article>\n", attributes(n)))
        .collect()
}

#[test]
fn a_chain_of_100_000() {
    let project = Project::typed(&graph(|n| {
        if n > 0 { format!("data-deps=\"n{}\"", n - 1) } else { String::new() }
    }));
    assert_eq!(project.topo("validate").ok().stdout.matches('|').count(), NODES - 1);
    project.topo("frontier").ok().prints("ready: n0\n").prints(" n99999(needs: n99998)\n");
}

#[test]
fn all_of_100_000_ready_and_in_each_others_way() {
    let project = Project::typed(&graph(|n| {
        format!(
            "data-files=\"{}\"",
            ["src/".into(), "src/*.py".into(), format!("src/{n}.py"), format!("src/{n}.py")][n % 4]
        )
    }));
    let frontier = project.topo("frontier --shard 10 --pack --json").ok().json();
    let lengths = ["ready", "isolate", "clusters", "shards"]
        .map(|key| frontier[key].as_array().unwrap().len());
    assert_eq!(lengths, [NODES, NODES, NODES / 2 + 1, 1]);
}

#[test]
fn all_of_100_000_with_a_glob_of_its_own_in_one_folder() {
    let project = Project::typed(&graph(|n| format!("data-files=\"src/*_{n}.py\"")));
    project.topo("frontier").ok().prints("isolate: (none)");
}

#[test]
fn limits_are_refused_by_name() {
    let project = Project::typed(&"<article class=node></article>".repeat(500_001));
    project.topo("validate").exits(1).prints("500,000 nodes");
    File::create(project.path(FILE)).unwrap().set_len((256 << 20) + 1).unwrap();
    project.topo("validate").exits(2).notes("256 MiB");
}
