//! Tells an outage of the remote tier from a request that failed alone.

use std::time::{Duration, Instant};

/// How long requests may fail, with no answer to any other, before it is an outage.
const PATIENCE: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Health {
    answered_at: Option<Instant>,
    failing_since: Option<Instant>,
    paused_at: Option<Instant>,
}

/// What a failure tells that the failures before it did not.
#[derive(Debug, PartialEq)]
pub enum News {
    Fault,
    Outage,
}

impl Health {
    pub fn is_paused(&self, now: Instant) -> bool {
        self.paused_at.is_some_and(|start| now < start + PAUSE)
    }

    pub fn answered(&mut self, now: Instant) {
        self.answered_at = Some(now);
        self.failing_since = None;
    }

    pub fn failed(&mut self, sent_at: Instant, now: Instant) -> Option<News> {
        if self.is_paused(now) {
            return None;
        }
        let is_first = self.failing_since.is_none();
        let silent_since = sent_at.max(self.answered_at.unwrap_or(sent_at));
        if now < *self.failing_since.get_or_insert(silent_since) + PATIENCE {
            return is_first.then_some(News::Fault);
        }
        self.paused_at = Some(now);
        Some(News::Outage)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clock() -> impl Fn(u64) -> Instant {
        let start = Instant::now();
        move |milliseconds| start + Duration::from_millis(milliseconds)
    }

    #[test]
    fn failures_among_answers_pause_nothing() {
        let (mut health, at) = (Health::default(), clock());
        assert_eq!(health.failed(at(0), at(200)), Some(News::Fault));
        health.answered(at(10_000));
        // This one hung for ten seconds, while others were answered.
        assert_eq!(health.failed(at(300), at(10_300)), Some(News::Fault));
        assert!(!health.is_paused(at(10_301)));
    }

    #[test]
    fn one_timeout_with_no_answer_meanwhile_is_an_outage() {
        let (mut health, at) = (Health::default(), clock());
        health.answered(at(0));
        assert_eq!(health.failed(at(5_000), at(7_000)), Some(News::Outage));
        assert_eq!(health.failed(at(5_000), at(7_001)), None);
        assert!(health.is_paused(at(36_999)));
        assert!(!health.is_paused(at(37_000)));
    }

    #[test]
    fn quick_failures_add_up_to_an_outage_that_lasts_until_an_answer() {
        let (mut health, at) = (Health::default(), clock());
        assert_eq!(health.failed(at(0), at(400)), Some(News::Fault));
        assert_eq!(health.failed(at(400), at(800)), None);
        assert_eq!(health.failed(at(800), at(1_200)), Some(News::Outage));
        assert_eq!(health.failed(at(40_000), at(40_001)), Some(News::Outage));
        health.answered(at(80_000));
        assert_eq!(health.failed(at(90_000), at(90_001)), Some(News::Fault));
    }
}
