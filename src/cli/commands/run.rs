use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use serde_json::json;

use crate::agent::{ExecutorConfig, NodeExecutors, StageFlags, Stages};
use crate::checkout::CheckoutFlags;
use crate::cli::display::{self, JsonStream, RunDisplay};
use crate::cli::executor_options::ExecutorArgs;
use crate::cli::output::{self, BOLD, Line, say};
use crate::cli::{Exit, GlobalArgs};
use crate::event::{EventSink, Stage};
use crate::gate;
use crate::model::{CheckoutKind, Client, GateIn, Id, Isolation, Persona, reviewers, text};
use crate::scheduler::{self, RunOptions, RunPlan};
use crate::workspace::{Result, Workspace};

const DETAILS: &str = "It exits 0 when the graph is sealed, 3 when it is stuck, and 4 at a limit or a checkpoint. \
It can be killed and run again at any moment. Your branch, index and stash are never moved.";

/// Drive the graph with agents until it is sealed, stuck or at a limit
#[derive(Args)]
#[command(after_help = DETAILS)]
pub struct RunArgs {
    /// How many attempts run at once [default: by effort, else 4; at most th:max-parallel; 1 in place]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    jobs: Option<u32>,
    /// How many gates run at once [default: as many as --jobs; at most th:max-parallel]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    gate_jobs: Option<u32>,
    /// Work only these nodes, and do not seal
    #[arg(long, value_name = "IDS", num_args = 1..)]
    nodes: Vec<String>,
    /// Add the landed diffs to a folder, for `topo land DIR`
    #[arg(long, value_name = "DIR")]
    emit: Option<PathBuf>,
    /// With --branch, leave the graph and its receipts off the branch
    #[arg(long)]
    no_graph: bool,
    /// worktree, or none to work in place [default: worktree in git, else none]
    #[arg(long, value_name = "KIND")]
    isolation: Option<Isolation>,
    /// mounted at the project's own path, copied, or auto [default: th:checkout, else auto]
    #[arg(long, value_name = "KIND", env = "TOPO_CHECKOUT", hide_env_values = true)]
    checkout: Option<CheckoutKind>,
    /// Where gates run: checkout, your own tree, or auto [default: th:gate-in, else auto]
    #[arg(long, value_name = "PLACE")]
    gate_in: Option<GateIn>,
    /// Let workers and gates write only in their checkouts, and hide your credentials [default: th:sandbox]
    #[arg(long, overrides_with = "no_sandbox")]
    sandbox: bool,
    /// Use no sandbox
    #[arg(long)]
    no_sandbox: bool,
    /// How often work that is out of scope, red or in conflict is handed back within an attempt
    /// [default: 2 for an agent, 0 for a command]
    #[arg(long, value_name = "N")]
    turns: Option<u32>,
    /// Pass the checkpoints that th:autostart asks for
    #[arg(short, long)]
    yes: bool,
    /// Say who would do what, and what would stop them. Only th:verify is run, in a copy
    #[arg(long)]
    dry_run: bool,

    /// The clients that map, score, review and repair [default: the run's executors]
    #[arg(long, visible_alias = "reviewer", value_name = "NAMES", value_delimiter = ',')]
    #[arg(help_heading = "Judgement")]
    judge: Vec<Client>,
    /// Have each node planned first, read-only; a false premise holds it [default: th:map]
    #[arg(long, overrides_with = "no_map", help_heading = "Judgement")]
    map: bool,
    /// Have no node planned
    #[arg(long, help_heading = "Judgement")]
    no_map: bool,
    /// How many reviewers read each diff, and the whole at the end [default: th:review-skeptics]
    #[arg(long, value_name = "N", value_parser = reviewers, help_heading = "Judgement")]
    review: Option<u32>,
    /// skeptic, brutalist, security or layered [default: th:review-persona, else skeptic]
    #[arg(long, value_name = "NAME", help_heading = "Judgement")]
    persona: Option<Persona>,
    /// Have nothing reviewed, not even the whole
    #[arg(long, conflicts_with_all = ["review", "persona"], help_heading = "Judgement")]
    no_review: bool,
    /// Have exhausted and vetoed nodes split, and a red th:verify fixed [default: th:repair, else yes for an agent]
    #[arg(long, overrides_with = "no_repair", conflicts_with = "nodes")]
    #[arg(help_heading = "Judgement")]
    repair: bool,
    /// Do not repair nodes
    #[arg(long, help_heading = "Judgement")]
    no_repair: bool,
    /// Before the last review, find the hunks that no gate notices, as `topo strength` does
    #[arg(long, help_heading = "Judgement")]
    strength: bool,
    /// Have a command rate the plans of high-risk nodes, as an agent does by default
    #[arg(long, help_heading = "Judgement")]
    score: bool,
    /// Have a command join the panels that capabilities call for, as an agent does by default
    #[arg(long, help_heading = "Judgement")]
    panels: bool,

    #[command(flatten)]
    executors: ExecutorArgs,
}

