//! The raw samples, in docs/benchmark/results.json.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::Result;
use ltod_tests::corpus::Program;
use ltod_tests::toolchain;
use serde::{Deserialize, Serialize};

#[derive(Default, Deserialize, Serialize)]
pub struct Results {
    /// Where the last timed section ran.
    pub machine: Option<String>,
    /// By `PROGRAM/NAME`. A check's samples are 1 where it held and 0 where it did not.
    samples: BTreeMap<String, Vec<f64>>,
}

pub fn folder() -> PathBuf {
    toolchain::repository().join("docs/benchmark")
}

impl Results {
    pub fn stored() -> Result<Results> {
        let path = folder().join("results.json");
        if !path.exists() {
            return Ok(Results::default());
        }
        Ok(serde_json::from_slice(&fs::read(path)?)?)
    }

    /// Adds a sample and saves at once, so that an interrupted run loses nothing. This run's
    /// samples replace the stored ones of the same name, and the others stay.
    pub fn record(&mut self, program: Program, name: &str, sample: impl Into<f64>) -> Result<()> {
        let key = format!("{}/{name}", program.name());
        let sample = (sample.into() * 1e4).round() / 1e4;
        eprintln!("{key} = {sample}");
        let samples = self.samples.entry(key.clone()).or_default();
        samples.push(sample);

        fs::create_dir_all(folder())?;
        let lock = File::open(folder())?;
        lock.lock()?;
        let mut stored = Results::stored()?;
        stored.machine = self.machine.clone().or(stored.machine);
        stored.samples.insert(key, samples.clone());
        let json = serde_json::to_string_pretty(&stored)?;
        Ok(fs::write(folder().join("results.json"), json + "\n")?)
    }

    pub fn samples(&self, program: Program, name: &str) -> &[f64] {
        let samples = self.samples.get(&format!("{}/{name}", program.name()));
        samples.map_or(&[], Vec::as_slice)
    }

    pub fn median(&self, program: Program, name: &str) -> Option<f64> {
        median(self.samples(program, name))
    }

    /// The faster of ld64.lld and Apple's ld64. Both redo a full-LTO link whatever has changed.
    pub fn best_peer_seconds(&self, program: Program) -> Option<f64> {
        self.best_peer(program, "", "seconds")
    }

    pub fn best_peer(&self, program: Program, prefix: &str, figure: &str) -> Option<f64> {
        let lld = self.median(program, &format!("{prefix}lld/{figure}"))?;
        let ld64 = self.median(program, &format!("{prefix}ld64/{figure}"));
        Some(ld64.map_or(lld, |ld64| ld64.min(lld)))
    }
}

pub fn median(samples: &[f64]) -> Option<f64> {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    let upper = *sorted.get(sorted.len() / 2)?;
    Some(upper.midpoint(sorted[(sorted.len() - 1) / 2]))
}
