//! The jobs of a link that can be spread over cores, and how long they would take there.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

pub const PROJECTED_CORES: [usize; 3] = [8, 32, 128];

const SUMMARIES: u32 = 0;

/// Seconds by stage, the longest first. A stage starts when the one before it has ended.
pub struct Jobs(BTreeMap<u32, Vec<f64>>);

#[derive(Deserialize)]
struct Job {
    stage: u32,
    ms: f64,
}

impl Jobs {
    pub fn in_report(report: &Value) -> Result<Jobs> {
        let mut jobs = Vec::<Job>::deserialize(&report["jobs"]).context("the report's jobs")?;
        ensure!(!jobs.is_empty(), "the report lists no jobs");
        jobs.sort_by(|a, b| b.ms.total_cmp(&a.ms));
        let mut stages = BTreeMap::<_, Vec<_>>::new();
        for Job { stage, ms } in jobs {
            stages.entry(stage).or_default().push(ms / 1e3);
        }
        Ok(Jobs(stages))
    }

    pub fn longest_summary(&self) -> f64 {
        self.0.get(&SUMMARIES).map_or(0.0, |jobs| jobs[0])
    }

    pub fn longest_shard(&self) -> f64 {
        let waves = self.0.range(SUMMARIES + 1..);
        waves.map(|(_, jobs)| jobs[0]).fold(0.0, f64::max)
    }

    /// When each job in turn goes to the core that is free first.
    pub fn seconds_on(&self, cores: usize) -> f64 {
        let stage_seconds = |jobs: &Vec<f64>| {
            let mut busy_until = vec![0.0; cores];
            for job in jobs {
                busy_until[0] += job;
                busy_until.sort_by(f64::total_cmp);
            }
            busy_until[cores - 1]
        };
        self.0.values().map(stage_seconds).sum()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn jobs(stages_and_seconds: &[(u32, u32)]) -> Jobs {
        let job = |(stage, seconds): &(u32, u32)| json!({"stage": stage, "ms": seconds * 1000});
        let jobs: Vec<_> = stages_and_seconds.iter().map(job).collect();
        Jobs::in_report(&json!({ "jobs": jobs })).unwrap()
    }

    #[test]
    fn the_longest_job_starts_first() {
        let jobs = jobs(&[(1, 1), (1, 1), (1, 2), (1, 4)]);
        assert_eq!([1, 2, 8].map(|n| jobs.seconds_on(n)), [8.0, 4.0, 4.0]);
    }

    #[test]
    fn stages_do_not_overlap() {
        let jobs = jobs(&[(2, 3), (0, 1), (1, 2), (0, 5)]);
        assert_eq!(jobs.seconds_on(8), 10.0);
        assert_eq!((jobs.longest_summary(), jobs.longest_shard()), (5.0, 3.0));
    }

    #[test]
    fn a_report_without_jobs_gives_no_projection() {
        assert!(Jobs::in_report(&json!({})).is_err());
        assert!(Jobs::in_report(&json!({"jobs": []})).is_err());
    }
}
