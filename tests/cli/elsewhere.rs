//! `topo land`, and `run --emit`: work that was done somewhere else.

use serde_json::json;

use crate::job::{HONEST, task, with};
use crate::support::Project;
use crate::transcripts::assert_recorded;

#[test]
fn another_tools_worktree_goes_through_the_same_steps() {
    let project = Project::job(
        "touch test",
        json!([with(task("a", ""), json!({"protect": "test"})), task("b", "a")]),
    );
    project
        .sh("git worktree add -q ../w; echo later > other; git add other; git commit -qm later")
        .ok();
    let before = project.files();

    project.sh("echo done > ../w/b.txt; topo land b --from ../w").exits(1).record();
    project
        .sh("rm ../w/b.txt; echo no > ../w/a.txt; topo land a --from ../w --agent w1")
        .exits(1)
        .record();
    project.sh("cd ../w; echo done > a.txt; echo x > test; git add -A; git commit -qm work").ok();
    project.topo("land a --from ../w").exits(1).record();
    assert_eq!(project.files(), before);

    project.write("../w/test", "");
    assert_eq!(
        project.topo("land a --from ../w --agent w1 --json").ok().json()["results"][0]["outcome"],
        "landed"
    );
    assert_eq!(
        (project.history("a").as_str(), &project.show("a")["receipt"]["agent"]),
        ("false-claim refused landed", &json!("w1"))
    );
    // The worktree still contains a's work. That has already landed, so it is not refused.
    project.sh("echo done > ../w/b.txt; topo land b --from ../w; test -e other").ok();
    assert_eq!(project.states(), "done done");

    project.topo("land a --from ../w").exits(1).record();
    project.topo("land a --from .").exits(1).record();
    project.topo("land a --from ../nowhere").exits(2);
    project.topo("land a").exits(2).record();
    assert_recorded("another_tools_worktree_goes_through_the_same_steps");
}

#[test]
fn shards_are_worked_in_clones_and_landed_from_a_folder() {
    let check = json!({"id": "check", "kind": "check", "deps": "b", "verify": "true"});
    let project = Project::job(
        "",
        json!([task("a", ""), task("b", "a"), task("c", ""), task("d", "c"), check]),
    );
    project.sh("git clone -q . ../one; git clone -q . ../two").ok();
    project.run(HONEST, "-f ../two/topology --nodes d").exits(3).prints("d: it needs c");
    project
        .run(HONEST, "-f ../one/topology --nodes b,a,check --emit ../out")
        .ok()
        .prints("3 diffs")
        .notes("topo land");
    project.run(HONEST, "-f ../two/topology --nodes c d --emit ../out/two").ok();
    assert_eq!(project.runs(), "a b c d");

    // A patch's claims are never trusted.
    project.replace("../out/two/0001-c.patch", "+done", "+dune");
    project
        .topo("land ../out")
        .exits(1)
        .prints("false-claim   c")
        .prints("declined      d: it needs c");
    assert_eq!(project.states(), "done done ready waiting done");
    project.replace("../out/two/0001-c.patch", "+dune", "+done");
    project.topo("land ../out").ok().prints("skipped       a");
    project.topo("seal").ok();
    project.topo("branch work").ok().prints("4 new commits");
}

#[test]
fn bad_patches_are_named_and_change_nothing() {
    let project = Project::job("", json!([task("a", "")]));
    let before = project.files();
    project.write("../out/0001-a.patch", "not a patch\n");
    project.topo("land ../out").exits(1).prints("0001-a.patch does not apply");
    let escape = "diff --git a/../x b/../x\nnew file mode 100644\n--- /dev/null\n+++ b/../x\n@@ -0,0 +1 @@\n+x\n";
    project.write("../out/0001-a.patch", escape);
    project.topo("land a --from ../out/0001-a.patch").exits(1).prints("does not apply");
    project.write("../out/0002-z.patch", "");
    project.topo("land ../out").exits(1).notes("0002-z.patch: there is no node \"z\"");
    assert!(project.files() == before && !project.path("../x").exists());
}

#[test]
fn what_a_sparse_worktree_lacks_was_not_deleted() {
    let project = Project::job(
        "mkdir app docs; touch app/x docs/d",
        json!([{"id": "a", "verify": "test -e app/y"}]),
    );
    project.sh("git worktree add -q ../w; git -C ../w sparse-checkout set app; touch ../w/app/y; topo land a --from ../w").ok();
    assert!(project.path("docs/d").exists());
}
