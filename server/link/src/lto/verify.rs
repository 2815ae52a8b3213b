//! LLVM's verifier, run once for each digest and off the link's critical path.

use anyhow::Result;
use ltod_jobs::{Reply, Request};
use ltod_shared::{Digest, Key};

use crate::workspace::Workspace;

fn key(workspace: &Workspace, module: &Digest) -> Key {
    workspace.key("verified", module).finish()
}

/// The modules that are yet to be verified, or `None` if one is known not to be clean.
pub fn pending(
    workspace: &Workspace,
    modules: impl Iterator<Item = Digest>,
) -> Result<Option<Vec<Digest>>> {
    let mut pending = Vec::new();
    for module in modules {
        match workspace.local.recall(&key(workspace, &module))? {
            Some(true) => {}
            Some(false) => return Ok(None),
            None => pending.push(module),
        }
    }
    Ok(Some(pending))
}

pub async fn all_clean(workspace: &Workspace, modules: Vec<Digest>) -> Result<bool> {
    for module in modules {
        let request = Request::Verify(workspace.stage(&module)?);
        // A crash is no verdict to remember. The optimizer's own checks will say what is wrong.
        let Ok(Reply::Verified { clean }) = workspace.inspect(request).await else {
            return Ok(false);
        };
        workspace.local.remember(&key(workspace, &module), &clean)?;
        if !clean {
            return Ok(false);
        }
    }
    Ok(true)
}
