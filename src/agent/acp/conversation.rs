//! The client's side of one turn: open a session, send the prompt, and answer the agent's requests.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    AGENT_METHOD_NAMES as AGENT, CLIENT_METHOD_NAMES as CLIENT, CancelNotification, Error,
    ErrorCode, Implementation, InitializeRequest, InitializeResponse, LoadSessionRequest,
    LoadSessionResponse, NewSessionRequest, NewSessionResponse, PermissionOptionKind,
    PromptRequest, PromptResponse, RequestId, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, ResumeSessionRequest, SelectedPermissionOutcome, SessionConfigKind,
    SessionConfigOption, SessionConfigOptionCategory, SessionConfigSelect,
    SessionConfigSelectOptions, SessionConfigValueId, SessionId, SessionNotification,
    SetSessionConfigOptionRequest, StopReason,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::permission::ToolUse;
use super::transcript::{MAX_MESSAGE_MEGABYTES, Transcript};
use super::wire::{Incoming, Wire};
use crate::agent::client::failure;
use crate::agent::turn::{REFUSED, Reply, Turn, TurnEnd};
use crate::model::{FaultKind, Tokens, Usage, text};
use crate::system::Dialogue;
use crate::system::process::ProcessEnd;

/// How long an agent may say nothing: before it has the prompt, and then while no tool is running.
const MAX_SILENCE_AT_START: Duration = Duration::from_secs(60);
const MAX_SILENCE: Duration = Duration::from_secs(10 * 60);
/// Several agents end their turn when they are denied a tool. This is how often one is told to go on.
const MAX_REMINDERS: u32 = 5;
const MAX_DENIALS: usize = 50;
const AFTER_DENIAL: &str = "That tool call is not allowed here, and nobody is there to allow it. \
    Go on with the request without it.";

/// The request that waits for its answer.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Initialize,
    NewSession,
    ResumeSession,
    ChooseModel,
    Prompt,
}

pub struct Conversation<'a> {
    turn: &'a Turn<'a>,
    /// The model to choose through the protocol.
    model_to_choose: Option<&'a str>,
    wire: Wire,
    step: Step,
    /// The id and the method of the request at `step`, until it is answered.
    waiting: Option<(RequestId, &'static str)>,
    /// When that request was sent, or the agent last sent a message about the prompt.
    last_heard: Instant,
    session: Option<SessionId>,
    model: Option<String>,
    transcript: Transcript,
    denials: Vec<String>,
    reminders: u32,
    is_cancelled: bool,
    end: Option<TurnEnd>,
}

impl<'a> Conversation<'a> {
    /// A turn with an empty prompt ends once it has a session, and so asks no model anything.
    pub fn new(turn: &'a Turn, model_to_choose: Option<&'a str>) -> Self {
        let mut conversation = Self {
            turn,
            model_to_choose,
            wire: Wire::default(),
            step: Step::Initialize,
            waiting: None,
            last_heard: Instant::now(),
            session: None,
            model: turn.model.map(String::from),
            transcript: Transcript::default(),
            denials: Vec::new(),
            reminders: 0,
            is_cancelled: false,
            end: turn.folder.to_str().is_none().then(|| {
                TurnEnd::fault(FaultKind::CannotStart, "ACP cannot name a folder that is not UTF-8")
            }),
        };
        let topo = Implementation::new("topo", env!("CARGO_PKG_VERSION"));
        // Offered no capabilities, an agent uses its own tools for files and commands.
        let request = InitializeRequest::new(ProtocolVersion::V1).client_info(topo);
        conversation.request(Step::Initialize, AGENT.initialize, request);
        conversation
    }

