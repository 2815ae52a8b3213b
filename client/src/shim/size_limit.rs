//! Refusing a huge file from its size, before seconds go into hashing it.

use std::sync::OnceLock;

use bytesize::ByteSize;
use tokio::runtime::Handle;

use crate::{failure::Cause, inputs::SizeCheck, remote::Admin, settings::Settings};

/// Anything smaller is hashed in about the time that it takes to ask a distant server.
const WORTH_ASKING: u64 = 128 << 20;

pub fn of_server(settings: Settings, runtime: Handle) -> Box<SizeCheck> {
    let known = OnceLock::new();
    Box::new(move |path, size| {
        // Whatever keeps the server from saying, the link itself will run into.
        let ask = || {
            runtime
                .block_on(Admin::open(&settings))
                .map_or(0, |(_, info)| info.max_blob_size)
        };
        match (size > WORTH_ASKING).then(|| *known.get_or_init(ask)) {
            Some(limit @ 1..) if size > limit => Err(Cause::Server.because(format!(
                "{path} is {}, past the server's --max-blob-size of {}",
                ByteSize(size),
                ByteSize(limit)
            ))),
            _ => Ok(()),
        }
    })
}
