//! Receives what the C++ side produces during one job.

use bytes::Bytes;
use ltod_jobs::{Diagnostic, Reply, frame};
use parking_lot::Mutex;

use crate::{convert, ffi, streams};

/// What goes into the reply that ends the job.
#[derive(Default)]
pub struct Collected {
    pub object: Option<Bytes>,
    pub listing: Bytes,
    pub diagnostics: Vec<Diagnostic>,
    pub remarks: String,
    pub phases_ms: Vec<(String, f64)>,
    pub fingerprints: Vec<(String, u64)>,
}

/// LLVM runs ThinLTO backends on a thread of its own, hence the lock.
#[derive(Default)]
pub struct Sink(Mutex<Collected>);

impl Sink {
    pub fn finish(self) -> Collected {
        self.0.into_inner()
    }

    pub fn summarized(&self, summary: &[u8], details: &[u8], slim: &[u8]) {
        streams::send(&Reply::Summarized {
            summary: Bytes::copy_from_slice(summary),
            details: Bytes::copy_from_slice(details),
            slim: (!slim.is_empty()).then(|| Bytes::copy_from_slice(slim)),
        });
    }

    pub fn thin(&self, shard: &[u8]) {
        streams::send(&frame::decode(shard).map_or_else(garbled, Reply::Thin));
    }

    pub fn merged(&self, module: &[u8]) {
        streams::send(&frame::decode(module).map_or_else(garbled, Reply::Merged));
    }

    pub fn temporary(&self, suffix: String, contents: &[u8]) {
        let contents = Bytes::copy_from_slice(contents);
        streams::send(&Reply::Temporary { suffix, contents });
    }

    pub fn object(&self, contents: &[u8]) {
        self.0.lock().object = Some(Bytes::copy_from_slice(contents));
    }

    pub fn listing(&self, functions: &[u8]) {
        self.0.lock().listing = Bytes::copy_from_slice(functions);
    }

    pub fn diagnostic(&self, severity: ffi::Severity, message: String) {
        let severity = convert::severity(severity);
        let diagnostic = Diagnostic { severity, message };
        self.0.lock().diagnostics.push(diagnostic);
    }

    pub fn remarks(&self, yaml: String) {
        self.0.lock().remarks = yaml;
    }

    pub fn phase(&self, name: &str, milliseconds: f64) {
        let phase = (name.to_owned(), milliseconds);
        self.0.lock().phases_ms.push(phase);
    }

    pub fn fingerprint(&self, symbol: String, hash: u64) {
        self.0.lock().fingerprints.push((symbol, hash));
    }
}

fn garbled(error: std::io::Error) -> Reply {
    Reply::Failed(format!("the bridge garbled a shard: {error}"))
}