    /// `ending` and `output` are those of the agent's process.
    pub fn into_reply(self, name: &str, ending: &ProcessEnd, output: &str) -> Reply {
        let Transcript { has_worked, ref retrying, cost, .. } = self.transcript;
        let answer = match (ending, &self.end) {
            (ProcessEnd::Interrupted, _) => TurnEnd::Interrupted,
            // Time that went in waiting for the agent or its server is not the node's doing.
            (ProcessEnd::TimedOut, _) if !has_worked || retrying.is_some() => {
                self.silence(self.turn.limit)
            }
            (ProcessEnd::TimedOut, _) => TurnEnd::TimedOut,
            (_, Some(end)) => end.clone(),
            (_, None) => failure::no_result(name, ending, output),
        };
        let tokens = self.transcript.all_tokens().or((!has_worked).then(Tokens::default));
        Reply {
            data: self.transcript.message.clone(),
            message: self.transcript.message,
            usage: Usage { seconds: None, model: self.model, tokens, cost },
            thread: self.session.map(|id| id.to_string()),
            denials: self.denials,
            ..Reply::new(answer)
        }
    }

    fn request(&mut self, step: Step, method: &'static str, params: impl Serialize) {
        self.waiting = Some((self.wire.request(method, params), method));
        (self.step, self.last_heard) = (step, Instant::now());
    }

    /// An error is the end of the turn, whether good or bad.
    fn handle(&mut self, message: Incoming) -> Result<(), TurnEnd> {
        if self.step == Step::Prompt {
            self.last_heard = Instant::now();
        }
        match message {
            Incoming::Request { id, method, params }
                if method == CLIENT.session_request_permission =>
            {
                let answer = serde_json::from_str(params.get()).map(|it| self.decide(it));
                self.wire.respond(id, answer.map_err(|_| Error::invalid_params()));
            }
            Incoming::Request { id, .. } => {
                self.wire.respond(id, Err::<(), _>(Error::method_not_found()))
            }
            // What comes before the prompt is the history of a session that is being loaded.
            Incoming::Notification { method, params }
                if method == CLIENT.session_update && self.step == Step::Prompt =>
            {
                // An update of a kind that is newer than this build is left out.
                if let Ok(SessionNotification { update, .. }) = serde_json::from_str(params.get()) {
                    self.transcript.add(update);
                }
                if self.transcript.message.len() > MAX_MESSAGE_MEGABYTES << 20 {
                    self.transcript.forget_message();
                    return Err(broken(format!(
                        "it sent a message of more than {MAX_MESSAGE_MEGABYTES} MB"
                    )));
                }
            }
            Incoming::Notification { .. } => {}
            Incoming::Response { id, result } => {
                // An error has no id if the agent could not read the request.
                let is_due = |(own, _): &mut (_, _)| {
                    *own == id || (id == RequestId::Null && result.is_err())
                };
                if let Some((_, method)) = self.waiting.take_if(is_due) {
                    self.take_answer(method, &result.map_err(|error| self.failed(&error))?)?;
                }
            }
        }
        Ok(())
    }

    fn take_answer(&mut self, method: &str, result: &RawValue) -> Result<(), TurnEnd> {
        match self.step {
            Step::Initialize => self.open_session(read(method, result)?),
            Step::NewSession => {
                let NewSessionResponse { session_id, config_options, .. } = read(method, result)?;
                self.session = Some(session_id);
                self.choose_model(config_options.unwrap_or_default())
            }
            Step::ResumeSession => {
                let loaded: Option<LoadSessionResponse> = read(method, result)?;
                self.session = self.turn.resume.map(SessionId::new);
                self.choose_model(loaded.and_then(|it| it.config_options).unwrap_or_default())
            }
            Step::ChooseModel => self.prompt(self.turn.prompt),
            Step::Prompt => self.end_prompt(&read(method, result)?),
        }
    }

    fn open_session(&mut self, agent: InitializeResponse) -> Result<(), TurnEnd> {
        if agent.protocol_version != ProtocolVersion::V1 {
            return Err(broken(format!(
                "it speaks version {} of ACP, and not 1",
                agent.protocol_version
            )));
        }
        let (can, folder) = (agent.agent_capabilities, self.turn.folder);
        match self.turn.resume.map(SessionId::new) {
            None => {
                self.request(Step::NewSession, AGENT.session_new, NewSessionRequest::new(folder))
            }
            Some(id) if can.session_capabilities.resume.is_some() => self.request(
                Step::ResumeSession,
                AGENT.session_resume,
                ResumeSessionRequest::new(id, folder),
            ),
            Some(id) if can.load_session => self.request(
                Step::ResumeSession,
                AGENT.session_load,
                LoadSessionRequest::new(id, folder),
            ),
            Some(_) => return Err(TurnEnd::fault(FaultKind::Crash, "it cannot resume a session")),
        }
        Ok(())
    }

