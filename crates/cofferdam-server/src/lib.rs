//! Serves the HTTP API, MCP, the review page and E2B's routes. It is a thin layer: each request opens the workspace and calls the engine.

mod api;
mod e2b;
mod error;
mod guard;
mod limits;
mod mcp;
mod metrics;
mod pages;
mod processes;
mod site;
mod token;

use std::future::IntoFuture;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::serve::ListenerExt;
use axum::{Router, middleware};
use cofferdam_engine::{EngineError, Workspace};
use cofferdam_tasks::fleet;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

pub use self::api::openapi;
pub use self::error::{Result, ServerError};
pub use self::limits::Limits;
pub use self::mcp::serve_stdio;
use self::metrics::Metrics;
use self::processes::Processes;
use self::site::Site;
pub use self::token::Token;

const AGENT_VARIABLE: &str = "COFFERDAM_AGENT_TOKEN";
const REVIEWER_VARIABLE: &str = "COFFERDAM_REVIEWER_TOKEN";
const DRAIN: Duration = Duration::from_secs(30);
/// The engine's limits on nesting are set for a main thread's stack.
const STACK: usize = 8 << 20;

/// Listening already, so that its address can be announced before it serves.
pub struct Server {
    listener: TcpListener,
    app: Arc<App>,
    e2b: Option<Arc<e2b::Estate>>,
}

/// What every request shares.
struct App {
    /// The workspace that the server started in.
    home: Arc<Site>,
    others: Vec<Arc<Site>>,
    address: SocketAddr,
    agent: Token,
    reviewer: Token,
    /// Only with a fleet.
    worker: Option<Token>,
    browser: pages::BrowserKeys,
    processes: Arc<Processes>,
    metrics: Metrics,
}

impl Server {
    pub fn bind(workspace: &Workspace, address: SocketAddr, limits: Limits) -> Result<Self> {
        let agent = Token::load(AGENT_VARIABLE, workspace.private_file("agent.token"))?;
        let reviewer = Token::load(REVIEWER_VARIABLE, workspace.private_file("reviewer.token"))?;
        if agent == reviewer {
            return Err(ServerError::SameTokens);
        }
        // A build that can't serve a fleet says so when it is given a task.
        let worker = || Token::load(fleet::WORKER_TOKEN, workspace.private_file("worker.token"));
        let worker = fleet::is_wanted().unwrap_or(false).then(worker).transpose()?;
        if worker.as_ref().is_some_and(|worker| [&agent, &reviewer].contains(&worker)) {
            return Err(ServerError::SharedWorkersToken);
        }
        let mut others: Vec<Arc<Site>> = Vec::new();
        for listed in &workspace.policy()?.served {
            let other = Workspace::open(listed)?;
            if other.root() != workspace.root() && others.iter().all(|known| known.root != other.root()) {
                others.push(Site::new(&other, limits));
            }
        }
        limits.make_room();
        let cannot_listen = |cause| ServerError::Listen { address, cause };
        let listener = TcpListener::bind(address).map_err(cannot_listen)?;
        let app = App {
            home: Site::new(workspace, limits),
            address: listener.local_addr().map_err(cannot_listen)?,
            browser: pages::BrowserKeys::new()?,
            processes: Processes::new(limits.commands),
            metrics: Metrics::default(),
            others,
            agent,
            reviewer,
            worker,
        };
        Ok(Self { listener, app: Arc::new(app), e2b: None })
    }

    /// Also answers E2B's routes, for the workspace that the server started in.
    pub fn with_e2b(self, workspace: &Workspace) -> Result<Self> {
        Ok(Self { e2b: Some(e2b::Estate::load(self.app.clone(), workspace)?), ..self })
    }

    pub fn address(&self) -> SocketAddr {
        self.app.address
    }

    pub fn agent_token(&self) -> &Token {
        &self.app.agent
    }

    pub fn reviewer_token(&self) -> &Token {
        &self.app.reviewer
    }

    /// If it has a fleet, starts to hand tasks to Temporal, and returns the workers' token.
    pub fn dispatch_tasks(&self, notice: fn(&str)) -> Result<Option<&Token>> {
        for site in self.app.sites().filter(|_| self.app.worker.is_some()) {
            fleet::dispatch(&Workspace::open(&site.root)?, notice)?;
        }
        Ok(self.app.worker.as_ref())
    }

    /// Until SIGINT or SIGTERM. Requests that are under way then get their answer, and no process is left.
    pub fn run(self) -> Result<()> {
        let Self { listener, app, e2b } = self;
        let guard = middleware::from_fn_with_state(app.clone(), guard::refuse_foreign);
        let router = Router::new().merge(pages::router(&app)).merge(api::router(&app));
        let router = router.merge(e2b.clone().map(e2b::router).unwrap_or_default()).layer(guard);
        let served = block_on(async {
            let (asked_to_stop, (drain, draining)) = (stop_signal()?, oneshot::channel::<()>());
            if let Some(estate) = e2b {
                tokio::spawn(estate.keep_time());
            }
            listener.set_nonblocking(true)?;
            let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| drop(stream.set_nodelay(true)));
            let serve = axum::serve(listener, router.with_state(app.clone()));
            let serve = serve.with_graceful_shutdown(async { drop(draining.await) }).into_future();
            let deadline = async {
                asked_to_stop.await;
                drop(drain);
                app.processes.terminate_background();
                tokio::time::sleep(DRAIN).await;
            };
            tokio::select! { served = serve => served, () = deadline => Ok(()) }
        });
        app.sites().map(|site| site.stop_sandboxes()).fold(served, Result::and)
    }
}

impl App {
    fn sites(&self) -> impl Iterator<Item = &Arc<Site>> {
        std::iter::once(&self.home).chain(&self.others)
    }

    async fn with_workspace<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Workspace) -> Result<T, EngineError> + Send + 'static,
    ) -> Result<T> {
        self.home.with_workspace(work).await
    }
}

fn block_on(serve: impl Future<Output = io::Result<()>>) -> Result<()> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().thread_stack_size(STACK).max_blocking_threads(64).build();
    let runtime = runtime.map_err(ServerError::Serve)?;
    let served = runtime.block_on(serve);
    // A thread that reads standard input never ends.
    runtime.shutdown_timeout(Duration::from_secs(2));
    served.map_err(ServerError::Serve)
}

fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    })
}

/// What these locks guard is whole after any single step, so a panic elsewhere spoils nothing.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
