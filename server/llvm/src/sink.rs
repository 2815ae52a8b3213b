//! Receives what the C++ side produces during one job.

use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use ltod_jobs::{Diagnostic, Reply};

use crate::{convert, ffi, streams};

/// What goes into the reply that ends the job.
#[derive(Default)]
pub struct Collected {
    pub object: Option<Bytes>,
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
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    fn collected(&self) -> MutexGuard<'_, Collected> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn unit(&self, unit: ffi::Unit, bitcode: &[u8]) {
        streams::send(&Reply::Unit(convert::unit(unit, bitcode)));
    }

    pub fn temporary(&self, suffix: String, contents: &[u8]) {
        let contents = Bytes::copy_from_slice(contents);
        streams::send(&Reply::Temporary { suffix, contents });
    }

    pub fn object(&self, contents: &[u8]) {
        self.collected().object = Some(Bytes::copy_from_slice(contents));
    }

    pub fn diagnostic(&self, severity: ffi::Severity, message: String) {
        let severity = convert::severity(severity);
        let diagnostic = Diagnostic { severity, message };
        self.collected().diagnostics.push(diagnostic);
    }

    pub fn remarks(&self, yaml: String) {
        self.collected().remarks = yaml;
    }

    pub fn phase(&self, name: &str, milliseconds: f64) {
        let phase = (name.to_owned(), milliseconds);
        self.collected().phases_ms.push(phase);
    }

    pub fn fingerprint(&self, symbol: String, hash: u64) {
        self.collected().fingerprints.push((symbol, hash));
    }
}
