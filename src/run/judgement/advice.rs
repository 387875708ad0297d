//! What capabilities gather before the work: a panel's views, and the output of a research command.

use askama::Template;

use super::ask::each_at_once;
use super::shapes::View;
use super::{Court, Shape, Unanswered};
use crate::model::markdown::fenced;
use crate::model::text;
use crate::policy::capability::Capability;
use crate::run::bench::Bench;
use crate::run::dossier::{Dossier, paths};
use crate::run::executor::Answer;
use crate::run::place::Place;
use crate::run::shop::Task;
use crate::run::{Event, Stage};
use crate::workspace::Error;

const MOST_CHARS: usize = 8_000;
/// Near enough for a warning.
const CHARS_A_TOKEN: usize = 4;

/// Each piece with whose it is.
pub type Advice = Vec<(String, String)>;

#[derive(Template)]
#[template(path = "prompts/panel.md")]
struct ToAdvise<'a> {
    task: &'a Dossier,
    question: &'a str,
}

#[derive(Template)]
#[template(path = "prompts/research.md")]
struct ToResearch<'a> {
    task: &'a Dossier,
}

pub fn gather(
    court: &Court,
    task: &Dossier,
    capabilities: &[(String, Capability)],
    has_panels: bool,
) -> Result<Advice, Unanswered> {
    let mut advice = Advice::new();
    for (name, capability) in capabilities {
        if let Some(command) = &capability.command {
            advice.push((text::one_line(name), research(court, task, name, command)?));
        }
        if has_panels && !capability.panel.is_empty() {
            advice.extend(convene(court, task, name, capability)?);
        }
    }
    Ok(advice)
}

fn research(
    court: &Court,
    task: &Dossier,
    name: &str,
    command: &str,
) -> Result<String, Unanswered> {
    let hand = court.judge.for_command(command);
    court.shift.announce(Stage::Research, &hand);
    let place = Place::on(court.shift.shop, &mut Bench::new(court.corner.clone()), court.commit)?;
    let prompt = ToResearch { task }.render().map_err(Error::from)?;
    let reply = court.shift.turn(
        &hand,
        &Task {
            stage: Stage::Research,
            place: &place,
            prompt: &prompt,
            commands: &[],
            schema: None,
            ways: 1,
        },
    );
    let why = match reply.answer {
        Answer::Claim => return Ok(text::clip(&reply.data, MOST_CHARS)),
        Answer::Interrupted => return Err(Unanswered::Stopped(Answer::Interrupted)),
        Answer::GaveUp(why) => why,
        Answer::Fault(fault) => fault.detail,
        _ => "it timed out".into(),
    };
    // The worker can do without it, and is told that it has to.
    court
        .shift
        .shop
        .watcher
        .see(&Event::Notice { message: &format!("the command for {name} failed: {why}") });
    Ok(format!("There is none: its command failed ({why})."))
}

/// The members sit at once, and do not hear one another.
fn convene(
    court: &Court,
    task: &Dossier,
    name: &str,
    capability: &Capability,
) -> Result<Advice, Unanswered> {
    let (ways, judge) = (capability.panel.len(), court.judge);
    let tokens =
        ToAdvise { task, question: "" }.render().map_or(0, |prompt| prompt.len() / CHARS_A_TOKEN);
    let model = judge.model(Stage::Panel).unwrap_or(judge.executor.name());
    let message = format!(
        "the {name} for {} will cost {ways} read-only turns of {model}, each of about {tokens} tokens and whatever it reads",
        task.node.id
    );
    court.shift.shop.watcher.see(&Event::Notice { message: &message });

    let seats: Vec<_> = capability.panel.iter().collect();
    let views = each_at_once(&seats, |nth, (member, question)| {
        let mut court = Court {
            ways,
            corner: court.corner.with_file_name(format!("seat{nth}")),
            ..court.clone()
        };
        let question = ToAdvise { task, question: question.as_str().unwrap_or_default() };
        let view = court.ask((Stage::Panel, Shape::Panel), &question, |View { view }| {
            Ok(text::clip(&view, MOST_CHARS))
        })?;
        Ok((text::one_line(&format!("the {name}'s {member}")), view))
    });
    views.into_iter().collect()
}
