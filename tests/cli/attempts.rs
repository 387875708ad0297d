//! One set of rules ends an attempt, whether `run`, `land` or a workflow made it.

use serde_json::json;

use crate::job::{HONEST, task, with};
use crate::support::Project;

#[test]
fn a_diff_that_deletes_a_siblings_tool_fails_its_attempt_and_does_not_stop_the_run() {
    let sibling = json!({"id": "sibling", "kind": "check", "inputs": "tool", "verify": "./tool"});
    let a = with(task("a", ""), json!({"files": "a.txt tool"}));
    let project = Project::job("echo true > tool; chmod +x tool", json!([sibling, a]));
    project.topo("verify sibling").ok();
    project.run(&format!("{HONEST}; [ $TOPO_ATTEMPT = 2 ] || rm tool"), "").ok();
    assert_eq!(project.history("a"), "broke-sibling landed");
}
