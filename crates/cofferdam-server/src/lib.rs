//! Serves the review page. It is a thin layer: each request opens the workspace and calls the engine.

mod error;
mod guard;
mod pages;
mod token;

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;

use axum::{Router, middleware};
use cofferdam_engine::{EngineError, Workspace};
use tokio::signal::unix::{SignalKind, signal};

pub use self::error::{Result, ServerError};
pub use self::token::Token;

const REVIEWER_VARIABLE: &str = "COFFERDAM_REVIEWER_TOKEN";

/// Listening already, so that its address can be announced before it serves.
pub struct Server {
    listener: TcpListener,
    app: Arc<App>,
}

/// What every request shares.
struct App {
    root: PathBuf,
    address: SocketAddr,
    reviewer: Token,
    browser: pages::BrowserKeys,
}

impl Server {
    pub fn bind(workspace: &Workspace, address: SocketAddr) -> Result<Self> {
        let reviewer = Token::load(REVIEWER_VARIABLE, workspace.private_file("reviewer.token"))?;
        let cannot_listen = |cause| ServerError::Listen { address, cause };
        let listener = TcpListener::bind(address).map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let app = App { root: workspace.root().to_owned(), address, reviewer, browser: pages::BrowserKeys::new()? };
        Ok(Self { listener, app: Arc::new(app) })
    }

    pub fn address(&self) -> SocketAddr {
        self.app.address
    }

    pub fn reviewer_token(&self) -> &Token {
        &self.app.reviewer
    }

    /// Until SIGINT or SIGTERM. Requests that are under way then get their answer.
    pub fn run(self) -> Result<()> {
        let Self { listener, app } = self;
        let guard = middleware::from_fn_with_state(app.clone(), guard::refuse_foreign);
        let router = Router::new().merge(pages::router(&app)).layer(guard).with_state(app);
        let serve = async {
            let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
            let stop = async move {
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            };
            listener.set_nonblocking(true)?;
            axum::serve(tokio::net::TcpListener::from_std(listener)?, router).with_graceful_shutdown(stop).await
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.and_then(|runtime| runtime.block_on(serve)).map_err(ServerError::Serve)
    }
}

impl App {
    /// The engine blocks on locks and on the disk, so it gets a thread. Opening afresh also reads the policy afresh.
    async fn with_workspace<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Workspace) -> Result<T, EngineError> + Send + 'static,
    ) -> Result<T> {
        let root = self.root.clone();
        let done = tokio::task::spawn_blocking(move || work(&Workspace::open(&root)?)).await;
        Ok(done.map_err(|cause| ServerError::Serve(cause.into()))??)
    }
}
