//! Every reader of an executor's output, on one input.

use std::path::Path;
use std::time::Duration;

use serde_json::{from_value, json};

use super::executor::{
    ClientProtocol, Turn, TurnEnd, claude::Claude, codex::Codex, events::JsonLines,
};
use super::judgement::ask::json_in;
use super::judgement::shapes::{GatesAnswer, MapAnswer, PlanAnswer, ScoreAnswer};
use crate::model::{Review, Sandbox, Topology};
use crate::workspace::{Batch, last_lines};

pub fn replay(bytes: &[u8]) {
    converse::<Claude>(bytes);
    converse::<Codex>(bytes);
    let text = String::from_utf8_lossy(bytes);
    assert!(!last_lines(&text, Path::new("/work")).contains('\x1b'));
    let Ok(value) = json_in(&text) else { return };
    let _ = (from_value::<MapAnswer>(value.clone()), from_value::<ScoreAnswer>(value.clone()));
    let _ = (from_value::<Review>(value.clone()), from_value::<GatesAnswer>(value.clone()));
    if let Ok(PlanAnswer { criteria, nodes, hyperedges, .. }) = from_value(value) {
        let batch = json!({ "criteria": criteria, "nodes": nodes, "hyperedges": hyperedges });
        let _ = Batch::from_value(batch).and_then(|it| it.append_to(&mut Topology::default()));
    }
}

fn converse<D: ClientProtocol>(bytes: &[u8]) {
    let nowhere = Path::new("");
    // With a model named, Codex's session files are not searched for one.
    let turn = Turn {
        prompt: "",
        folder: nowhere,
        env: &[],
        scratch_dir: nowhere,
        limit: Duration::ZERO,
        model: Some("any"),
        reasoning: None,
        sandbox: Sandbox::ReadOnly,
        commands: &[],
        tools: &[],
        web: false,
        resume: None,
        budget: None,
        flags: &[],
        schema: None,
        wants_stdout: false,
    };
    for exited_well in [true, false] {
        let (mut dialect, mut events) = (D::default(), JsonLines::default());
        for chunk in bytes.chunks(bytes.len() % 61 + 1).chain([&b"\n"[..]]) {
            events.push(chunk, |event| drop(dialect.hear(event)));
        }
        if let Some(reply) = dialect.reply(&turn, exited_well) {
            assert!(exited_well || reply.answer != TurnEnd::Claim);
            let mut twice = reply.usage.clone();
            twice.include(&reply.usage);
            let _ = twice.to_string();
        }
    }
}
