//! The examples that end each command's `--help` and man page.

/// Keyed by command, without `topo`. Lines are short, because clap would wrap them without a `\`.
#[rustfmt::skip]
const EXAMPLES: &[(&str, &[&str])] = &[
    ("", &[
        "topo demo",
        "topo plan 'Move every handler to one auth middleware' && topo run",
        "topo status",
    ]),

    ("init", &["topo init", "topo init --project shop --arc 'One auth middleware' --root plans/auth"]),
    ("plan", &["topo plan --yes 'Move every handler to the auth middleware' && topo run", "topo plan --gates"]),
    ("import", &[
        "topo import .taskmaster/tasks/tasks.json --tag next",
        "topo import .beads/issues.jsonl --open-only",
    ]),
    ("add", &[
        "topo add users --deps auth --files app/users.py --verify 'pytest -k \"users\"'",
        "topo add < plan.json",
    ]),
    ("set", &[
        "topo set users --verify 'test -f \"My Docs/users.md\"'",
        "topo set users --status killed --reason 'the endpoint is going away'",
        "topo set --repin --all",
    ]),
    ("remove", &["topo remove users orders", "topo remove auth --force"]),
    ("config", &[
        "topo config verify 'make test'",
        "topo config allow-writes 'coverage/ *.log'",
        "topo config timeout --unset",
    ]),
    ("adopt", &["topo adopt", "topo adopt -f /tmp/shop_hypergraph --workdir ~/shop"]),
    ("goal", &["topo goal", "topo goal draft.md 2000"]),
    ("criterion", &[
        "topo criterion add 'Every route answers 401 without a token'",
        "topo criterion add 'No route gets slower' --source implicit",
        "topo criterion list && topo set users --satisfies c1,c2",
    ]),
    ("criterion add", &["topo criterion add 'No route gets slower' --source implicit"]),
    ("criterion set", &["topo criterion set c2 --source inferred"]),
    ("criterion adjust", &["topo criterion adjust c2 --reason 'There is no benchmark yet'"]),
    ("criterion remove", &["topo criterion remove c2"]),
    ("criterion list", &["topo criterion list"]),
    ("effort", &["topo effort 'Fix a typo in the README'", "topo effort --effort thorough"]),
    ("revise", &["topo revise --yes 'Answer 403 to an expired token' && topo run", "topo revise - < comments.md"]),
    ("archive", &["topo archive && topo plan 'Add rate limits'"]),

    ("validate", &["topo validate", "topo validate plans/auth/topology.html"]),
    ("frontier", &["topo frontier", "topo frontier --shard 4 --pack"]),
    ("status", &["topo status", "topo status --json | jq .complete"]),
    ("show", &["topo show users"]),
    ("trust", &["topo trust"]),
    ("diff", &["topo diff", "topo diff users"]),
    ("report", &["topo report > pull-request.md", "topo report --html > /tmp/report.html"]),
    ("export", &["topo export dot | dot -Tsvg > graph.svg", "topo export mermaid"]),

    ("preflight", &["topo preflight", "topo preflight users orders"]),
    ("verify", &[
        "topo verify users --agent w1",
        "topo verify --stale --jobs 8",
        "topo verify users --no-record",
    ]),
    ("approve", &["topo approve wording --by \"$USER\""]),
    ("seal", &["topo seal", "topo seal --check"]),
    ("log", &["topo log --follow", "topo log users --json"]),
    ("strength", &["topo strength", "topo strength users --max-runs 20 --json"]),

    ("run", &[
        "topo run --jobs 8 --max-cost 40 --max-time 8h",
        "topo run --branch auth --exec 'my-agent --yes'",
        "topo run --nodes users orders --emit patches",
    ]),
    ("loop", &["topo loop 'Accept trailing commas' --verify 'cargo test parser'"]),
    ("land", &["topo land users --from ../shop-users", "topo land patches"]),
    ("branch", &["topo branch auth && git log --stat HEAD..auth"]),
    ("repair", &[
        "topo repair users",
        "echo '[{\"id\": \"schema\", \"files\": \"db.sql\", \"verify\": \"make schema\"}]' \\\n    \
         | topo repair users --from -",
    ]),
    ("score", &[
        "topo score migrate --cooperation 8 --defection 2",
        "topo score migrate --lift --reason 'the table is backed up'",
    ]),
    ("exec", &["topo exec --sandbox read-only 'Which handlers skip the login check?'"]),
    ("next", &["topo next --agent w1", "topo next --agent w1 --nodes users orders --ttl 2h"]),
    ("release", &["topo release users", "topo release --agent w1"]),
    ("note", &["topo note 'The middleware is require_token, in app/middleware.py'"]),
    ("ask", &[
        "topo ask 'Should an expired token get 401 or 403?'",
        "topo ask --files app/routes.py 'The new handler needs a route'",
        "topo ask --test tests/test_users.py 'It expects 200 without a token'",
    ]),
    ("answer", &["topo answer users 'Use 401'", "topo answer users --grant"]),

    ("render", &["topo render"]),
    ("open", &["topo open", "BROWSER=firefox topo open"]),
    ("serve", &["topo serve --open", "topo serve --port 8080"]),
    ("demo", &["topo demo", "topo demo shop --by-hand"]),

    ("workflow", &["topo workflow claude > frontier.js", "topo workflow json --shard 4"]),
    ("workflow claude", &[
        "topo workflow claude > frontier.js",
        "topo workflow claude --shard 8 --out .claude/workflows",
    ]),
    ("workflow github", &[
        "topo workflow github --install ci/install-topo --executor claude \\\n    \
         -- --max-cost 5 > .github/workflows/topo.yml",
    ]),
    ("workflow json", &["topo workflow json --shard 4", "topo workflow json --schema"]),
    ("workflow open", &["topo workflow open users"]),
    ("workflow submit", &["topo workflow submit users --copy"]),
    ("workflow review", &["topo workflow review users --lens gaming < verdict.json"]),
    ("workflow close", &["topo workflow close users --agent w1"]),
    ("hook", &["topo hook install --client claude --apply", "topo hook uninstall --apply"]),
    ("hook install", &["topo hook install --client claude --apply"]),
    ("hook uninstall", &["topo hook uninstall --apply"]),
    ("hook start", &["topo hook start"]),
    ("hook stop", &["echo '{}' | topo hook stop"]),
    ("skill", &["topo skill install", "topo skill install --scope user"]),
    ("skill install", &["topo skill install --scope user"]),
    ("skill uninstall", &["topo skill uninstall"]),
    ("mcp", &["claude mcp add topo -- topo mcp", "codex mcp add topo -- topo mcp"]),
    ("doctor", &["topo doctor"]),
    ("schema", &["topo schema status", "topo schema --output plan", "topo schema review > verdict.schema.json"]),
    ("completions", &["topo completions bash > ~/.local/share/bash-completion/completions/topo"]),
    ("man", &["topo man ~/.local/share/man/man1"]),
];

