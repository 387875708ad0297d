//! Times listing the ready tasks in `topo` and in two task trackers that hold the same tasks.

use serde_json::json;

use crate::project::{Project, Result, TOPO, layered, race, words};
use crate::verdict;

const TASK_MASTER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/peers/task-master");
const BACKLOG: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/peers/node_modules/.bin/backlog");

pub fn compare() -> Result<()> {
    for tasks in [1_000, 10_000] {
        let project = Project::new()?;
        write_plans(&project, tasks)?;
        project.run(&[TOPO, "import", ".taskmaster/tasks/tasks.json"])?;
        project.settle()?;

        // Half the tasks are done, and the next layer is ready. Each tool must list its last task.
        let last = tasks / 2 + 100;
        let title = format!("Job {last}.");
        // The other tools run for a long time in between, so each timed run follows a warm-up.
        let warm = |line: &[&str], expected: &str| {
            project.run(line).and_then(|_| project.expect(line, expected))
        };
        let ours = || warm(&[TOPO, "frontier"], &format!(" {last}\nclusters"));
        let task_master = || warm(&[TASK_MASTER, "list", "--ready"], &title);
        let backlog = || warm(&[BACKLOG, "task", "list", "--ready", "--plain"], &title);
        let [ours, task_master, backlog] = race(5, [&ours, &task_master, &backlog])?;
        for (name, theirs) in
            [("task-master list --ready", task_master), ("backlog task list --ready", backlog)]
        {
            let (faster, smaller) =
                (theirs.seconds / ours.seconds, theirs.megabytes / ours.megabytes);
            println!(
                "| `frontier`, {tasks} tasks | {ours} | `{name}`: {theirs} | {faster:.0} times faster, \
                 {smaller:.1} times smaller | 30 and 3: {} |",
                verdict(faster >= 30.0 && smaller >= 3.0)
            );
        }
    }
    Ok(())
}

fn write_plans(project: &Project, count: usize) -> Result<()> {
    let mut tasks = Vec::new();
    for (n, id) in (0..count).zip(1..) {
        let (deps, is_done) = (Vec::from_iter(layered(n).iter().map(|dep| dep + 1)), n < count / 2);
        tasks.push(json!({
            "id": id, "title": format!("Job {id}."), "description": "Do it.", "priority": "medium",
            "status": if is_done { "done" } else { "pending" }, "dependencies": deps,
        }));
        let (status, deps) =
            (if is_done { "Done" } else { "To Do" }, words("TASK-", deps).replace(' ', ", "));
        project.write(
            &format!("project/backlog/tasks/task-{id} - Job-{id}.md"),
            format!("---\nid: TASK-{id}\ntitle: Job {id}.\nstatus: {status}\ndependencies: [{deps}]\n---\n\nDo it.\n"),
        )?;
    }
    project.write(
        "project/.taskmaster/tasks/tasks.json",
        json!({"master": {"tasks": tasks}}).to_string(),
    )?;
    project
        .write("project/.taskmaster/config.json", r#"{"global": {"anonymousTelemetry": false}}"#)?;
    project.write(
        "project/backlog/config.yml",
        "project_name: bench\nstatuses: [\"To Do\", \"In Progress\", \"Done\"]\n\
         remote_operations: false\ncheck_active_branches: false\n",
    )
}