pub(super) fn run(args: RunArgs, global: &GlobalArgs) -> Result<Exit> {
    let either = |yes: bool, no: bool| (yes || no).then_some(yes);
    let stage_flags = StageFlags {
        map: either(args.map, args.no_map),
        reviewers: args.review.or(args.no_review.then_some(0)),
        persona: args.persona.filter(|_| args.review != Some(0)),
        repair: either(args.repair, args.no_repair),
        score: args.score,
        panels: args.panels,
        turns: args.turns,
    };
    let mut flags_to_repeat = args.executors.flags_to_repeat();
    flags_to_repeat.extend(args.sandbox.then_some("--sandbox"));
    let options = RunOptions {
        executors: args.executors.with_judges(args.judge)?,
        stage_flags,
        jobs: args.jobs.map(|jobs| jobs as usize),
        gate_jobs: args.gate_jobs.map(|jobs| jobs as usize),
        nodes: super::ids(&args.nodes)?,
        emit: args.emit,
        isolation: args.isolation,
        checkouts: CheckoutFlags {
            kind: args.checkout,
            gate_in: args.gate_in,
            sandbox: either(args.sandbox, args.no_sandbox),
        },
        yes: args.yes,
        strength: args.strength,
        commits_graph: !args.no_graph,
    };
    // The flags are checked before a new job copies the project, and again if it finds an old one.
    global.branch.iter().try_for_each(|_| options.check_for_branch(true))?;
    let workspace = global.workspace_for_run(!args.dry_run)?.with_effort(options.executors.effort);
    options.check_for_branch(global.branch.is_some() || workspace.branch_job().is_some())?;
    if args.dry_run {
        return dry_run(&workspace, &options, global);
    }
    let display = Arc::new(RunDisplay::new(flags_to_repeat));
    let sink: Arc<dyn EventSink> = if global.json { Arc::new(JsonStream) } else { display.clone() };
    Ok(scheduler::run(&workspace.with_sink(sink), &options, &*display)?.into())
}

fn dry_run(workspace: &Workspace, options: &RunOptions, global: &GlobalArgs) -> Result<Exit> {
    let (snapshot, (temp_root, context)) = (workspace.load()?, workspace.context.with_temp_root()?);
    let plan = RunPlan::new(workspace, &snapshot, options)?;
    let mut start = plan.describe(&plan.choose_checkouts(
        &context.launcher,
        &snapshot,
        options,
        temp_root.path(),
    )?);
    start.branch = start.branch.or_else(|| global.branch.clone());
    let mut problems = gate::cannot_start(&context, &snapshot)?;
    problems.extend(gate::whole_is_red_before_work(&context, &snapshot, options.checkouts)?);
    let script = |config: &ExecutorConfig| config.executor.script().map(String::from);
    if global.json {
        let node = |(id, executors): &(Id, NodeExecutors)| {
            let (first, stages) = executors.workers.first()?;
            let capabilities = Vec::from_iter(executors.capabilities.iter().map(|(name, _)| name));
            Some(json!({
                "id": id, "executor": first.executor.name(), "model": first.model(Stage::Do),
                "effort": first.effort, "capabilities": capabilities, "command": script(first),
                "map": stages.map, "reviewers": stages.reviewers, "turns": stages.turns,
            }))
        };
        let waves: Vec<Vec<_>> =
            plan.waves.iter().map(|wave| wave.iter().filter_map(node).collect()).collect();
        output::json(&json!({
            "jobs": start.jobs, "gate_jobs": start.gate_jobs, "isolation": start.isolation, "waves": waves,
            "last_review": plan.last_review.is_some(), "problems": problems,
            "checkout": start.checkout, "gate_in": start.gate_in, "sandbox": start.sandbox,
            "why": start.why, "branch": start.branch,
        }));
    } else {
        let count = text::plural(plan.waves.iter().map(Vec::len).sum(), "node");
        let parallelism = display::describe_parallelism(&start);
        say(format!("would work {count}, {parallelism}"));
        let worker = |(config, stages): &(ExecutorConfig, Stages)| {
            let name = script(config)
                .map_or(config.executor.name().into(), |script| text::clip(&script, 60));
            let model = output::prefixed(", ", config.model(Stage::Do));
            let mapped = if stages.map { ", mapped" } else { "" };
            let reviewed = (stages.reviewers > 0)
                .then(|| format!(", {} {}", stages.reviewers, stages.persona));
            format!("{name}{model}{mapped}{}", reviewed.unwrap_or_default())
        };
        let workers = |executors: &NodeExecutors| {
            let mut line = text::join(executors.workers.iter().map(worker), " or ");
            for (name, capability) in executors.capabilities.iter() {
                line += &format!("; {name}: {}", capability.effects().join(", "));
            }
            line
        };
        for (number, wave) in (1..).zip(&plan.waves) {
            for alike in wave.chunk_by(|a, b| workers(&a.1) == workers(&b.1)) {
                let ids = text::join(alike.iter().map(|(id, _)| id), " ");
                let who = format!("  ({})", workers(&alike[0].1));
                say(Line::new(BOLD, format!("wave {number}: ")).plain(ids).dim(who));
            }
        }
        if let Some((judges, _)) = &plan.last_review {
            let judges = text::join(judges.iter().map(|judge| judge.executor.name()), " or ");
            let line = Line::new(BOLD, "then: ").plain("a review of the whole");
            say(line.dim(format!("  ({judges})")));
        }
        start.why.iter().for_each(|why| say(Line::new(BOLD, "checkouts: ").plain(why)));
    }
    problems.iter().for_each(output::warn);
    if let Err(error) = plan.check_can_start() {
        output::warn(error.message);
    }
    Ok(Exit::Fine)
}