    fn choose_model(&mut self, options: Vec<SessionConfigOption>) -> Result<(), TurnEnd> {
        let option =
            options.into_iter().find(|it| it.category == Some(SessionConfigOptionCategory::Model));
        match (self.model_to_choose, option.zip(self.session.clone())) {
            (Some(model), Some((option, session))) => {
                let request = SetSessionConfigOptionRequest::new(
                    session,
                    option.id,
                    SessionConfigValueId::new(model),
                );
                self.request(Step::ChooseModel, AGENT.session_set_config_option, request);
                return Ok(());
            }
            (Some(_), None) => {
                let why = "it offers no choice of model, so name the model in its own command or settings";
                return Err(TurnEnd::fault(FaultKind::Rejected, why));
            }
            (
                None,
                Some((SessionConfigOption { kind: SessionConfigKind::Select(select), .. }, _)),
            ) => {
                self.model.get_or_insert_with(|| name_of_choice(&select));
            }
            (None, _) => {}
        }
        self.prompt(self.turn.prompt)
    }

    fn prompt(&mut self, text: &str) -> Result<(), TurnEnd> {
        let is_wanted = !text.is_empty() && !self.is_cancelled;
        let session = self.session.clone().filter(|_| is_wanted).ok_or(TurnEnd::Claim)?;
        self.request(
            Step::Prompt,
            AGENT.session_prompt,
            PromptRequest::new(session, vec![text.into()]),
        );
        Ok(())
    }

    fn end_prompt(&mut self, result: &PromptResponse) -> Result<(), TurnEnd> {
        let has_output = self.transcript.add_result(result);
        let is_at_denial = std::mem::take(&mut self.transcript.is_at_denial);
        // One agent reports a failed request as the last chunk of a turn that ends normally.
        if let Some(error) = &self.transcript.error {
            let crash = (!has_output).then(|| TurnEnd::fault(FaultKind::Crash, error));
            failure::end_for(error).or(crash).map_or(Ok(()), Err)?;
        }
        Err(match result.stop_reason {
            StopReason::EndTurn | StopReason::Cancelled
                if is_at_denial && self.reminders < MAX_REMINDERS =>
            {
                self.reminders += 1;
                return self.prompt(AFTER_DENIAL);
            }
            StopReason::Cancelled if !is_at_denial => {
                TurnEnd::fault(FaultKind::Crash, "it cancelled its own turn")
            }
            StopReason::MaxTokens => TurnEnd::CannotGoOn("it reached its model's limit of tokens"),
            StopReason::MaxTurnRequests => TurnEnd::CannotGoOn("it reached its limit of turns"),
            StopReason::Refusal => TurnEnd::CannotGoOn(REFUSED),
            _ => TurnEnd::of_message(&self.transcript.message),
        })
    }

