//! A scripted model on the loopback interface, which serves every client.

mod acp_agents;
mod answers;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{Project, Ran, TOPO};

/// A request to the model.
pub struct Request {
    pub body: Value,
    /// The user's messages, joined.
    pub prompt: String,
    /// What its tool calls have returned so far.
    pub results: Vec<String>,
    /// The last message from topo, and how many of `results` came before it.
    pub latest: String,
    earlier_results: usize,
    /// The schema that the prompt ends with, if it asks for a structured answer.
    prompted_schema: Option<Value>,
}

pub enum Move {
    Say(String),
    Shell(String),
    /// A new file at an absolute path, through an ACP agent's own tool.
    Write(String, String),
    /// An answer in the shape that was asked for.
    Data(Value),
    /// A call of any tool, by its name.
    Tool(&'static str, Value),
    Status(u16),
    /// A subscription's limit, which ends at this Unix time.
    UsageLimit(i64),
    /// The request is too long for the model.
    Overflow,
}

pub struct Mock {
    port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Request {
    /// The clients add text of their own, so a new turn is known by topo's words.
    fn hear(&mut self, text: &str) {
        self.prompt += text;
        if text.contains("# Task ") || text.contains("handed back") {
            (self.latest, self.earlier_results) = (text.to_owned(), self.results.len());
        }
        let schema =
            text.split_once("of this shape").and_then(|(_, rest)| rest.split("```").nth(1));
        if let Some(schema) = schema.and_then(|it| it.strip_prefix("json")) {
            self.prompted_schema = serde_json::from_str(schema).ok();
        }
    }

    /// The node that the brief is for.
    pub fn node(&self) -> &str {
        self.prompt
            .split("# Task ")
            .nth(1)
            .and_then(|rest| rest.split_whitespace().next())
            .unwrap_or_default()
    }

    /// The schema that the client forwarded, if the turn asks for structured output.
    pub fn schema(&self) -> Option<&Value> {
        let tool =
            self.body["tools"].as_array()?.iter().find(|tool| tool["name"] == "StructuredOutput");
        tool.map(|tool| &tool["input_schema"]).or(self.body.pointer("/text/format/schema"))
    }

    pub fn stage(&self) -> &str {
        let schema = self.schema().or(self.prompted_schema.as_ref());
        let has = |key: &str| schema.is_some_and(|schema| schema["properties"].get(key).is_some());
        let stages = [
            ("goal", "plan"),
            ("premise_holds", "map"),
            ("cooperation", "score"),
            ("view", "panel"),
            ("verdict", "review"),
            ("reason", "repair"),
            ("nodes", "revise"),
        ];
        stages.into_iter().find(|(key, _)| has(key)).map_or("do", |(_, stage)| stage)
    }

    /// What the tool calls of this turn have returned.
    pub fn results_of_turn(&self) -> &[String] {
        &self.results[self.earlier_results..]
    }

    /// Runs `commands` one after another in this turn, then says `last`.
    pub fn script(&self, commands: &[&str], last: &str) -> Move {
        commands
            .get(self.results_of_turn().len())
            .map_or(Move::Say(last.into()), |command| Move::Shell(command.to_string()))
    }
}

impl Mock {
    pub fn new(model: impl Fn(&Request) -> Move + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let (model, requests) = (Arc::new(model), Arc::clone(&mock.requests));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (model, requests) = (Arc::clone(&model), Arc::clone(&requests));
                std::thread::spawn(move || serve(stream, &*model, &requests));
            }
        });
        mock
    }

    /// A port that was just bound and released, so nothing listens on it.
    pub fn unreachable() -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        Self { port, requests: Arc::default() }
    }

    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    /// `program` with the pinned clients first on its PATH, a scratch home and dummy keys.
    pub fn command(&self, project: &Project, program: &str) -> Command {
        let clients = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/clients/node_modules/.bin");
        assert!(
            clients.join("claude").exists() && clients.join("codex").exists(),
            "run tests/setup first"
        );
        let url = format!("http://127.0.0.1:{}", self.port);
        let config = format!(
            "model = \"mock-model\"\nmodel_provider = \"mock\"\n[analytics]\nenabled = false\n\
             [model_providers.mock]\nname = \"mock\"\nbase_url = \"{url}/v1\"\nenv_key = \"MOCK_KEY\"\n\
             wire_api = \"responses\"\nrequest_max_retries = 0\nstream_max_retries = 0\n"
        );
        if !project.path("../.codex/config.toml").exists() {
            project.write("../.codex/config.toml", &config);
        }
        let mut command = project.command(program);
        command
            .env("PATH", format!("{}:{}", clients.display(), std::env::var("PATH").unwrap()))
            .envs(
                ["XDG_RUNTIME_DIR", "CLAUDE_CODE_TMPDIR"]
                    .map(|name| (name, project.root.parent().unwrap())),
            )
            .envs([
                ("ANTHROPIC_BASE_URL", url.as_str()),
                ("ANTHROPIC_API_KEY", "dummy"),
                ("MOCK_KEY", "dummy"),
            ])
            .envs([
                ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
                ("CLAUDE_CODE_MAX_RETRIES", "0"),
            ]);
        command
    }

    /// `line` is split at spaces.
    pub fn topo(&self, project: &Project, line: &str) -> Ran {
        self.command(project, TOPO).args(line.split(' ')).output().unwrap().into()
    }
}

