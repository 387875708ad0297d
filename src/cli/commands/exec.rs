use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use crate::agent::{Executor, REFUSED, Turn, TurnEnd};
use crate::cli::output::{self, say};
use crate::cli::{Exit, GlobalArgs, context, values};
use crate::model::{Client, Reasoning, Sandbox, Span, text};
use crate::system::interrupt;
use crate::workspace::{Error, IoContext, Result};

/// Run one turn of an agent, and print what it said
#[derive(Args)]
#[command(after_help = "It needs no topology, and exits 1 on any error of the client's.")]
pub struct ExecArgs {
    /// The prompt [default: stdin]
    #[arg(value_name = "PROMPT")]
    prompt: Vec<String>,
    /// claude, codex, gemini, opencode, copilot, qwen, cursor or goose
    #[arg(long, value_name = "NAME", default_value = "claude")]
    executor: Client,
    /// A shell command that starts any agent of the Agent Client Protocol
    #[arg(long, value_name = "COMMAND", value_parser = values::command)]
    #[arg(conflicts_with_all = ["executor", "client_arg"])]
    acp: Option<String>,
    /// The model [default: the client's own]
    #[arg(short, long, value_name = "NAME", value_parser = text::name)]
    model: Option<String>,
    /// read-only, workspace-write or danger-full-access
    #[arg(short, long, value_name = "MODE", default_value = "workspace-write")]
    sandbox: Sandbox,
    /// The folder to work in [default: --workdir, else the current one]
    #[arg(short = 'C', long, value_name = "DIR")]
    cd: Option<PathBuf>,
    /// Resume the thread that an earlier turn printed
    #[arg(long, value_name = "ID", value_parser = text::name)]
    resume: Option<String>,
    /// How hard the model thinks: minimal, low, medium, high, xhigh or max
    #[arg(long, value_name = "LEVEL")]
    effort: Option<Reasoning>,
    /// How long the turn may take
    #[arg(long, value_name = "TIME", default_value = "1h")]
    timeout: Span,
    /// One more argument for the client
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    client_arg: Vec<String>,
}

pub(super) fn run(args: ExecArgs, global: &GlobalArgs) -> Result<Exit> {
    let folder = args.cd.as_deref().or(global.workdir.as_deref()).unwrap_or(Path::new("."));
    let folder = std::fs::read_dir(folder).and_then(|_| folder.canonicalize()).reading(folder)?;
    let executor = args.acp.as_deref().map_or(Executor::Client(args.executor), Executor::acp);
    let (name, prompt) = (executor.name(), read_prompt(&args.prompt)?);
    if args.effort.is_some() && executor.speaks_acp() {
        let why = format!("--effort cannot be passed to {name}");
        return Err(Error::usage(why, "set it in the agent's own settings"));
    }
    if args.sandbox == Sandbox::ReadOnly && !executor.can_be_read_only() {
        let why =
            format!("--sandbox read-only cannot be enforced: {name} may write without asking");
        return Err(Error::refused(why, "choose another executor, or work on a copy"));
    }
    executor.check_installed()?;
    interrupt::listen();
    let (temp_root, context) = context().with_temp_root()?;
    let scratch_dir = temp_root.path().join("turn");
    let turn = Turn {
        model: args.model.as_deref(),
        reasoning: args.effort,
        sandbox: args.sandbox,
        resume: args.resume.as_deref(),
        flags: &args.client_arg,
        ..Turn::new(&prompt, &folder, &scratch_dir, args.timeout.duration())
    };
    let reply = executor.run_turn(&context.launcher, &turn);
    let failed = |why: &str, fix: &str| Err(Error::refused(format!("{name}: {why}"), fix));
    match &reply.answer {
        TurnEnd::Claim | TurnEnd::GaveUp(_) => {}
        TurnEnd::CannotGoOn(REFUSED) => return failed(REFUSED, "reword the prompt"),
        TurnEnd::CannotGoOn(why) => return failed(why, "raise that limit, or ask for less"),
        TurnEnd::OverBudget | TurnEnd::TimedOut => {
            return failed(&format!("timed out after {}", args.timeout), "raise --timeout");
        }
        TurnEnd::Fault(fault) => return failed(&fault.to_string(), fault.fix()),
        TurnEnd::Interrupted => {
            return Err(Error { fix: "run the command again".into(), ..Error::interrupted() });
        }
    }

    let usage = &reply.usage;
    let report = json!({
        "ok": true, "thread_id": reply.thread, "model": usage.model, "tokens": usage.tokens,
        "cost": usage.cost, "denied": reply.denials, "message": reply.message,
    });
    global.print_with(report, || {
        say(format!("thread_id: {}", reply.thread.as_deref().unwrap_or("unknown")));
        say(format!("model: {}", usage.model.as_deref().unwrap_or("unknown")));
        say(format!("tokens: {}", usage.tokens.unwrap_or_default()));
        say("--- message ---");
        text::printable(&reply.message).lines().for_each(say);
    });
    if !reply.denials.is_empty() {
        output::warn(format!("the client denied the agent {}", text::some(&reply.denials)));
    }
    Ok(Exit::Fine)
}

fn read_prompt(words: &[String]) -> Result<String> {
    let mut prompt = words.join(" ");
    if prompt == "-" || (prompt.is_empty() && !io::stdin().is_terminal()) {
        prompt = super::read_input(Path::new("-"))?;
    }
    match prompt.trim_start().chars().next() {
        None => Err(Error::usage("the prompt is empty", "give it after `--`, or on stdin")),
        // A client treats a leading `/` or `!` as its own command, which the model never sees.
        Some('/' | '!') => Ok(format!("The request:\n\n{prompt}")),
        Some(_) => Ok(prompt),
    }
}