    /// Chooses an option by its kind, because their ids differ from agent to agent.
    fn decide(&mut self, request: RequestPermissionRequest) -> RequestPermissionResponse {
        let call = request.tool_call.tool_call_id.clone();
        let tool = ToolUse::of(self.transcript.update_call(request.tool_call));
        let option = |kind| request.options.iter().find(|it| it.kind == kind && !self.is_cancelled);
        // "Always" is never chosen, as an agent may store it in the user's settings.
        let allow =
            option(PermissionOptionKind::AllowOnce).filter(|_| tool.is_allowed_in(self.turn));
        let chosen =
            allow.or(option(PermissionOptionKind::RejectOnce)).map(|it| it.option_id.clone());
        if allow.is_none() && !self.is_cancelled {
            self.transcript.deny(&call);
            let is_new = |denial: &String| {
                !self.denials.contains(denial) && self.denials.len() < MAX_DENIALS
            };
            self.denials.extend(Some(tool.describe()).filter(is_new));
        }
        RequestPermissionResponse::new(chosen.map_or(RequestPermissionOutcome::Cancelled, |id| {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(id))
        }))
    }

    fn failed(&self, Error { code, message, data, .. }: &Error) -> TurnEnd {
        let said = data.as_ref().map_or(message.clone(), |data| format!("{message} {data}"));
        let status = u64::try_from(i32::from(*code)).ok().filter(|it| (400..600).contains(it));
        let kind = match (failure::end_for(&said), status, self.step) {
            (Some(end @ TurnEnd::CannotGoOn(_)), ..) => return end,
            _ if *code == ErrorCode::AuthRequired => FaultKind::Auth,
            // The worker takes a crash here for a lost session, and starts a new one.
            (.., Step::ResumeSession) => FaultKind::Crash,
            (_, Some(status), _) => FaultKind::of_status(status),
            (Some(end), ..) => return end,
            (.., Step::ChooseModel) => FaultKind::Rejected,
            _ => FaultKind::Crash,
        };
        TurnEnd::fault(kind, said)
    }

    fn silence(&self, length: Duration) -> TurnEnd {
        let length = humantime::format_duration(length);
        match (&self.transcript.retrying, &self.waiting, &self.wire.first_junk) {
            (Some(retrying), ..) => TurnEnd::Fault(retrying.fault.clone()),
            _ if self.step == Step::Prompt => {
                TurnEnd::fault(FaultKind::Outage, format!("its model gave no answer in {length}"))
            }
            (_, waiting, junk) => {
                let method = waiting.as_ref().map_or("", |(_, method)| method);
                let printed = junk.as_ref().map(|line| format!(", and printed \"{line}\""));
                broken(format!(
                    "it did not answer `{method}` in {length}{}",
                    printed.unwrap_or_default()
                ))
            }
        }
    }

    /// The end of a turn that has reached one of topo's own limits.
    fn passed_limit(&self) -> Option<TurnEnd> {
        let limit = if self.step == Step::Prompt { MAX_SILENCE } else { MAX_SILENCE_AT_START };
        if self.turn.budget.zip(self.transcript.cost).is_some_and(|(budget, cost)| cost >= budget) {
            Some(TurnEnd::OverBudget)
        } else if self.last_heard.elapsed() > limit && !self.transcript.is_running_a_tool() {
            Some(self.silence(limit))
        } else {
            self.transcript.lasting_trouble().cloned().map(TurnEnd::Fault)
        }
    }
}

impl Dialogue for Conversation<'_> {
    fn receive(&mut self, bytes: &[u8]) {
        if self.end.is_none() {
            let messages = self.wire.receive(bytes).map_err(broken);
            self.end =
                messages.and_then(|all| all.into_iter().try_for_each(|it| self.handle(it))).err();
        }
    }

    fn receive_stderr(&mut self, bytes: &[u8]) {
        if self.step == Step::Prompt {
            String::from_utf8_lossy(bytes)
                .lines()
                .for_each(|line| self.transcript.add_log_line(line));
        }
    }

    fn outgoing(&mut self) -> &mut VecDeque<u8> {
        &mut self.wire.outgoing
    }

    fn is_over(&mut self) -> bool {
        self.end = self.end.take().or_else(|| self.passed_limit());
        self.end.is_some() || (self.is_cancelled && self.step != Step::Prompt)
    }

    fn cancel(&mut self) {
        self.is_cancelled = true;
        if let (Some(session), Step::Prompt, Some(_)) = (&self.session, self.step, &self.waiting) {
            self.wire.notify(AGENT.session_cancel, CancelNotification::new(session.clone()));
        }
    }
}

/// The value itself may be an agent's internal id.
fn name_of_choice(
    SessionConfigSelect { current_value, options, .. }: &SessionConfigSelect,
) -> String {
    let chosen = match options {
        SessionConfigSelectOptions::Ungrouped(all) => {
            all.iter().find(|it| it.value == *current_value)
        }
        _ => None,
    };
    text::clip(&text::one_line(chosen.map_or(&*current_value.0, |it| &it.name)), 100)
}

fn broken(why: String) -> TurnEnd {
    TurnEnd::fault(FaultKind::Protocol, why)
}

fn read<T: DeserializeOwned>(method: &str, result: &RawValue) -> Result<T, TurnEnd> {
    serde_json::from_str(result.get())
        .map_err(|error| broken(format!("its answer to `{method}` is not ACP: {error}")))
}
