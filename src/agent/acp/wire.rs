//! JSON-RPC messages, one to a line, within bounds on what an agent may send.

use std::collections::VecDeque;

use agent_client_protocol_schema::rpc::{JsonRpcMessage, Notification};
use agent_client_protocol_schema::v1::{Error, Request, RequestId, Response};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::model::text;

/// An edit is sent with the whole file before and after it.
const MAX_LINE_MEGABYTES: usize = 16;
/// Agents print warnings among their messages, so a few other lines are let through.
const MAX_JUNK_LINES: usize = 1_000;
/// An hour of a fast model, sent a token at a time, is a third of this.
const MAX_MESSAGES: usize = 1_000_000;
/// Only answers to its own requests are sent to an agent unasked, and those are short.
const MAX_UNREAD_ANSWERS_BYTES: usize = 1 << 20;

pub enum Incoming {
    Request { id: RequestId, method: String, params: Box<RawValue> },
    Notification { method: String, params: Box<RawValue> },
    Response { id: RequestId, result: Result<Box<RawValue>, Error> },
}

#[derive(Deserialize)]
struct Envelope {
    #[serde(rename = "jsonrpc")]
    _version: String,
    id: Option<RequestId>,
    method: Option<String>,
    params: Option<Box<RawValue>>,
    result: Option<Box<RawValue>>,
    error: Option<Error>,
}

#[derive(Default)]
pub struct Wire {
    pub outgoing: VecDeque<u8>,
    /// The first line that was not a message.
    pub first_junk: Option<String>,
    line: Vec<u8>,
    junk_lines: usize,
    messages: usize,
    requests: i64,
    longest_request: usize,
}

impl Wire {
    /// Returns the messages that `bytes` completes, or the bound that the agent has passed.
    pub fn receive(&mut self, bytes: &[u8]) -> Result<Vec<Incoming>, String> {
        let mut messages = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(piece);
            if self.line.len() > MAX_LINE_MEGABYTES << 20 {
                self.line = Vec::new();
                return Err(format!("it sent a line of more than {MAX_LINE_MEGABYTES} MB"));
            } else if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.line);
                match parse(&line) {
                    Some(message) => messages.push(message),
                    None => self.count_junk(&line)?,
                }
            }
        }
        self.messages += messages.len();
        if self.messages > MAX_MESSAGES {
            Err(format!("it sent more than {MAX_MESSAGES} messages in one turn"))
        } else if self.outgoing.len() > self.longest_request + MAX_UNREAD_ANSWERS_BYTES {
            Err("it keeps sending requests, and reads none of the answers".into())
        } else {
            Ok(messages)
        }
    }

    fn count_junk(&mut self, line: &[u8]) -> Result<(), String> {
        let quote = || text::clip(&text::one_line(&String::from_utf8_lossy(line)), 80);
        let first = self.first_junk.get_or_insert_with(quote);
        self.junk_lines += 1;
        match self.junk_lines > MAX_JUNK_LINES {
            true => Err(format!(
                "it printed {MAX_JUNK_LINES} lines that are not JSON-RPC, from \"{first}\" on"
            )),
            false => Ok(()),
        }
    }

    pub fn request(&mut self, method: &str, params: impl Serialize) -> RequestId {
        self.requests += 1;
        let id = RequestId::Number(self.requests);
        self.send(Request { id: id.clone(), method: method.into(), params: Some(params) });
        self.longest_request = self.longest_request.max(self.outgoing.len());
        id
    }

    pub fn notify(&mut self, method: &str, params: impl Serialize) {
        self.send(Notification { method: method.into(), params: Some(params) });
    }

    pub fn respond(&mut self, id: RequestId, result: Result<impl Serialize, Error>) {
        self.send(Response::new(id, result));
    }

    fn send(&mut self, message: impl Serialize) {
        // Only a path that is not UTF-8 cannot be written, and a conversation refuses that first.
        if let Ok(line) = serde_json::to_vec(&JsonRpcMessage::wrap(message)) {
            self.outgoing.extend(line.into_iter().chain([b'\n']));
        }
    }
}

fn parse(line: &[u8]) -> Option<Incoming> {
    let Envelope { id, method, params, result, error, .. } = serde_json::from_slice(line).ok()?;
    let params = params.unwrap_or_default();
    Some(match (id, method) {
        (Some(id), Some(method)) => Incoming::Request { id, method, params },
        (None, Some(method)) => Incoming::Notification { method, params },
        (id, None) => {
            let result = error.map_or_else(|| Ok(result.unwrap_or_default()), Err);
            Incoming::Response { id: id.unwrap_or(RequestId::Null), result }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTE: &[u8] = b"{\"jsonrpc\":\"2.0\",\"method\":\"x\"}\n";

    #[test]
    fn messages_survive_any_chunking_and_some_noise() {
        let stream = [NOTE, b"warning: no\n{\"level\":1}\n", NOTE].concat();
        for size in [1, 7, 1 << 15] {
            let mut wire = Wire::default();
            let heard: usize = stream.chunks(size).map(|it| wire.receive(it).unwrap().len()).sum();
            assert_eq!((heard, wire.first_junk.as_deref()), (2, Some("warning: no")));
        }
    }

    #[test]
    fn a_flood_of_valid_messages_is_bounded_too() {
        let mut wire = Wire { messages: MAX_MESSAGES - 1, ..Wire::default() };
        assert!(wire.receive(NOTE).is_ok() && wire.receive(NOTE).is_err());
    }
}