fn serve(
    mut stream: TcpStream,
    model: &dyn Fn(&Request) -> Move,
    requests: &Mutex<Vec<Request>>,
) -> Option<()> {
    let mut reader = BufReader::new(&stream);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head
        .iter()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;

    let line = head.first()?;
    let [is_claude, is_gemini, is_chat] =
        ["/v1/messages", ":streamGenerateContent", "/chat/completions"]
            .map(|path| line.contains(path));
    let mut headers = String::new();
    let (status, kind, text) = match serde_json::from_slice(&body).map(read) {
        Err(_) => (404, "text/plain", String::new()),
        Ok(request) => {
            // An ACP agent also asks for a title for its session, and offers no tools for that.
            let is_aside = (is_gemini || is_chat)
                && request.body["tools"][0].is_null()
                && request.body.to_string().contains("title");
            let answer = if is_aside { Move::Say("A title".into()) } else { model(&request) };
            let id = requests.lock().unwrap().len().to_string();
            let events = match () {
                () if is_claude => answers::messages(&answer, &id, &request.body["model"]),
                () if is_gemini => answers::gemini(&answer, &request),
                () if is_chat => answers::chat(&answer, &id, &request),
                () => answers::responses(&answer, &id),
            };
            requests.lock().unwrap().extend((!is_aside).then_some(request));
            let event = |event: &Value| match event["type"].as_str() {
                Some(name) => format!("event: {name}\ndata: {event}\n\n"),
                None => format!("data: {event}\n\n"),
            };
            let refusal = |status: u16, mut error: Value| {
                // Codex cannot read an error whose code is a number.
                if is_gemini || is_chat {
                    error["code"] = status.into();
                }
                (status, "application/json", json!({"type": "error", "error": error}).to_string())
            };
            let too_long = |message| {
                refusal(400, json!({"type": "invalid_request_error", "message": message}))
            };
            match answer {
                // OpenCode passes on only the provider's words. These are like OpenAI's.
                Move::Status(401) if is_chat => {
                    refusal(401, json!({"message": "Incorrect API key provided"}))
                }
                Move::Status(429) if is_chat => {
                    headers = "retry-after: 1\r\n".into();
                    refusal(429, json!({"message": "Rate limit reached"}))
                }
                Move::Status(status) => refusal(status, json!({"message": "no"})),
                Move::UsageLimit(reset) => {
                    headers = limit_headers(reset);
                    let kind = if is_claude { "rate_limit_error" } else { "usage_limit_reached" };
                    refusal(
                        429,
                        json!({"type": kind, "message": "no", "plan_type": "plus", "resets_at": reset}),
                    )
                }
                Move::Overflow if is_claude => {
                    too_long("prompt is too long: 300000 tokens > 200000 maximum")
                }
                Move::Overflow if is_gemini => {
                    too_long("The input token count exceeds the maximum allowed")
                }
                Move::Overflow if is_chat => {
                    too_long("This model's maximum context length is 8192 tokens")
                }
                _ => {
                    let end = if is_chat { "data: [DONE]\n\n" } else { "" };
                    (200, "text/event-stream", events.iter().map(event).collect::<String>() + end)
                }
            }
        }
    };
    let head = format!(
        "HTTP/1.1 {status} Mock\r\ncontent-type: {kind}\r\ncontent-length: {}\r\nconnection: close",
        text.len()
    );
    write!(stream, "{head}\r\n{headers}\r\n{text}").ok()
}

/// Each client reads its own headers, and ignores the other's.
fn limit_headers(reset: i64) -> String {
    let claude = "anthropic-ratelimit-unified";
    format!(
        "{claude}-status: rejected\r\n{claude}-reset: {reset}\r\n{claude}-representative-claim: five_hour\r\n\
         {claude}-overage-status: rejected\r\nx-codex-primary-used-percent: 100\r\n\
         x-codex-primary-window-minutes: 300\r\nx-codex-primary-reset-at: {reset}\r\n"
    )
}

fn read(body: Value) -> Request {
    let (prompt, results, latest, earlier_results) = Default::default();
    let mut request = Request {
        body: body.clone(),
        prompt,
        results,
        latest,
        earlier_results,
        prompted_schema: None,
    };
    for item in body["messages"].as_array().or(body["input"].as_array()).into_iter().flatten() {
        request
            .results
            .extend((item["type"] == "function_call_output").then(|| item["output"].to_string()));
        request.results.extend((item["role"] == "tool").then(|| item["content"].to_string()));
        if item["role"] == "user" {
            request.hear(item["content"].as_str().unwrap_or_default());
            for block in item["content"].as_array().into_iter().flatten() {
                request
                    .results
                    .extend((block["type"] == "tool_result").then(|| block["content"].to_string()));
                request.hear(block["text"].as_str().unwrap_or_default());
            }
        }
    }
    let from_user =
        body["contents"].as_array().into_iter().flatten().filter(|it| it["role"] == "user");
    for part in from_user.flat_map(|item| item["parts"].as_array().into_iter().flatten()) {
        request.results.extend(part.get("functionResponse").map(|it| it["response"].to_string()));
        request.hear(part["text"].as_str().unwrap_or_default());
    }
    request
}
