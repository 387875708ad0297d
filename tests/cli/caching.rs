//! The caches that read-only commands keep in `.topo/`, which must never change a result.

use std::fs::{self, File};

use crate::support::{FILE, Project, eventually};

const GRAPH: &str = "topology/.topo/graph.cache";
const FILES: &str = "topology/.topo/files.cache";

/// A sealed project that is large enough to use both caches, with both warm.
fn warm() -> Project {
    let project = Project::typed(&format!(
        "<article class=\"node\" id=\"a\" data-files=\"a.txt\" data-verify=\"grep -q good a.txt\">\
         </article>\n<!-- {} -->",
        "padding ".repeat(20_000)
    ));
    project.write("a.txt", "good");
    project.write("other.txt", "same");
    project.write("large", &"x".repeat(2 << 20));
    project.sh("topo verify a; topo seal").ok();
    eventually("the files are old enough", || {
        project.is_complete() && project.path(FILES).exists()
    });
    assert!(project.path(GRAPH).exists());
    project
}

/// Edits a file but keeps its inode, size and modification time.
fn disguised_edit(project: &Project, name: &str, from: &str, to: &str) {
    let modified = fs::metadata(project.path(name)).unwrap().modified().unwrap();
    project.replace(name, from, to);
    File::open(project.path(name)).unwrap().set_modified(modified).unwrap();
}

#[test]
fn an_edit_that_keeps_size_and_time_is_seen() {
    let project = warm();
    for (name, from, to, state) in [
        ("other.txt", "same", "else", "done"),
        ("a.txt", "good", "evil", "stale"),
        (FILE, "grep -q good", "grep -q evil", "stale"),
    ] {
        disguised_edit(&project, name, from, to);
        assert!(project.states() == state && !project.is_complete(), "{name}");
        disguised_edit(&project, name, to, from);
        assert!(project.is_complete(), "{name}");
    }
}

#[test]
fn a_damaged_cache_is_rebuilt() {
    let project = warm();
    for cache in [GRAPH, FILES] {
        let whole = fs::read(project.path(cache)).unwrap();
        let flipped = (0..whole.len()).step_by(whole.len() / 12).map(|at| {
            let mut bytes = whole.clone();
            bytes[at] ^= 1;
            bytes
        });
        for damaged in flipped.chain([Vec::new(), whole[..whole.len() / 2].to_vec()]) {
            fs::write(project.path(cache), &damaged).unwrap();
            assert!(project.is_complete());
            assert_ne!(fs::read(project.path(cache)).unwrap(), damaged);
        }
        project.sh(&format!("rm {cache}; mkfifo {cache}")).ok();
        assert!(project.is_complete() && project.path(cache).is_file());
    }
}

#[test]
fn a_cache_is_used_only_by_the_binary_that_wrote_it() {
    let project = warm();
    let inode = || project.sh(&format!("ls -i {GRAPH}")).ok().stdout;
    project.sh(&format!("ln {GRAPH} ../held")).ok();
    let before = inode();
    assert!(project.is_complete() && inode() == before);
    project.sh("cp \"$TOPO\" ../other; ../other status").ok().prints("sealed");
    assert_ne!(inode(), before);
}

#[test]
fn a_report_writes_nothing_for_a_small_graph_or_through_a_link() {
    let small = Project::typed(r#"<article class="node" id="a"></article>"#);
    small.topo("frontier").ok();
    assert!(!small.path("topology/.topo").exists());

    let project = warm();
    project.sh("rm -r topology/.topo; mkdir ../far; ln -s ../../far topology/.topo").ok();
    assert!(project.is_complete());
    assert_eq!(fs::read_dir(project.path("../far")).unwrap().count(), 0);
}

#[test]
fn a_gate_that_changes_a_huge_file_in_disguise_is_caught() {
    let gate = "touch -r big ../then; printf $RANDOM$RANDOM 1<> big; touch -r ../then big";
    let project = Project::with(serde_json::json!({"id": "a", "inputs": "big", "verify": gate}));
    File::create(project.path("big")).unwrap().set_len(65 << 20).unwrap();
    let age = || fs::metadata(project.path("big")).unwrap().modified().unwrap().elapsed().unwrap();
    eventually("the file is old enough to be remembered", || age().as_secs() > 3);
    project.topo("verify a").exits(1).prints("big");
}
