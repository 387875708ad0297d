//! Public projects' own files, which are not in this repository.

use super::imported;
use super::taskmaster::assert_agrees_with_task_master;

#[test]
#[ignore = "needs the folder that TOPO_SAMPLES names; .ci/run runs it where there is one"]
fn real_files_import_whole() {
    let folder = std::path::PathBuf::from(std::env::var_os("TOPO_SAMPLES").unwrap());
    for (name, summary, ready) in [
        ("taskmaster-flat.json", "taskmaster: 40 nodes", 1),
        ("taskmaster-tagged.json", "taskmaster: 145 nodes", 18),
        ("beads.jsonl", "beads: 135 nodes", 9),
        ("speckit-plain.md", "speckit: 26 nodes", 0),
        ("speckit-quirky.md", "speckit: 52 nodes", 0),
        ("ralph-priority.json", "ralph: 12 nodes", 0),
        ("ralph-depends.json", "ralph: 9 nodes", 0),
    ] {
        let text = std::fs::read_to_string(folder.join(name)).unwrap();
        let (project, ran) = imported(&text, "");
        ran.prints(summary);
        assert_eq!(project.ready().split_whitespace().count(), ready, "{name}");
        project.unchanged_by(|| project.import(&text, "").ok());
        assert_eq!(imported(&text, "--open-only").0.ready(), project.ready());
        assert_eq!(imported(project.exported(), "").0.exported(), project.exported());
        if name.starts_with("taskmaster") {
            assert_agrees_with_task_master(&serde_json::from_str(&text).unwrap());
        }
    }
}