/// The examples of a command such as `workflow json`.
pub fn of(command: &str) -> &'static [&'static str] {
    EXAMPLES.iter().find(|(name, _)| *name == command).map_or(&[], |(_, examples)| examples)
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::*;
    use crate::cli::Cli;

    /// Splits a shell line, and returns the arguments of each `topo` command in it.
    fn calls(example: &str) -> Vec<Vec<String>> {
        let words = shlex::split(&example.replace("\\\n", "")).unwrap();
        let commands = words.split(|word| ["|", "&&", "<", ">"].contains(&word.as_str()));
        commands
            .filter_map(|words| {
                words.iter().rposition(|word| word == "topo").map(|at| &words[at..])
            })
            .map(<[_]>::to_vec)
            .collect()
    }

    #[test]
    fn every_example_parses_and_shows_its_own_command() {
        for &(command, examples) in EXAMPLES {
            assert_eq!(of(command), examples, "{command} is listed twice");
            for example in examples {
                let calls = calls(example);
                for call in &calls {
                    let error = Cli::try_parse_from(call).err().map(|error| error.to_string());
                    assert_eq!(error, None, "{example}");
                }
                let is_own = |call: &Vec<String>| call[1..].join(" ").starts_with(command);
                assert!(calls.iter().any(is_own), "{example} does not show {command}");
                assert!(example.lines().all(|line| line.len() <= 78), "{example} is too wide");
            }
        }
    }

    #[test]
    fn every_command_has_one_to_three() {
        for command in Cli::command().get_subcommands() {
            let below = command.get_subcommands().map(|it| format!("{command} {it}"));
            for name in below.chain([command.to_string()]) {
                assert!((1..=3).contains(&of(&name).len()), "{name}");
            }
        }
    }
}
