//! What an agent has reported during a turn: its last message, its tools, its usage and its trouble.

use std::collections::HashMap;
use std::time::Instant;

use agent_client_protocol_schema::v1::{
    ContentBlock, ContentChunk, Meta, PromptResponse, SessionUpdate, ToolCallId, ToolCallStatus,
    ToolCallUpdate, ToolCallUpdateFields,
};
use serde_json::Value;

use crate::agent::client::failure;
use crate::agent::turn::{Fault, MAX_OUTAGE};
use crate::model::{Dollars, Tokens};

pub const MAX_MESSAGE_MEGABYTES: usize = 4;
const MAX_OPEN_CALLS: usize = 32;
/// Agents send their own notices as if the model had said them.
const NOTICES: [&str; 2] = ["Info: ", "Warning: "];
const ERROR: &str = "Error: ";
const RETRY: &str = "[Retry ";

#[derive(Default)]
pub struct Transcript {
    /// What the model has said since its last tool call.
    pub message: String,
    /// The last chunk of the message, if it reads like the agent's own error.
    pub error: Option<String>,
    /// Whether the model has said or done anything, in the turn and since the last denial.
    pub has_worked: bool,
    pub is_at_denial: bool,
    pub tokens: Option<Tokens>,
    /// The cost of the whole session.
    pub cost: Option<Dollars>,
    /// Why the agent has been retrying since the model last answered.
    pub retrying: Option<Retrying>,
    /// The tokens that chunks have reported, for an agent that leaves them out of its result.
    streamed_tokens: Option<Tokens>,
    open_calls: HashMap<ToolCallId, ToolCallUpdateFields>,
}

pub struct Retrying {
    pub fault: Fault,
    since: Instant,
    times: u32,
}

impl Transcript {
    pub fn add(&mut self, update: SessionUpdate) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => match self.text_of(chunk) {
                text if text.is_empty() || NOTICES.iter().any(|it| text.starts_with(it)) => {}
                text => {
                    self.message += &text;
                    self.error = text.starts_with(ERROR).then_some(text);
                    if self.error.is_none() {
                        self.note_work();
                    }
                }
            },
            SessionUpdate::AgentThoughtChunk(chunk) => match self.text_of(chunk) {
                text if text.trim_start().starts_with(RETRY) => self.note_trouble(&text),
                _ => self.note_work(),
            },
            SessionUpdate::ToolCall(call) => {
                self.forget_message();
                self.note_work();
                self.update_call(call.into());
            }
            SessionUpdate::ToolCallUpdate(call) => drop(self.update_call(call)),
            SessionUpdate::UserMessageChunk(_) => self.forget_message(),
            SessionUpdate::UsageUpdate(usage) => {
                let dollars = usage.cost.filter(|cost| cost.currency == "USD");
                self.cost = dollars.and_then(|cost| Dollars::new(cost.amount)).or(self.cost);
            }
            _ => {}
        }
    }

    /// Returns all that is known of the call, since an update holds only what has changed.
    pub fn update_call(&mut self, update: ToolCallUpdate) -> ToolCallUpdateFields {
        let (mut call, earlier) = (update.fields, self.open_calls.remove(&update.tool_call_id));
        if let Some(earlier) = earlier {
            (call.kind, call.title) = (call.kind.or(earlier.kind), call.title.or(earlier.title));
            call.locations = call.locations.or(earlier.locations);
            call.raw_input = call.raw_input.or(earlier.raw_input);
        }
        let has_ended =
            matches!(call.status, Some(ToolCallStatus::Completed | ToolCallStatus::Failed));
        if !has_ended && self.open_calls.len() < MAX_OPEN_CALLS {
            self.open_calls.insert(update.tool_call_id, call.clone().content(None));
        }
        call
    }

    /// Some agents send nothing more about a call that was denied.
    pub fn deny(&mut self, call: &ToolCallId) {
        self.open_calls.remove(call);
        (self.has_worked, self.is_at_denial) = (true, true);
    }

    pub fn is_running_a_tool(&self) -> bool {
        !self.open_calls.is_empty()
    }

    pub fn forget_message(&mut self) {
        (self.message, self.error) = Default::default();
    }

    /// Counts a prompt's tokens, wherever the agent gave them. Returns whether it gave any.
    pub fn add_result(&mut self, result: &PromptResponse) -> bool {
        let own = result
            .usage
            .as_ref()
            .map(|it| Tokens { input: it.input_tokens, output: it.output_tokens });
        let quota = || {
            tokens_in(
                &result.meta.as_ref()?.get("quota")?["token_count"],
                "input_tokens",
                "output_tokens",
            )
        };
        let tokens = self.streamed_tokens.take().or(own).or_else(quota);
        self.tokens = sum(self.tokens, tokens);
        tokens.is_some_and(|tokens| tokens.output > 0)
    }

    /// The tokens so far, with those of a prompt that has no result.
    pub fn all_tokens(&self) -> Option<Tokens> {
        sum(self.tokens, self.streamed_tokens)
    }

    /// Reads a line of stderr, where OpenCode logs each failed request. Its small model only makes up
    /// titles.
    pub fn add_log_line(&mut self, line: &str) {
        if let Some((_, error)) =
            line.split_once(" error.error=").filter(|_| !line.contains(" small=true "))
        {
            self.note_trouble(error.trim_matches('"'));
        }
    }

    /// Reads a line in which the agent may say why it will try its model again.
    fn note_trouble(&mut self, text: &str) {
        let Some(kind) = failure::kind_of(text).filter(|kind| kind.is_transient()) else { return };
        let (since, times) =
            self.retrying.as_ref().map_or((Instant::now(), 0), |it| (it.since, it.times));
        let fault = Fault::new(kind, text);
        self.retrying = Some(Retrying { fault, since, times: times.saturating_add(1) });
    }

    /// The fault to end the turn with, once waiting for the agent's own retries is not worth it.
    pub fn lasting_trouble(&self) -> Option<&Fault> {
        let has_lasted = |it: &&Retrying| match self.has_worked {
            true => it.since.elapsed() > MAX_OUTAGE,
            false => it.times > 1,
        };
        self.retrying.as_ref().filter(has_lasted).map(|it| &it.fault)
    }

    fn note_work(&mut self) {
        (self.has_worked, self.is_at_denial, self.retrying) = (true, false, None);
    }

    fn text_of(&mut self, ContentChunk { content, meta, .. }: ContentChunk) -> String {
        let usage = |meta: Meta| tokens_in(meta.get("usage")?, "inputTokens", "outputTokens");
        self.streamed_tokens = sum(self.streamed_tokens, meta.and_then(usage));
        if let ContentBlock::Text(block) = content { block.text } else { String::new() }
    }
}

fn tokens_in(counts: &Value, input: &str, output: &str) -> Option<Tokens> {
    Some(Tokens { input: counts[input].as_u64()?, output: counts[output].as_u64()? })
}

fn sum(a: Option<Tokens>, b: Option<Tokens>) -> Option<Tokens> {
    a.into_iter().chain(b).reduce(|a, b| a + b)
}
