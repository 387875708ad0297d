//! Serves the graph as MCP tools. Only this file depends on the protocol.

mod answer;
mod tools;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;

use crate::system::interrupt;
use crate::workspace::{Context, Error, Result, Workspace};
use tools::TOOLS;

const INSTRUCTIONS: &str = "A job as a graph of tasks. Call next, do the work that it describes, \
    then call verify; repeat, and end with seal. Only a passing gate makes a task done.";
const TICK: Duration = Duration::from_millis(100);

/// Finds the workspace on each request, because the graph may be created after startup.
type Locate = dyn Fn(&Context) -> Result<Workspace> + Send + Sync;

struct McpServer {
    locate: Box<Locate>,
    context: Context,
    /// Held by any tool call that may write or run gates.
    write_lock: Mutex<()>,
}

/// Serves until the client disconnects or a signal arrives. No gate is left running on return.
pub fn serve(
    context: Context,
    locate: impl Fn(&Context) -> Result<Workspace> + Send + Sync + 'static,
) -> Result<()> {
    interrupt::listen();
    let server =
        Arc::new(McpServer { locate: Box::new(locate), context, write_lock: Mutex::default() });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    let runtime = runtime.map_err(failure)?;
    let session = runtime.spawn(run_session(Handler(Arc::clone(&server))));
    let ended = runtime.block_on(async {
        while !session.is_finished() {
            if interrupt::signal().is_some() {
                return Err(Error::interrupted());
            }
            tokio::time::sleep(TICK).await;
        }
        session.await.map_err(failure)?
    });
    server.context.launcher.cancel();
    let _guard = server.write_lock.lock();
    // A read of stdin cannot be cancelled, so do not wait for it.
    runtime.shutdown_background();
    ended
}

async fn run_session(handler: Handler) -> Result<()> {
    match handler.serve(rmcp::transport::stdio()).await {
        Ok(service) => service.waiting().await.map(drop).map_err(failure),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(failure(error)),
    }
}

fn failure(error: impl std::fmt::Display) -> Error {
    let fix = "`topo mcp` is for an MCP client to start; see `topo mcp --help`";
    Error::refused(format!("the MCP session failed: {error}"), fix)
}

struct Handler(Arc<McpServer>);

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("topo", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let describe = |tool: &tools::Tool| {
            Tool::new(tool.name, tool.description, (tool.schema)())
                .annotate(ToolAnnotations::new().read_only(tool.only_reads))
        };
        Ok(ListToolsResult::with_all_items(TOOLS.iter().map(describe).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        call: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = TOOLS.iter().find(|tool| tool.name == request.name);
        let tool = tool.ok_or_else(|| ErrorData::invalid_params("there is no such tool", None))?;
        let (server, input) = (Arc::clone(&self.0), request.arguments.unwrap_or_default());
        let launcher = server.context.launcher.child(None);
        let context = server.context.with_launcher(launcher.clone());
        let canceller = tokio::spawn(async move {
            call.ct.cancelled().await;
            launcher.cancel();
        });
        let work = tokio::task::spawn_blocking(move || {
            let _guard = (!tool.only_reads)
                .then(|| server.write_lock.lock().unwrap_or_else(PoisonError::into_inner));
            context.check_interrupt()?;
            (tool.call)(&(server.locate)(&context)?, Value::Object(input))
        });
        let text = |value| vec![ContentBlock::text(answer::bounded(&value))];
        let result = work.await;
        canceller.abort();
        match result.map_err(|error| ErrorData::internal_error(error.to_string(), None))? {
            Ok(value) => Ok(CallToolResult::success(text(value)).into()),
            Err(error) => Ok(CallToolResult::error(text(answer::of_error(&error))).into()),
        }
    }
}
