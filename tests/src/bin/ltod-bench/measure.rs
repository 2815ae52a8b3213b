//! The time and the memory of one link.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use ltod_tests::{Link, Outcome, Process};

const SAMPLING_INTERVAL: Duration = Duration::from_millis(50);

pub struct Measured {
    pub seconds: f64,
    /// Of all processes that this one has started: the linker, or the shim and the whole server.
    pub peak_megabytes: f64,
    pub outcome: Outcome,
}

impl Measured {
    /// Seconds, by ltod's own report. A phase that did not run took none.
    pub fn spent_on(&self, phases: &[&str]) -> f64 {
        let times = &self.outcome.report["phases_ms"];
        phases
            .iter()
            .filter_map(|phase| times[phase].as_f64())
            .sum::<f64>()
            / 1e3
    }
}

/// Measures a link that must succeed.
pub fn measure(link: Link) -> Measured {
    let mut measured = attempt(link);
    measured.outcome = measured.outcome.assert_success();
    measured
}

pub fn attempt(link: Link) -> Measured {
    let (finished, until_finished) = mpsc::channel::<()>();
    let sampler = std::thread::spawn(move || {
        // Sooner at first, or a quick link would have no sample.
        let (mut peak, mut pause) = (0, Duration::from_millis(2));
        while until_finished.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
            pause = SAMPLING_INTERVAL.min(2 * pause);
            peak = peak.max(Process::resident_together(
                Process(std::process::id()).children(),
            ));
        }
        peak
    });
    let started = Instant::now();
    let outcome = link.run();
    let seconds = started.elapsed().as_secs_f64();
    drop(finished);
    let peak = sampler.join().expect("sampling does not panic");
    Measured {
        seconds,
        peak_megabytes: peak as f64 / 1024.0,
        outcome,
    }
}
