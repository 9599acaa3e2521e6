//! The MCP server, over standard input and output or at `/mcp`.

mod asking;
mod calls;
mod tools;

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Query, Request, State};
use axum::response::Response;
use cofferdam_engine::{EngineError, Workspace};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::Deserialize;

use self::asking::Questions;
use self::tools::Call;
use crate::api::{Caller, Problem};
use crate::limits::LARGEST_BODY;
use crate::processes::Processes;
use crate::site::{Place, Site};
use crate::{App, Limits, Result, ServerError, block_on, stop_signal};

const SANDBOX: &str = "mcp";
const INSTRUCTIONS: &str = "These tools work on a staged copy of the user's repository, in a sandbox. Files and commands \
    share that stage, and nothing reaches the user until you call `apply`. Every call is judged by the project's rules \
    first. A refusal says why and what to do instead: follow it, and don't work around it. Only a person can approve.";

#[derive(Clone)]
struct Tools {
    place: Place,
    processes: Arc<Processes>,
    /// `None` over HTTP, where the client is the agent itself, and no person's harness.
    questions: Option<Arc<Questions>>,
}

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("cofferdam", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::all()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = match Call::read(&request.name, request.arguments.clone().unwrap_or_default()) {
            None => return Err(ErrorData::invalid_params("there is no such tool", None)),
            Some(Err(mistake)) => return Ok(calls::failure(&format!("bad arguments: {mistake}")).into()),
            Some(Ok(call)) => call,
        };
        tokio::select! {
            answer = self.answer(call, &request, &context) => {
                Ok(answer.unwrap_or_else(|error| calls::failure(&error.to_string()).into()))
            }
            () = context.ct.cancelled() => Ok(calls::failure("the call was cancelled").into()),
        }
    }
}

/// Until the client hangs up. Then the sandbox's processes are ended, and its stage is kept.
///
/// With no `sandbox`, it is the first of `mcp`, `mcp-2`… that no other server is using.
pub fn serve_stdio(workspace: &Workspace, sandbox: Option<&str>) -> Result<()> {
    let mut number = 1;
    let (sandbox, _claim) = loop {
        let numbered = if number == 1 { SANDBOX.to_owned() } else { format!("{SANDBOX}-{number}") };
        let name = sandbox.map_or(numbered, str::to_owned);
        match workspace.sandbox(&name)?.claim()? {
            Some(claim) => break (name, claim),
            None if sandbox.is_some() => return Err(ServerError::SandboxTaken(name)),
            None => number += 1,
        }
    };
    let site = Site::new(workspace, Limits::DEFAULT);
    let (place, processes) = (Place { site: site.clone(), sandbox }, Processes::new(Limits::DEFAULT.commands));
    let tools = Tools { place, processes, questions: Some(Arc::default()) };
    let served = block_on(async {
        let asked_to_stop = stop_signal()?;
        let serve = async {
            let service = tools.serve(rmcp::transport::stdio()).await.map_err(io::Error::other)?;
            service.waiting().await.map(drop).map_err(io::Error::other)
        };
        tokio::select! { served = serve => served, () = asked_to_stop => Ok(()) }
    });
    served.and(site.stop_sandboxes())
}

#[derive(Deserialize)]
pub(crate) struct Choice {
    sandbox: Option<String>,
}

/// No session is kept: the URL names the sandbox, which is made on first use.
pub(crate) async fn serve_http(
    State(app): State<Arc<App>>,
    caller: Caller,
    Query(choice): Query<Choice>,
    request: Request,
) -> Result<Response, Problem> {
    let place = Place::of_client(caller.site, choice.sandbox.as_deref().unwrap_or(SANDBOX))?;
    match place.create().await {
        Err(ServerError::Engine(EngineError::SandboxExists(_))) => {}
        created => created?,
    }
    let tools = Tools { place, processes: app.processes.clone(), questions: None };
    // The server's own guard has seen to Host and Origin.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_max_request_body_bytes(LARGEST_BODY);
    let service =
        StreamableHttpService::new(move || Ok(tools.clone()), Arc::new(NeverSessionManager::default()), config);
    Ok(service.handle(request).await.map(Body::new))
}
