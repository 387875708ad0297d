use serde_json::json;

use crate::support::Project;
use crate::transcripts::assert_recorded;

const PLAN: &str = "\
# Ferry Plan

> **For agentic workers:** use superpowers:executing-plans.

**Goal:** Sell ferry tickets.

## Global Constraints
- Times are in UTC.

## Chunk 1: Fares
### Task 1: Zones
- [x] **Step 1: List them**

### Task 2: Fares
**Files:**
- Create: `fare.py` (with `Fare.of`)
- Modify: `zones.py:3-9`, `/etc/fares`
- Read: `README.md`

- [x] **Step 1: See it fail**

Run: `pytest -k fare`
Expected: FAIL

- [ ] **Step 2: See it pass**

Run:
```sh
touch ran
pytest -k fare
```
Expected: PASS

Run: `cat fare.py`
Expected: it looks OK

## Chunk 2: Pages
### Task 2a: The guide
```markdown
### Task 7: An example
```sh
make
```
```
Run: `make guide || true`
Expected: PASS

## Before merging
- [ ] Squash
";

#[test]
fn a_task_is_one_node_with_its_section_its_files_and_its_passing_command() {
    let project = Project::empty();
    project.import_at("docs/plans/ferry.md", PLAN).ok().record();
    assert_eq!(project.edges(), "task-1 task-2<task-1 task-2a<task-2");
    assert_eq!(project.states(), "unproven ready waiting");
    assert_eq!(project.node("task-2")["files"], json!(["fare.py", "zones.py"]));
    project.sh("cat topology/nodes/task-2a.md").ok().record();
    assert!(!project.path("ran").exists());
    assert_recorded("a_task_is_one_node_with_its_section_its_files_and_its_passing_command");
}

#[test]
fn a_command_that_ends_up_failing_is_no_gate() {
    let steps =
        "Run: `make`\nExpected: PASS\n\n**Step 2: Add a test**\nRun: `make`\nExpected: FAIL";
    let (project, _) = super::imported(format!("## Task 1: Red\n{steps}"), "");
    assert!(project.node("task-1")["verify"].is_null());
}

#[test]
fn a_missing_fence_cannot_hide_a_task() {
    let text = "## Task 1: a\n**Step 1: x**\n```\ncode\n## Task 2: b\n```\n## Task 3: c\n";
    Project::empty().import(text, "").exits(2).notes("line 3: this code block hides Task 2");
}
