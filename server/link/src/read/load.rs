//! Works out what a blob holds, once for each digest.

use std::sync::Arc;

use anyhow::{Result, bail};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use ltod_jobs::{Reply, Request};
use ltod_shared::{Digest, Key, is_bitcode, ld64};
use object::macho;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use tokio::task::block_in_place;

use super::{
    contents::{Contents, wrong_architecture, wrong_platform},
    mach_o, tbd,
};
use crate::{options::Target, workspace::Workspace};

/// Enough scans in flight to keep the executor's workers busy.
const SCANS_AT_ONCE: usize = 8;

/// What comes of a Mach-O file up to this size is quicker to work out again than to store.
const LARGEST_UNREMEMBERED: u64 = 8192;

/// With the bytes of each Mach-O file of that size.
pub type ContentsByDigest = FxHashMap<Digest, (Arc<Contents>, Option<Bytes>)>;

/// Reads the blobs, given with their sizes, that the store does not remember for this target.
pub async fn load(
    workspace: &Workspace,
    target: &Target,
    blobs: Vec<(Digest, u64)>,
) -> Result<ContentsByDigest> {
    let target_name = target.stub_name();
    let key = |digest: &Digest| {
        workspace
            .key("contents", digest)
            .field(&target_name)
            .finish()
    };
    let found = blobs.par_iter().map(|(digest, size)| {
        let small = (*size <= LARGEST_UNREMEMBERED).then(|| workspace.read(digest));
        match small.transpose()? {
            Some(bytes) if bytes.starts_with(&macho::MH_MAGIC_64.to_le_bytes()) => {
                Ok((parse(&bytes, target), Some(bytes)))
            }
            _ => Ok((read(workspace, target, digest, &key(digest))?, None)),
        }
    });
    let found = block_in_place(|| found.collect::<Result<Vec<_>>>())?;
    let (mut known, mut bitcode) = (ContentsByDigest::default(), FxHashMap::default());
    known.reserve(found.len());
    for ((digest, _), (contents, bytes)) in blobs.into_iter().zip(found) {
        match contents {
            Some(contents) => _ = known.insert(digest, (Arc::new(contents), bytes)),
            None => _ = bitcode.insert(digest, key(&digest)),
        }
    }
    let scans =
        stream::iter(bitcode).map(|(digest, key)| read_bitcode(workspace, target, digest, key));
    known.extend(
        scans
            .buffer_unordered(SCANS_AT_ONCE)
            .try_collect::<Vec<_>>()
            .await?,
    );
    Ok(known)
}

/// `None` for bitcode that is yet to be scanned.
fn read(
    workspace: &Workspace,
    target: &Target,
    digest: &Digest,
    key: &Key,
) -> Result<Option<Contents>> {
    if let Some(known) = workspace.local.recall(key)? {
        return Ok(Some(known));
    }
    let parsed = parse(&workspace.read(digest)?, target);
    if let Some(contents) = &parsed {
        workspace.local.remember(key, contents)?;
    }
    Ok(parsed)
}

async fn read_bitcode(
    workspace: &Workspace,
    target: &Target,
    digest: Digest,
    key: Key,
) -> Result<(Digest, (Arc<Contents>, Option<Bytes>))> {
    let contents = match scan(workspace, target, &digest).await? {
        Ok(contents) => workspace
            .local
            .remember(&key, &contents)
            .map(|()| contents)?,
        // The worker may have lacked memory, so this is no verdict on the bytes.
        Err(reason) => Contents::Unsupported(format!(
            "may be truncated or malformed bitcode: LLVM gave up: {reason}"
        )),
    };
    Ok((digest, (Arc::new(contents), None)))
}

/// `None` for bitcode, which only a worker reads.
pub fn parse(bytes: &[u8], target: &Target) -> Option<Contents> {
    if is_bitcode(bytes) {
        return None;
    }
    let magic = bytes.first_chunk().map(|magic| u32::from_le_bytes(*magic));
    let text = ld64::without_bom(bytes).trim_ascii_start();
    let parsed = match magic {
        Some(macho::MH_MAGIC_64) => mach_o::parse(bytes, target),
        Some(macho::MH_MAGIC) => Ok(wrong_architecture("a 32-bit architecture", target)),
        _ if tbd::is_stub(text) => tbd::parse(text, target),
        _ => Ok(Contents::Unknown),
    };
    let damaged = |error| Contents::Invalid(format!("is truncated or malformed: {error:#}"));
    Some(parsed.unwrap_or_else(damaged))
}

/// The inner error is a fatal one of LLVM's.
async fn scan(
    workspace: &Workspace,
    target: &Target,
    digest: &Digest,
) -> Result<Result<Contents, String>> {
    let request = Request::Scan(block_in_place(|| workspace.stage(digest))?);
    Ok(Ok(match workspace.inspect(request).await? {
        Reply::Failed(reason) => return Ok(Err(reason)),
        Reply::Scanned(module) => {
            check_triple(&module.triple, target).unwrap_or(Contents::Bitcode(module))
        }
        Reply::Unreadable {
            producer,
            reason,
            foreign: true,
        } => Contents::Unsupported(format!(
            "is bitcode from {producer}, which ltod {} (LLVM 22) cannot read: {reason}",
            env!("CARGO_PKG_VERSION")
        )),
        Reply::Unreadable { reason, .. } => {
            Contents::Invalid(format!("is truncated or malformed bitcode: {reason}"))
        }
        _ => bail!("a worker answered a scan with something else"),
    }))
}

/// What is wrong with bitcode for a triple such as `arm64-apple-ios15.0.0-simulator`.
fn check_triple(triple: &str, target: &Target) -> Option<Contents> {
    let mut parts = triple.split('-').chain(std::iter::repeat(""));
    let (arch, system, environment) = (parts.next()?, parts.nth(1)?, parts.next()?);
    if arch == "arm64e" || !target.shares_abi_with(arch) {
        return Some(wrong_architecture(arch, target));
    }
    let system = system.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let system = match (system, environment) {
        ("darwin", _) => return None,
        // Code for both macOS and Catalyst has a macOS triple.
        ("macosx" | "macos", _) if target.platform.name == "mac-catalyst" => return None,
        ("macosx", _) => "macos",
        ("visionos", _) => "xros",
        (_, "macabi") => "mac-catalyst",
        _ => system,
    };
    let platform = target.platform_for(system, environment == "simulator");
    let found = platform.map_or(triple, |platform| platform.name);
    (platform != Some(target.platform)).then(|| wrong_platform(found, target))
}
