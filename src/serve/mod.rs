//! `topo serve`: the page, live, on a loopback address.
//!
//! The page asks what has changed, and the work of finding out is done then. With no page open the
//! server does nothing, and it needs no watch on any folder.

mod guard;
mod view;

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, PoisonError};

use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Router, middleware};

use crate::model::text;
use crate::query;
use crate::workspace::{Error, Result, Workspace};
use view::PageCache;

const DEFAULT_PORT: u16 = 7411;
const LOG_TAIL_BYTES: u64 = 32 << 10;
const LOG_BYTES: u64 = 16 << 20;
/// Tells the viewer that there is a server to ask.
const SERVER_TAG: &str = "<meta name=\"generator\" content=\"topo serve\">\n";

pub struct PageServer {
    listener: TcpListener,
    address: SocketAddr,
    state: ServerState,
}

struct ServerState {
    workspace: Workspace,
    view: Mutex<PageCache>,
}

type Shared = State<Arc<ServerState>>;
type Parameters = Query<HashMap<String, String>>;

impl PageServer {
    pub fn bind(workspace: Workspace, port: Option<u16>) -> Result<Self> {
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let listener = port.map_or_else(|| bind(DEFAULT_PORT).or_else(|_| bind(0)), bind);
        let listener = listener.map_err(cannot_serve)?;
        let state = ServerState { view: Mutex::new(PageCache::new(&workspace)), workspace };
        Ok(Self { address: listener.local_addr().map_err(cannot_serve)?, listener, state })
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    /// Serves until the process is ended.
    pub fn run(self) -> Result<()> {
        let routes = Router::new()
            .route("/", get(page))
            .route("/state", get(state))
            .route("/spec/{id}", get(spec))
            .route("/log/{id}", get(log))
            .route("/favicon.ico", get(StatusCode::NO_CONTENT))
            .layer(middleware::from_fn(guard::guard))
            .with_state(Arc::new(self.state));
        let serve = async {
            self.listener.set_nonblocking(true)?;
            axum::serve(tokio::net::TcpListener::from_std(self.listener)?, routes).await
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.and_then(|runtime| runtime.block_on(serve)).map_err(cannot_serve)
    }
}

fn cannot_serve(error: io::Error) -> Error {
    Error::refused(format!("cannot serve the page: {error}"), "choose another --port, or 0 for any")
}

/// Answers from the view, on a thread that may wait for the disk.
async fn answer(
    State(state): Shared,
    respond: impl FnOnce(&Workspace, &mut PageCache) -> Response + Send + 'static,
) -> Response {
    let work = move || {
        respond(&state.workspace, &mut state.view.lock().unwrap_or_else(PoisonError::into_inner))
    };
    let response = tokio::task::spawn_blocking(work).await;
    response.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

async fn page(state: Shared) -> Response {
    answer(state, |workspace, view| {
        view.refresh(workspace);
        Html(view.state.page.clone() + SERVER_TAG).into_response()
    })
    .await
}

/// No content, if the version named in `since` is still the latest.
async fn state(state: Shared, Query(parameters): Parameters) -> Response {
    answer(state, move |workspace, view| {
        view.refresh(workspace);
        if parameters.get("since") == Some(&view.version) {
            return StatusCode::NO_CONTENT.into_response();
        }
        ([(header::CONTENT_TYPE, "application/json")], view.report.clone()).into_response()
    })
    .await
}

async fn spec(state: Shared, Path(id): Path<String>) -> Response {
    const NONE: &str =
        "This node has no spec that is a Markdown or text file inside the project.\n";
    answer(state, move |workspace, view| {
        view.refresh(workspace);
        let spec = query::read_spec(workspace, &view.state.snapshot, &id);
        spec.ok_or((StatusCode::NOT_FOUND, NONE)).into_response()
    })
    .await
}

/// With `tail`, only the end. No content, if the node's gate has no log.
async fn log(state: Shared, Path(id): Path<String>, Query(parameters): Parameters) -> Response {
    let Ok(id) = id.parse() else { return StatusCode::NOT_FOUND.into_response() };
    let most = if parameters.contains_key("tail") { LOG_TAIL_BYTES } else { LOG_BYTES };
    answer(state, move |workspace, _| {
        let log = query::read_log(workspace, &id, most).map(|log| text::printable(&log));
        log.ok_or(StatusCode::NO_CONTENT).into_response()
    })
    .await
}
