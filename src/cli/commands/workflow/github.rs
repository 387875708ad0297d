use clap::{Args, Parser, value_parser};

use crate::agent::ExecutorOptions;
use crate::cli::executor_options::ExecutorArgs;
use crate::cli::{Exit, GlobalArgs, output, values};
use crate::model::{Client, Setting};
use crate::policy::clients::KnownClient;
use crate::system::paths;
use crate::workflow::{GithubWorkflow, MAX_SHARDS, MAX_WAVES, github};
use crate::workspace::{Error, Result};

const DETAILS: &str = "Each wave is a matrix of shards, and one job that lands and gates their work. \
The result is left on a branch for you to merge. Running the workflow again goes on from that branch.";

/// Print a GitHub Actions workflow that takes the graph to its seal
#[derive(Args)]
#[command(after_help = DETAILS)]
pub struct GithubArgs {
    /// A bash script, run in every job, that puts topo and what the gates need on the PATH
    #[arg(long, value_name = "SCRIPT", value_parser = values::command)]
    install: String,
    /// The branch that the work goes to
    #[arg(long, value_name = "NAME", default_value = "topo/work", value_parser = github::branch)]
    branch: String,
    /// The label of the runners
    #[arg(long, value_name = "LABEL", default_value = "ubuntu-latest", value_parser = github::runner)]
    runs_on: String,
    /// The nodes in a shard; those that share a path stay together
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    shard: u32,
    /// The most jobs in a wave; further shards are shared out among them
    #[arg(long, value_name = "N", default_value_t = MAX_SHARDS)]
    #[arg(value_parser = value_parser!(u16).range(1..=i64::from(MAX_SHARDS)))]
    max_shards: u16,
    /// The waves in one run of the workflow [default: as many as the graph has]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=i64::from(MAX_WAVES)))]
    waves: Option<u16>,

    /// One or more of claude, codex, gemini, opencode, copilot, qwen, cursor and goose
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = "Workers")]
    #[arg(required_unless_present_any = ["exec", "acp"])]
    executor: Vec<Client>,
    /// A shell command that starts any agent of the Agent Client Protocol. May be repeated
    #[arg(long, value_name = "COMMAND", value_parser = values::command, help_heading = "Workers")]
    acp: Vec<String>,
    /// A shell command to use in place of an agent. May be repeated
    #[arg(long, value_name = "COMMAND", value_parser = values::command, help_heading = "Workers")]
    exec: Vec<String>,
    /// A bash script that installs the worker [default: npm installs the executors]
    #[arg(long, value_name = "SCRIPT", value_parser = values::command, help_heading = "Workers")]
    install_client: Option<String>,
    /// A secret to put in the worker's environment. May be repeated [default: the executors' API keys]
    #[arg(long, value_name = "NAME", value_parser = github::secret, help_heading = "Workers")]
    secret: Vec<String>,
    /// More of the flags that `topo run` has under Workers and Limits, for each shard
    #[arg(last = true, value_name = "FLAGS")]
    flags: Vec<String>,
}

/// What each shard will pass to `topo run`.
#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct RunFlags {
    #[command(flatten)]
    executors: ExecutorArgs,
}

pub(super) fn run(args: GithubArgs, global: &GlobalArgs) -> Result<Exit> {
    if global.json {
        return Err(Error::usage("a workflow is YAML", "leave out --json"));
    }
    if global.workdir.is_some() {
        let why = "--workdir names a folder on this machine, and the workflow runs on others";
        return Err(Error::usage(why, "use `topo config workdir`"));
    }
    let executors = args.executor.iter().map(|client| format!("--executor={client}"));
    let commands = args.exec.iter().map(|script| format!("--exec={script}"));
    let agents = args.acp.iter().map(|script| format!("--acp={script}"));
    let run_flags: Vec<_> = executors.chain(agents).chain(commands).chain(args.flags).collect();
    let clients = parse_run_flags(&run_flags)?.clients;

    let workspace = global.own_workspace()?;
    let snapshot = workspace.load()?;
    let top = snapshot.require_git("write a workflow")?.repository.top;
    let file = workspace.file().strip_prefix(top).ok().and_then(|file| file.to_str());
    let file = file.ok_or_else(|| {
        let why = format!("a runner would not find {}", paths::friendly(workspace.file()));
        let fix = "keep the graph in the repository that it works on, under a name that is UTF-8";
        Error::refused(why, fix)
    })?;
    let depth = snapshot.dag.waves(&snapshot.topology).len();
    let waves = args.waves.map_or(depth.clamp(1, MAX_WAVES.into()), usize::from);
    if waves < depth {
        output::note(format!(
            "the graph has {depth} waves and a run works {waves}, so it may take several runs"
        ));
    }

    let known = || clients.iter().map(|&client| KnownClient::of(client));
    let mut from_npm = None;
    if args.install_client.is_none() && !clients.is_empty() {
        let packages =
            known().map(|it| it.npm_package.ok_or(it.program)).collect::<Result<Vec<_>, _>>();
        let packages = packages.map_err(|program| {
            Error::usage(
                format!("npm cannot install {program}"),
                "give a script with --install-client",
            )
        })?;
        from_npm = Some(format!("npm install --global {}", packages.join(" ")));
    }
    let mut secrets = args.secret;
    if secrets.is_empty() {
        secrets.extend(known().filter_map(|it| it.secret.map(String::from)));
    }
    secrets.sort();
    secrets.dedup();
    let workflow = GithubWorkflow {
        file: format!("./{file}"),
        waves,
        shard: args.shard,
        max_shards: args.max_shards,
        install: args.install,
        needs_node: from_npm.is_some() && known().any(|it| it.acp.is_some()),
        needs_namespaces: clients.contains(&Client::Codex)
            || snapshot.topology.settings.flag(Setting::Sandbox) == Some(true),
        install_client: args.install_client.or(from_npm),
        run_flags,
        branch: args.branch,
        runner: args.runs_on,
        secrets,
    };
    output::raw(workflow.to_string().as_bytes());
    Ok(Exit::Fine)
}

/// Parses the flags for `topo run`, so that a bad one fails here instead of in every shard.
fn parse_run_flags(flags: &[String]) -> Result<ExecutorOptions> {
    let parsed = RunFlags::try_parse_from(flags).map_err(|error| {
        let error = error.to_string();
        let why = error.lines().next().unwrap_or_default().trim_start_matches("error: ");
        let fix = "`topo run --help` lists the flags, under Workers and Limits";
        Error::usage(format!("after `--`: {why}"), fix)
    })?;
    parsed.executors.into_options()
}
