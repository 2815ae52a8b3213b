//! The cache of whole links.
//!
//! A link depends on its job and on the libraries that it looked up on the way. So the job's key
//! leads to the lookups that the job last made, and those with today's answers lead to the result.

use bytes::Bytes;
use ltod_proto::{Answer, Answers, File, Job, Lookup, Lookups, Outcome, Summary};
use ltod_shared::Key;
use ltod_store::{Lease, Result};
use prost::Message;

/// The lookups of one link, and what the client answered.
#[derive(Default)]
pub struct Findings {
    lookups: Lookups,
    answers: Answers,
}

impl Findings {
    pub fn extend(&mut self, lookups: Vec<Lookup>, answers: Vec<Answer>) {
        self.lookups.lookups.extend(lookups);
        self.answers.answers.extend(answers);
    }

    pub fn file_for(&self, lookup: &Lookup) -> Option<File> {
        let position = self.lookups.lookups.iter().position(|it| it == lookup)?;
        self.answers.answers[position].file.clone()
    }
}

/// The cached results of one job.
pub struct Results {
    lease: Lease,
    job: Key,
}

impl Results {
    pub fn new(lease: Lease, toolchain: Key, job: &Job) -> Self {
        let job = Key::builder("job")
            .field(toolchain.0.0)
            .field(job.encode_to_vec())
            .finish();
        Self { lease, job }
    }

    pub fn job_key(&self) -> Key {
        self.job
    }

    /// `None` if the job has no result at all.
    pub fn last_lookups(&self) -> Result<Option<Vec<Lookup>>> {
        Ok(self.recall::<Lookups>(&self.job)?.map(|last| last.lookups))
    }

    /// The stored outcome, with a summary that says that no work was done.
    pub fn find(&self, findings: &Findings) -> Result<Option<Outcome>> {
        let stored = self.recall::<Outcome>(&self.result_key(findings))?;
        Ok(stored.map(|mut outcome| {
            let original = outcome.summary.unwrap_or_default();
            outcome.summary = Some(Summary {
                result_cache_hit: true,
                shards: original.shards,
                mode: original.mode,
                mode_reason: original.mode_reason,
                objects: original.objects,
                archives: original.archives,
                dylibs: original.dylibs,
                work_ms: original.work_ms,
                saved_ms: original.work_ms,
                ..Summary::default()
            });
            outcome
        }))
    }

    pub fn store(&self, findings: &Findings, outcome: &Outcome) -> Result<()> {
        self.remember(&self.result_key(findings), outcome)?;
        self.remember(&self.job, &findings.lookups)
    }

    fn result_key(&self, findings: &Findings) -> Key {
        Key::builder("result")
            .field(self.job.0.0)
            .field(findings.lookups.encode_to_vec())
            .field(findings.answers.encode_to_vec())
            .finish()
    }

    fn recall<M: Message + Default>(&self, key: &Key) -> Result<Option<M>> {
        let encoded: Option<Bytes> = self.lease.recall(key)?;
        Ok(encoded.and_then(|encoded| M::decode(encoded).ok()))
    }

    fn remember(&self, key: &Key, message: &impl Message) -> Result<()> {
        let encoded = Bytes::from(message.encode_to_vec());
        self.lease.remember(key, &encoded)
    }
}
