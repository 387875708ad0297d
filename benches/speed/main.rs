//! Every speed target, as a ratio within one run: `cargo bench --bench speed [-- NAME…]`.
//!
//! The benchmark needs `ninja` and the npm packages in `tests/peers`; `tests/setup` installs them.

#![allow(clippy::disallowed_methods, clippy::print_stdout)]

mod growth;
mod importing;
mod named_tests;
mod peers;
mod project;
mod proof;

use project::Result;

type Benchmark = fn() -> Result<()>;

const ALL: [(&str, Benchmark); 9] = [
    ("frontier", proof::frontier),
    ("seal", proof::seal),
    ("status", proof::status),
    ("tests", named_tests::reading),
    ("other", proof::frontier_against_other),
    ("import", importing::beads),
    ("plans", importing::plans),
    ("peers", peers::compare),
    ("growth", growth::table),
];

fn main() -> Result<()> {
    let mut names: Vec<_> = std::env::args().skip(1).collect();
    if let [flag, report, line @ ..] = &names[..]
        && flag == project::MEASURE
    {
        return project::measure(report, line);
    }
    names.retain(|name| !name.starts_with('-'));
    if let Some(name) = names.iter().find(|name| ALL.iter().all(|(known, _)| known != name)) {
        return Err(format!("no benchmark is called {name}").into());
    }
    println!("| work | `topo` | against | result | target |\n|---|---|---|---|---|");
    let mut wanted =
        ALL.iter().filter(|(name, _)| names.is_empty() || names.contains(&name.to_string()));
    wanted.try_for_each(|(_, benchmark)| benchmark())
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "missed" }
}
