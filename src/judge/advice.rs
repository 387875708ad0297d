//! What capabilities gather before the work: a panel's views, and the output of a research command.

use askama::Template;

use super::ask::{Judge, NoAnswer, each_at_once};
use super::schemas::{AnswerSchema, PanelAnswer};
use crate::agent::{PromptInput, TurnEnd, TurnRequest, path_list};
use crate::checkout::{CheckoutSlot, TurnDir};
use crate::event::Stage;
use crate::model::markdown::fenced;
use crate::model::text;
use crate::policy::capability::Capability;
use crate::workspace::{Error, Result};

const MAX_CHARS: usize = 8_000;
/// Near enough for a warning.
const CHARS_A_TOKEN: usize = 4;

/// Each piece with whose it is.
pub type Advice = Vec<(String, String)>;

#[derive(Template)]
#[template(path = "prompts/panel.md")]
struct PanelPrompt<'a> {
    task: &'a PromptInput,
    question: &'a str,
}

#[derive(Template)]
#[template(path = "prompts/research.md")]
struct ResearchPrompt<'a> {
    task: &'a PromptInput,
}

pub fn gather(
    judge: &Judge,
    task: &PromptInput,
    capabilities: &[(String, Capability)],
    has_panels: bool,
) -> Result<Advice, NoAnswer> {
    let mut advice = Advice::new();
    for (name, capability) in capabilities {
        if let Some(command) = &capability.command {
            advice.push((text::one_line(name), research(judge, task, name, command)?));
        }
        if has_panels && !capability.panel.is_empty() {
            advice.extend(ask_panel(judge, task, name, capability)?);
        }
    }
    Ok(advice)
}

fn research(
    judge: &Judge,
    task: &PromptInput,
    name: &str,
    command: &str,
) -> Result<String, NoAnswer> {
    let config = judge.judge_config.for_command(command);
    judge.session.announce(Stage::Research, &config);
    let dir = TurnDir::in_checkout(
        &judge.session.env.source,
        &mut CheckoutSlot::new(judge.scratch_dir.clone()),
        judge.commit,
    )?;
    let prompt = ResearchPrompt { task }.render().map_err(Error::from)?;
    let reply = judge.session.turn(
        &config,
        &TurnRequest {
            stage: Stage::Research,
            dir: &dir,
            prompt: &prompt,
            commands: &[],
            schema: None,
            ways: 1,
        },
    );
    let why = match reply.answer {
        TurnEnd::Claim => return Ok(text::clip(&reply.data, MAX_CHARS)),
        TurnEnd::Interrupted => return Err(NoAnswer::Stopped(TurnEnd::Interrupted)),
        TurnEnd::GaveUp(why) => why,
        TurnEnd::Fault(fault) => fault.detail,
        _ => "it timed out".into(),
    };
    // The worker can do without it, and is told that it has to.
    judge.session.context().notice(format!("the command for {name} failed: {why}"));
    Ok(format!("There is none: its command failed ({why})."))
}

/// The members sit at once, and do not hear one another.
fn ask_panel(
    judge: &Judge,
    task: &PromptInput,
    name: &str,
    capability: &Capability,
) -> Result<Advice, NoAnswer> {
    let (ways, judge_config) = (capability.panel.len(), judge.judge_config);
    let tokens = PanelPrompt { task, question: "" }
        .render()
        .map_or(0, |prompt| prompt.len() / CHARS_A_TOKEN);
    let model = judge_config.model(Stage::Panel).unwrap_or(judge_config.executor.name());
    let message = format!(
        "the {name} for {} will cost {ways} read-only turns of {model}, each of about {tokens} tokens and whatever it reads",
        task.node.id
    );
    judge.session.context().notice(message);

    let seats: Vec<_> = capability.panel.iter().collect();
    let views = each_at_once(&seats, |nth, (member, question)| {
        let mut judge = Judge {
            ways,
            scratch_dir: judge.scratch_dir.with_file_name(format!("seat{nth}")),
            ..judge.clone()
        };
        let question = PanelPrompt { task, question: question.as_str().unwrap_or_default() };
        let view =
            judge.ask((Stage::Panel, AnswerSchema::Panel), &question, |PanelAnswer { view }| {
                Ok(text::clip(&view, MAX_CHARS))
            })?;
        Ok((text::one_line(&format!("the {name}'s {member}")), view))
    });
    views.into_iter().collect()
}
