//! `--help` and the man pages.

use crate::support::Project;

const GROUPS: [&str; 9] = [
    "Everyday",
    "Get started",
    "Edit the graph",
    "Watch a run",
    "Unstick a run",
    "Review and revise",
    "Do tasks yourself",
    "Work without a graph",
    "Connect other tools",
];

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

/// Each as it is typed, such as `topo hook` and `topo hook stop`.
pub fn commands_and_subcommands(project: &Project) -> Vec<String> {
    let with_those_below = |name: String| {
        let below = listed(&project.topo(&format!("{name} --help")).ok().stdout, "Commands");
        let below = Vec::from_iter(below.iter().map(|it| format!("topo {name} {it}")));
        [vec![format!("topo {name}")], below].concat()
    };
    commands(project).into_iter().flat_map(with_those_below).collect()
}

#[test]
fn the_commands_are_listed_in_groups_however_help_is_asked_for() {
    let project = Project::empty();
    let help = project.topo("--help").ok().stdout;
    let everyday = ["plan", "run", "status", "show", "answer", "report", "branch"];
    assert_eq!(commands(&project)[..7], everyday);
    assert_eq!(listed(&help, "Watch a run"), ["serve", "log", "open", "render"]);
    assert!(!help.contains('\x1b'));
    assert_eq!(project.topo("help").ok().stdout, help);
    assert_eq!(project.topo_args(&[]).exits(2).stderr, help);
}

#[test]
fn every_commands_help_has_one_list_of_examples() {
    let project = Project::empty();
    let commands = commands_and_subcommands(&project);
    assert!(commands.len() > 60);
    for command in commands {
        let help = project.sh(&format!("{command} --help")).ok().stdout;
        assert_eq!(help.matches("\nExample").count(), 1, "{help}");
    }
    project
        .topo("help workflow json")
        .ok()
        .prints("Exits 3")
        .prints("  topo workflow json --schema");
}

#[test]
fn every_command_has_a_man_page_that_the_one_above_names() {
    let project = Project::empty();
    project.write("man1/topo.1", "from an older version");
    let written = project.topo("man man1 --json").ok().json();
    let page = |command: &str| {
        project.read(&format!("man1/{}.1", command.replace(' ', "-"))).replace(r"\-", "-")
    };
    let mut pending = vec![("topo".to_owned(), commands(&project))];
    let mut pages = 1;
    while let Some((parent, below)) = pending.pop() {
        for command in below.iter().map(|name| format!("{parent} {name}")) {
            let help = project.sh(&format!("{command} --help")).ok().stdout;
            let title = command.replace(' ', "-");
            assert!(page(&parent).contains(&format!(r"\fB{title}\fR(1)")), "{command}");
            assert!(page(&command).contains(&format!(".TH {title} 1 \"\" \"topo ")), "{command}");
            pending.push((command, listed(&help, "Commands")));
            pages += 1;
        }
    }
    assert_eq!(written["pages"].as_array().unwrap().len(), pages);
    assert!(page("topo").contains(".SS Everyday\n.TP\n\\fBtopo-plan"));
    for part in
        ["--no-record", "Stale ancestors", ".SH EXAMPLES\n.nf\ntopo verify users --agent w1\n"]
    {
        assert!(page("topo verify").contains(part), "{part}");
    }
}

#[test]
fn a_folder_that_cannot_hold_the_man_pages_is_named() {
    let project = Project::empty();
    project.write("taken", "mine");
    project.topo("man taken").exits(1).notes("taken");
    assert_eq!(project.read("taken"), "mine");
}
