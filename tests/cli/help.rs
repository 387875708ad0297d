//! What `topo` says of itself: `--help`.

use crate::support::Project;

const GROUPS: [&str; 6] =
    ["Writing a graph", "Reading it", "Proving", "Working", "Seeing", "Wiring"];

/// The commands that a page of help lists under `heading`.
fn listed(help: &str, heading: &str) -> Vec<String> {
    let lines = help.lines().skip_while(|line| *line != format!("{heading}:")).skip(1);
    let entries = lines.map_while(|line| line.strip_prefix("  ")?.split(' ').next());
    entries.filter(|name| !["", "help"].contains(name)).map(String::from).collect()
}

fn commands(project: &Project) -> Vec<String> {
    let help = project.topo("--help").ok().stdout;
    GROUPS.iter().flat_map(|group| listed(&help, group)).collect()
}

#[test]
fn the_commands_are_listed_in_groups_however_help_is_asked_for() {
    let project = Project::empty();
    let help = project.topo("--help").ok().stdout;
    assert_eq!(listed(&help, "Proving"), ["preflight", "verify", "approve", "seal"]);
    assert_eq!(listed(&help, "Seeing"), ["render", "open", "serve", "demo"]);
    assert!(!help.contains('\x1b'));
    assert_eq!(project.topo("help").ok().stdout, help);
    assert_eq!(project.topo_args(&[]).exits(2).stderr, help);
}

#[test]
fn every_commands_help_has_one_list_of_examples() {
    let project = Project::empty();
    let commands = commands(&project);
    assert!(commands.len() > 40);
    for command in commands {
        let help = project.topo(&format!("{command} --help")).ok().stdout;
        assert_eq!(help.matches("\nExample").count(), 1, "{help}");
    }
    project
        .topo("help workflow json")
        .ok()
        .prints("Exits 3")
        .prints("  topo workflow json --schema");
}
