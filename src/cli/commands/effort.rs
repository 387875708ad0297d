use clap::Args;
use serde_json::json;

use crate::cli::output::{self, BOLD, DIM, Line, PLAIN, say};
use crate::cli::{Exit, GlobalArgs};
use crate::model::{self, text};
use crate::policy::effort::classify;
use crate::workspace::{Result, registry};

/// Say how much effort a request deserves, what that sets, and what it unlocks
#[derive(Args)]
#[command(
    after_help = "The guess goes by whole words. --effort, and then th:effort, always win over it. It needs no topology."
)]
pub struct EffortArgs {
    /// The request, in your own words
    request: Vec<String>,
    /// trivial, quick, standard, thorough or determined
    #[arg(long, value_name = "LEVEL")]
    effort: Option<model::Effort>,
}

impl EffortArgs {
    pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
        let workspace =
            if global.file.is_some() { Some(global.workspace()?) } else { global.workspace().ok() };
        let set = workspace
            .as_ref()
            .map(|workspace| workspace.load())
            .transpose()?
            .and_then(|snapshot| snapshot.topology.effort(None));
        let request = self.request.join(" ");
        let (level, reasons) = match (self.effort, set) {
            (Some(level), _) => (level, vec!["--effort says so".to_owned()]),
            (_, Some(level)) => (level, vec!["th:effort says so".to_owned()]),
            _ if self.request.is_empty() => {
                (model::Effort::Standard, vec!["there is no request to go by".to_owned()])
            }
            _ => classify(&request),
        };
        let (registry, defaults) = (registry(workspace.as_ref())?, level.defaults());
        let unlocked: Vec<_> =
            registry.0.iter().filter(|(_, capability)| capability.effort <= level).collect();
        let suggestion = registry.suggest(&request, level);

        if global.json {
            let unlocked = unlocked.iter().map(|(name, capability)| {
                json!({
                    "name": name, "category": capability.category, "effort": capability.effort,
                    "about": capability.about, "effects": capability.effects(),
                    "configured": capability.is_configured(),
                })
            });
            let suggestion = suggestion.map(|(name, capability, cues)| {
                json!({ "name": name, "cues": cues, "unlocked": capability.effort <= level })
            });
            output::json(&json!({
                "effort": level, "reasons": reasons, "defaults": defaults,
                "capabilities": Vec::from_iter(unlocked), "suggestion": suggestion,
            }));
            return Ok(Exit::Fine);
        }
        let row = |name: &str, text: String| {
            say(Line::new(DIM, format!("  {name:<10}")).and(PLAIN, text))
        };
        say(Line::new(BOLD, level).and(PLAIN, format!(": {}", reasons.join("; "))));
        row(
            "models",
            format!(
                "{} works, {} plans, {} reviews; Codex reasoning {}",
                defaults.model, defaults.thinking_model, defaults.review_model, defaults.reasoning
            ),
        );
        let attempts = defaults
            .attempts
            .map_or("no limit on attempts".into(), |count| text::plural(count as usize, "attempt"));
        let (jobs, reviewers) = (
            text::plural(defaults.jobs, "job"),
            text::plural(defaults.reviewers as usize, "reviewer"),
        );
        row(
            "run",
            format!(
                "{jobs}, {attempts}, {} map, {reviewers}",
                if defaults.map { "a" } else { "no" }
            ),
        );
        if !defaults.traits.is_empty() {
            row("traits", defaults.traits.join(", "));
        }
        if let Some((name, capability, cues)) = suggestion {
            let locked = if capability.effort > level {
                format!(", which needs effort {}", capability.effort)
            } else {
                String::new()
            };
            row("suggests", format!("{name}{locked}, for \"{}\"", cues.join("\", \"")));
        }
        say(Line::new(
            BOLD,
            if unlocked.is_empty() { "it unlocks no capability" } else { "it unlocks:" },
        ));
        for (name, capability) in unlocked {
            let line = Line::new(DIM, format!("  {:<13}", capability.category))
                .and(PLAIN, format!("{name:<19} {}", capability.about));
            say(line.and(DIM, format!(" ({})", capability.effects().join(", "))));
        }
        Ok(Exit::Fine)
    }
}
