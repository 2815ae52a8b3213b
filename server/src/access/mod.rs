//! Who a caller is: a role and a namespace.

mod credentials;
mod tokens;

use std::sync::Arc;

use tonic::{Request, Status, service::Interceptor};

pub use credentials::Credentials;
use tokens::Tokens;

const DEFAULT_NAMESPACE: &str = "default";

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
}

impl Caller {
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
pub enum Gate {
    Tokens(Arc<Tokens>),
    /// Whoever can connect has this role in the default namespace.
    Open(Role),
}

impl Interceptor for Gate {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        let caller = match self {
            Self::Tokens(tokens) => tokens.identify(&request).inspect_err(|refusal| {
                let peer = request.remote_addr();
                tracing::warn!(?peer, reason = refusal.message(), "refused a caller");
            })?,
            Self::Open(role) => Caller {
                role: *role,
                namespace: DEFAULT_NAMESPACE.into(),
            },
        };
        request.metadata_mut().remove("authorization");
        request.extensions_mut().insert(caller);
        Ok(request)
    }
}
