//! Writes a Makefile with a target for each shard of the frontier, so that `make -j` works on them
//! side by side and `topo land patches` takes the results.
//!
//! ```sh
//! cargo run --example makefile -- path/to/topology 4 > shards.mk
//! ```

use std::io::{self, Write};
use std::{env, error};

use task_topology::api::Graph;

fn main() -> Result<(), Box<dyn error::Error>> {
    let [path, size] = &Vec::from_iter(env::args().skip(1))[..] else {
        return Err("usage: makefile TOPOLOGY SHARD_SIZE".into());
    };
    let shards = Graph::open(path)?.shards(size.parse()?);

    let mut out = io::stdout().lock();
    let targets = Vec::from_iter((1..=shards.len()).map(|number| format!("shard-{number}")));
    writeln!(out, ".PHONY: all {0}\nall: {0}", targets.join(" "))?;
    for (target, ids) in targets.iter().zip(shards) {
        // An id has no character that is special to make or to the shell.
        let nodes = ids.join(" ");
        writeln!(out, "\n{target}:\n\tgit clone --quiet . ../$@")?;
        writeln!(
            out,
            "\tcd ../$@ && topo run --nodes {nodes} --emit \"$(CURDIR)/patches\" $(FLAGS)"
        )?;
    }
    Ok(())
}
