//! How anything in ltod tries a service again, and leaves a broken one alone.

use std::{iter, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use failsafe::{Config, StateMachine, backoff, failure_policy};

/// For how long an open [`Breaker`] lets nothing through.
pub const REST: Duration = Duration::from_secs(30);

/// The pause before each further attempt, without end: 0.1 s, 0.3 s, 1 s, 3 s, and then 10 s.
pub fn pauses() -> impl Iterator<Item = Duration> {
    let growing = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(100))
        .with_factor(3.2);
    growing
        .with_max_delay(Duration::from_secs(10))
        .without_max_times()
        .build()
}

/// Opens after some failures in a row. After its rest, one more failure opens it again.
pub struct Breaker(StateMachine<failure_policy::ConsecutiveFailures<iter::Repeat<Duration>>, ()>);

impl Breaker {
    pub fn after(failures: u32) -> Self {
        let policy = failure_policy::consecutive_failures(failures, backoff::constant(REST));
        Self(Config::new().failure_policy(policy).build())
    }

    pub fn is_open(&self) -> bool {
        !self.0.is_call_permitted()
    }

    pub fn succeeded(&self) {
        self.0.on_success();
    }

    /// Returns whether this has opened it.
    pub fn failed(&self) -> bool {
        let was_open = self.is_open();
        self.0.on_error();
        !was_open && self.is_open()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_to_ten_seconds() {
        let tenths = pauses()
            .take(7)
            .map(|pause| (pause.as_secs_f64() * 10.0).round());
        assert_eq!(
            Vec::from_iter(tenths),
            [1.0, 3.0, 10.0, 33.0, 100.0, 100.0, 100.0]
        );
    }

    #[test]
    fn only_failures_with_no_success_between_open_a_breaker() {
        let breaker = Breaker::after(2);
        assert!(!breaker.failed());
        breaker.succeeded();
        assert!(!breaker.failed() && !breaker.is_open());
        assert!(breaker.failed() && breaker.is_open());
        assert!(!breaker.failed());
    }
}
