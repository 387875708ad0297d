//! Times the import of a long history of beads issues.

use serde_json::json;

use crate::project::{Cost, Project, Result, TOPO, race};
use crate::verdict;

const ISSUES: usize = 3_000;
const PER_EPIC: usize = 20;

/// Issue `n` of a set of epics with short chains. Four in five are closed; each has about 2 KB.
fn issue(n: usize) -> String {
    let (epic, id) = (n - n % PER_EPIC, |n| format!("shop-{n:03x}"));
    let link = |kind, to| json!({"issue_id": id(n), "depends_on_id": id(to), "type": kind});
    let links = [
        (n != epic).then(|| link("parent-child", epic)),
        (n % 4 > 1).then(|| link("blocks", n - 1)),
        (n == epic && !n.is_multiple_of(3)).then(|| link("blocks", n - PER_EPIC)),
    ];
    let prose = "A <b>paragraph</b> of what someone wants, and of why they want it.\n\n".repeat(28);
    let issue = json!({
        "id": id(n), "title": format!("Issue number {n}, which has a title of the usual length"),
        "description": prose, "acceptance_criteria": "- It works\n- It is tested", "priority": n % 5,
        "status": if n < ISSUES * 4 / 5 { "closed" } else { "open" },
        "issue_type": if n == epic { "epic" } else { "task" },
        "dependencies": Vec::from_iter(links.into_iter().flatten()),
    });
    format!("{issue}\n")
}

pub fn beads() -> Result<()> {
    let issues: String = (0..ISSUES).map(issue).collect();
    let import = || {
        let project = Project::new()?;
        project.write("issues.jsonl", &issues)?;
        project.expect(&[TOPO, "import", "../issues.jsonl"], "3000 nodes added")
    };
    let [cost @ Cost { cpu_seconds, .. }] = race(5, [&import])?;
    let verdict = verdict(cpu_seconds < 1.0);
    println!(
        "| `import`, 3,000 beads issues | {cost} | | {cpu_seconds:.2} s of CPU | 1 s: {verdict} |"
    );
    Ok(())
}
