//! The flags shared by every command that calls an executor.

use clap::Args;

use crate::agent::ExecutorOptions;
use crate::cli::values;
use crate::model::{Client, Dollars, Effort, Span, text};
use crate::workspace::{Error, Result};

#[derive(Args)]
#[group(id = "hiring", multiple = true)]
pub struct ExecutorArgs {
    /// One or more of claude, codex, gemini, opencode, copilot, qwen, cursor and goose
    /// [default: data-executor, else th:executor, else claude]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = "Workers")]
    executor: Vec<Client>,
    /// A shell command that starts any agent of the Agent Client Protocol. May be repeated
    #[arg(long, value_name = "COMMAND", value_parser = values::command, help_heading = "Workers")]
    acp: Vec<String>,
    /// A shell command to use in place of an agent. It has the brief on stdin. May be repeated
    #[arg(long, value_name = "COMMAND", value_parser = values::command, help_heading = "Workers")]
    exec: Vec<String>,
    /// The model [default: data-model or data-codex-model, else the client's own]
    #[arg(long, value_name = "NAME", value_parser = text::name, help_heading = "Workers")]
    model: Option<String>,
    /// trivial, quick, standard, thorough or determined [default: data-effort, else th:effort]
    #[arg(long, value_name = "LEVEL", help_heading = "Workers")]
    effort: Option<Effort>,
    /// One more argument for Claude Code, as in --claude-arg=--max-turns=40
    #[arg(long, value_name = "ARG", allow_hyphen_values = true, help_heading = "Workers")]
    claude_arg: Vec<String>,
    /// One more argument for Codex
    #[arg(long, value_name = "ARG", allow_hyphen_values = true, help_heading = "Workers")]
    codex_arg: Vec<String>,

    /// Stop when so many dollars are spent. Only claude and opencode report them
    #[arg(long, value_name = "USD", help_heading = "Limits")]
    max_cost: Option<Dollars>,
    /// Stop after this long, as in 8h
    #[arg(long, value_name = "TIME", help_heading = "Limits")]
    max_time: Option<Span>,
    /// How long one turn may take [default: 1h; for a command, data-timeout or th:timeout if set]
    #[arg(long, value_name = "TIME", help_heading = "Limits")]
    attempt_timeout: Option<Span>,
    /// How long to wait out a rate limit or an outage [default: --max-time, else 1m]
    #[arg(long, value_name = "TIME", help_heading = "Limits")]
    patience: Option<Span>,
}

impl ExecutorArgs {
    /// The given flags without which another run would have other workers, or spend more.
    pub fn flags_to_repeat(&self) -> Vec<&'static str> {
        let flags = [
            ("--executor", !self.executor.is_empty()),
            ("--acp", !self.acp.is_empty()),
            ("--exec", !self.exec.is_empty()),
            ("--model", self.model.is_some()),
            ("--max-cost", self.max_cost.is_some()),
        ];
        flags.into_iter().filter_map(|(flag, is_given)| is_given.then_some(flag)).collect()
    }

    pub fn into_options(self) -> Result<ExecutorOptions> {
        self.with_judges(Vec::new())
    }

    pub fn with_judges(self, judges: Vec<Client>) -> Result<ExecutorOptions> {
        let names_workers = self.executor.len() + self.acp.len() + self.exec.len() > 0;
        let is_left_out =
            |client| names_workers && !self.executor.contains(&client) && !judges.contains(&client);
        let flags = [(Client::Claude, &self.claude_arg), (Client::Codex, &self.codex_arg)];
        for (client, flags) in flags {
            if !flags.is_empty() && is_left_out(client) {
                let why =
                    format!("--{client}-arg is given, and {client} is not among the executors");
                return Err(Error::usage(why, "leave it out"));
            }
        }
        Ok(ExecutorOptions {
            clients: self.executor,
            acp_commands: self.acp,
            commands: self.exec,
            judges,
            model: self.model,
            claude_flags: self.claude_arg,
            codex_flags: self.codex_arg,
            attempt_timeout: self.attempt_timeout,
            patience: self.patience,
            max_time: self.max_time,
            max_cost: self.max_cost,
            effort: self.effort,
        })
    }
}
