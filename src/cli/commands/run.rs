use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use crate::cli::output::{self, BOLD, DIM, Line, PLAIN, say};
use crate::cli::watch::{self, Screen};
use crate::cli::{Exit, Global};
use crate::model::{Client, Dollars, Isolation, Span, text};
use crate::run::executor::Executor;
use crate::run::{self, Assignment, Ending, Options, Plan};
use crate::workspace::{Result, Workspace};

const DETAILS: &str =
    "It exits 0 when the graph is sealed, 3 when it is stuck, and 4 at a limit or a checkpoint. \
It can be killed and run again at any moment. Your branch, index and stash are never moved.

Examples:
  topo run --jobs 8 --max-cost 40 --max-time 8h
  topo run --exec 'my-agent --yes'
  topo run --nodes users orders --emit patches";

/// Drive the graph with agents until it is sealed, stuck or at a limit
#[derive(Args)]
#[command(after_help = DETAILS)]
pub struct Run {
    /// How many attempts run at once [default: 4, at most th:max-parallel; 1 in place]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    jobs: Option<u32>,
    /// Work only these nodes, and do not seal
    #[arg(long, value_name = "IDS", num_args = 1..)]
    nodes: Vec<String>,
    /// Add the landed diffs to a folder, for `topo land DIR`
    #[arg(long, value_name = "DIR")]
    emit: Option<PathBuf>,
    /// worktree, or none to work in place [default: worktree in git, else none]
    #[arg(long, value_name = "KIND")]
    isolation: Option<Isolation>,
    /// Pass the checkpoints that th:autostart asks for
    #[arg(short, long)]
    yes: bool,
    /// Say who would do what; run nothing and write nothing
    #[arg(long)]
    dry_run: bool,

    /// claude or codex [default: data-executor, else th:executor, else claude]
    #[arg(long, value_name = "NAME", help_heading = "Workers")]
    executor: Option<Client>,
    /// A shell command to use in place of an agent. It has the brief on stdin
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["executor", "claude_arg", "codex_arg"])]
    #[arg(value_parser = super::command, help_heading = "Workers")]
    exec: Option<String>,
    /// The model [default: data-model or data-codex-model, else the client's own]
    #[arg(long, value_name = "NAME", value_parser = super::name, help_heading = "Workers")]
    model: Option<String>,
    /// One more argument for Claude Code, as in --claude-arg=--max-turns=40
    #[arg(long, value_name = "ARG", allow_hyphen_values = true, help_heading = "Workers")]
    claude_arg: Vec<String>,
    /// One more argument for Codex
    #[arg(long, value_name = "ARG", allow_hyphen_values = true, help_heading = "Workers")]
    codex_arg: Vec<String>,

    /// Stop when this run has spent so many dollars. Only claude reports them
    #[arg(long, value_name = "USD", help_heading = "Limits")]
    max_cost: Option<Dollars>,
    /// Stop after this long, as in 8h
    #[arg(long, value_name = "TIME", help_heading = "Limits")]
    max_time: Option<Span>,
    /// How long a worker may take [default: 1h; for a command, data-timeout or th:timeout if set]
    #[arg(long, value_name = "TIME", help_heading = "Limits")]
    attempt_timeout: Option<Span>,
    /// How long to wait out a rate limit or an outage [default: --max-time, else 1m]
    #[arg(long, value_name = "TIME", help_heading = "Limits")]
    patience: Option<Span>,
}

impl Run {
    pub(super) fn run(self, global: &Global) -> Result<Exit> {
        let workspace = global.workspace()?;
        let options = Options {
            jobs: self.jobs.map(|jobs| jobs as usize),
            client: self.executor,
            command: self.exec,
            model: self.model,
            nodes: super::ids(&self.nodes)?,
            emit: self.emit,
            isolation: self.isolation,
            max_cost: self.max_cost,
            max_time: self.max_time,
            attempt_timeout: self.attempt_timeout,
            patience: self.patience,
            yes: self.yes,
            claude_flags: self.claude_arg,
            codex_flags: self.codex_arg,
        };
        if self.dry_run {
            return dry_run(&workspace, &options, global);
        }
        let summary = run::run(&workspace, &options, &Screen::new(global.json))?;
        watch::summarise(&summary, global.json);
        Ok(match summary.ending {
            Ending::Sealed | Ending::Done => Exit::Fine,
            Ending::Stuck => Exit::Stuck,
            Ending::Stopped => Exit::Stopped,
            Ending::Interrupted => Exit::Interrupted,
            Ending::Failed => Exit::Failed,
        })
    }
}

fn dry_run(workspace: &Workspace, options: &Options, global: &Global) -> Result<Exit> {
    let plan = Plan::new(&workspace.load()?, options)?;
    let command = |assignment: &Assignment| match &assignment.executor {
        Executor::Command(command) => Some(command.clone()),
        Executor::Client(_) => None,
    };
    if global.json {
        let waves = plan.waves.iter().map(|wave| {
            let nodes = wave.iter().map(|(id, given)| {
                json!({ "id": id, "executor": given.executor.name(), "model": given.model, "command": command(given) })
            });
            nodes.collect::<Vec<_>>()
        });
        output::json(
            &json!({ "jobs": plan.jobs, "isolation": plan.isolation(), "waves": waves.collect::<Vec<_>>() }),
        );
    } else {
        let count = text::plural(plan.waves.iter().map(Vec::len).sum(), "node");
        say(format!("would work {count}, {}", watch::manner(plan.jobs, plan.isolation())));
        for (number, wave) in (1..).zip(&plan.waves) {
            let worker = |given: &Assignment| {
                let worker = command(given)
                    .map_or(given.executor.name().into(), |command| text::clip(&command, 60));
                text::join([Some(worker), given.model.clone()].into_iter().flatten(), ", ")
            };
            for alike in wave.chunk_by(|a, b| worker(&a.1) == worker(&b.1)) {
                let ids = text::join(alike.iter().map(|(id, _)| id), " ");
                say(Line::new(BOLD, format!("wave {number}: "))
                    .and(PLAIN, ids)
                    .and(DIM, format!("  ({})", worker(&alike[0].1))));
            }
        }
    }
    if let Err(error) = plan.check_installed() {
        output::warn(error.message);
    }
    Ok(Exit::Fine)
}
