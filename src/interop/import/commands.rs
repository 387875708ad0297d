//! Decides whether a command that a plan states can be a gate. Nothing here runs one.

use super::plan::ImportedPlan;
use super::summary::RemarkAction;
use crate::model::{Attribute, text};
use crate::policy::shell::{self, ShellCommand, ShellOperator};

/// Programs whose exit code says nothing about the work, because a person reads their output.
const SHOWS: &str =
    "cat cd echo find git head less ls open printf pwd sed sort tail tee tree true wc :";
/// Programs that change more than the project, which no check should do.
const CHANGES: &str = "kill pkill rm scp ssh sudo";
/// Arguments that start something which never exits, or which reaches other people.
const NOT_CHECKS: &str = "commit deploy dev publish push runserver serve start";

/// Makes `commands`, which should all pass, the gate of `task`, or reports why they are not one.
pub fn offer_gate(plan: &mut ImportedPlan, task: usize, commands: &str) {
    match gate(commands) {
        Ok(gate) => plan.tasks[task].set(Attribute::Verify, gate),
        Err(why) => {
            let what = format!("the command of {} as its gate", plan.tasks[task].name);
            plan.remark(RemarkAction::Skipped, what, why);
        }
    }
}

/// Joins lines of commands into one that fails if any does, or says why the result is no gate.
pub fn gate(commands: &str) -> Result<String, &'static str> {
    let commands = commands.replace("\\\n", " ").replace("&&\n", "\n");
    let lines = commands.lines().map(|line| line.trim().trim_start_matches("$ "));
    let lines = Vec::from_iter(lines.filter(|line| !line.is_empty() && !line.starts_with('#')));
    // A line that ends inside quotes, or has a comment, cannot have another command put after it.
    let is_whole = |line: &&str| shlex::split(line).is_some() && !line.contains(" #");
    if lines.len() > 1 && !lines.iter().all(is_whole) {
        return Err("it is a script, not a command");
    }
    let script = text::join(&lines, " && ");
    let steps = shell::steps(&script);
    let Some(last) = steps.last().filter(|_| steps.iter().all(is_a_command)) else {
        return Err("it is not plainly a command");
    };
    let words = || steps.iter().flat_map(|step| &step.words);
    let is_in = |list: &str, word: &str| list.split(' ').any(|it| it == word);
    let is_a_check_by_git = last.words.iter().any(|word| is_in("--exit-code --quiet grep", word));
    let hides_failure = |step: &ShellCommand| match step.operator {
        ShellOperator::And => false,
        ShellOperator::Pipe => is_in(SHOWS, step.program()),
        ShellOperator::Then | ShellOperator::Or | ShellOperator::Background => true,
    };
    let prints_only = is_in(SHOWS, last.program()) && !is_a_check_by_git;
    let has_a_check = steps.iter().any(|step| !is_in(SHOWS, step.program()));
    if steps.iter().skip(1).any(hides_failure) || (prints_only && !has_a_check) {
        Err("its exit code does not say whether the work is right")
    } else if words().any(|it| ["~", "/Users/", "/home/"].iter().any(|home| it.starts_with(home)))
        || steps
            .iter()
            .any(|it| it.program() == "cd" && it.words.last().is_some_and(|to| to.starts_with('/')))
    {
        Err("it names a folder on its author's machine")
    } else if steps.iter().any(|step| is_in(CHANGES, step.program()))
        || steps
            .iter()
            .flat_map(|it| it.words.iter().skip(1).take(2))
            .any(|it| is_in(NOT_CHECKS, it))
        || words().any(|word| word == "--watch")
    {
        Err("it does more than check")
    } else {
        Ok(script)
    }
}

/// Whether a step starts as a command does, and has no placeholder such as `<file>`.
fn is_a_command(step: &ShellCommand) -> bool {
    let program = step.program();
    let starts_well = program.starts_with(|c: char| c.is_ascii_lowercase() || "./[(!$".contains(c))
        || program.contains('=');
    let is_placeholder = |word: &String| {
        word.starts_with('<') && word.ends_with('>') || word == "…" || word == "..."
    };
    let is_keyword =
        ["none", "n/a", "manual", "run", "verify", "check", "see", "for", "if", "while"];
    starts_well && !is_keyword.contains(&program) && !step.words.iter().any(is_placeholder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_check_becomes_a_gate() {
        for command in [
            "pytest tests/test_price.py -q",
            "cd web && CI=1 npm test 2>&1",
            "cat out.txt | grep -q done",
            "test -f a && echo ok",
            "git diff --exit-code",
            "go test ./...",
        ] {
            assert_eq!(gate(command).as_deref(), Ok(command));
        }
        assert_eq!(gate("# both\n$ make\nmake \\\ntest\n").as_deref(), Ok("make && make  test"));
        for command in [
            "",
            "MISSING — write it first",
            "Open the page",
            "cat docs/a.md",
            "ls a && git status",
            "npm test || true",
            "npm test | tail -5",
            "npm test; echo $?",
            "npm run dev",
            "npx vitest --watch",
            "git add -A && git commit -m x && make",
            "cd /Users/me/app && npm test",
            "rm -rf build && make",
            "pytest <file>",
            "python -c '\nassert 1\n'",
        ] {
            assert!(gate(command).is_err(), "{command}");
        }
    }
}
