//! Times the import of a long history of beads issues, and of long plans in the other formats.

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

/// Writes a plan of `count` tasks that go in order, at `plan` beside the project.
fn write_plan(project: &Project, format: &str, count: usize) -> Result<()> {
    let prose = "  - A detail of what is wanted, of about the usual length.\n".repeat(4);
    let mut text = String::new();
    for (n, title) in (1..=count).map(|n| (n, format!("Build the part that has number {n}"))) {
        match format {
            "speckit" => text += &format!("- [ ] T{n} {title} in src/p{n}.py\n"),
            "kiro" | "openspec" => text += &format!("- [ ] {}.{} {title}\n{prose}", n / 9, n % 9),
            "superpowers" => {
                text += &format!("### Task {n}: {title}\n{prose}Run: `make t{n}`\nExpected: PASS\n")
            }
            "gsd" => {
                text +=
                    &format!("<task>\n<name>{title}</name>\n<action>{prose}</action>\n</task>\n")
            }
            _ => {
                let front = format!("id: task-{n}\ntitle: {title}\ndependencies: [{}]", n / 2);
                project
                    .write(&format!("plan/tasks/{n}.md"), format!("---\n{front}\n---\n{prose}"))?
            }
        }
    }
    if text.is_empty() { Ok(()) } else { project.write("plan", text) }
}

pub fn plans() -> Result<()> {
    for format in ["speckit", "kiro", "openspec", "superpowers", "gsd", "backlog"] {
        let import = |count: usize| {
            let project = Project::new()?;
            write_plan(&project, format, count)?;
            project.expect(&[TOPO, "import", "../plan", "--format", format], "nodes added")
        };
        let [small, large] = race(3, [&|| import(10_000), &|| import(40_000)])?;
        let verdict = verdict(small.seconds < 2.0);
        println!(
            "| `import`, 10,000 {format} tasks | {small} | | 40,000: {large} | 2 s: {verdict} |"
        );
    }
    Ok(())
}
