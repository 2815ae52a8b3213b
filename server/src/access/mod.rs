//! Who a caller is: a role and a namespace.

mod credentials;
pub mod tls;
mod tokens;

use std::{net::SocketAddr, sync::Arc};

use ltod_proto::NAMESPACE_HEADER;
use tonic::{Request, Status, service::Interceptor};

pub use credentials::Credentials;
use tokens::Tokens;

use crate::{metrics::Metrics, status::Cause};

const DEFAULT_NAMESPACE: &str = "default";
const MAX_NAME_LENGTH: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Link,
    Admin,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Link => "link",
            Self::Admin => "admin",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    pub role: Role,
    pub namespace: Arc<str>,
    /// The name of its token. Empty without one.
    pub user: Arc<str>,
    /// `None` on the Unix socket.
    address: Option<SocketAddr>,
}

impl Caller {
    fn new(role: Role, namespace: &str, user: &str) -> Self {
        Self {
            role,
            namespace: namespace.into(),
            user: user.into(),
            address: None,
        }
    }

    pub fn peer(&self) -> String {
        self.address
            .map_or("local".into(), |address| address.to_string())
    }

    /// Whom the [`Gate`] let in.
    pub fn of<T>(request: &Request<T>) -> Result<Self, Status> {
        let caller = request.extensions().get::<Self>().cloned();
        caller.ok_or_else(|| Status::unauthenticated("the caller is unknown"))
    }

    pub fn require_admin(&self, action: &str) -> Result<(), Status> {
        match self.role {
            Role::Admin => Ok(()),
            Role::Link => Err(Status::permission_denied(format!(
                "{action} needs the admin role"
            ))),
        }
    }
}

/// Names the caller of each request on one listener, or refuses it before its body is read.
#[derive(Clone)]
pub struct Gate {
    pub credentials: Arc<Credentials>,
    /// Without tokens, whoever can connect has this role in the default namespace.
    pub open_role: Role,
    pub metrics: Arc<Metrics>,
}

impl Gate {
    fn identify(&self, request: &Request<()>) -> Result<Caller, Status> {
        let mut caller = match self.credentials.tokens() {
            Some(tokens) => tokens.identify(request)?,
            None => Caller::new(self.open_role, DEFAULT_NAMESPACE, ""),
        };
        caller.address = request.remote_addr();
        if let Some(named) = request.metadata().get(NAMESPACE_HEADER) {
            let named = named.to_str().unwrap_or_default();
            check_namespace(named).map_err(|error| Status::invalid_argument(error.to_string()))?;
            if *named != *caller.namespace {
                caller.require_admin(&format!(
                    "using another namespace than {}",
                    caller.namespace
                ))?;
                caller.namespace = named.into();
            }
        }
        Ok(caller)
    }
}

impl Interceptor for Gate {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        let caller = self.identify(&request).inspect_err(|refusal| {
            let peer = request.remote_addr();
            tracing::warn!(?peer, reason = refusal.message(), "refused a caller");
            self.metrics.refused(Cause::Access);
        })?;
        request.metadata_mut().remove("authorization");
        request.extensions_mut().insert(caller);
        Ok(request)
    }
}

/// A namespace names a folder in the store and a label in the metrics.
fn check_namespace(text: &str) -> anyhow::Result<()> {
    anyhow::ensure!(
        is_name(text, b"-_"),
        "a namespace holds up to {MAX_NAME_LENGTH} letters, digits, `-` and `_`"
    );
    Ok(())
}

fn is_name(text: &str, marks: &[u8]) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || marks.contains(&byte);
    (1..=MAX_NAME_LENGTH).contains(&text.len()) && text.bytes().all(allowed)
}
