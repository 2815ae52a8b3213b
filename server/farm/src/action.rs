//! A batch of jobs as a REAPI action, and the action's output as their replies.

use std::time::Duration;

use anyhow::Result;
use bazel_remote_apis::{
    build::bazel::remote::execution::v2::{
        Action, Command, Digest, Directory, DirectoryNode, FileNode, Platform, platform::Property,
    },
    google::protobuf,
};
use ltod_exec::FarmJob;
use ltod_jobs::{Reply, frame};

use crate::{Options, cas::Blob};

const JOBS_FILE: &str = "jobs";
pub(crate) const REPLIES_FILE: &str = "replies";

/// What all actions have in common.
pub(crate) struct Template {
    command: Blob,
    platform: Platform,
    timeout: Duration,
}

/// An action's digest, and every blob that it needs beside its folders.
pub(crate) struct Described<'a> {
    pub digest: Digest,
    command: &'a Blob,
    own: [Blob; 3],
}

impl Described<'_> {
    pub fn blobs(&self) -> Vec<&Blob> {
        [self.command].into_iter().chain(&self.own).collect()
    }
}

impl Template {
    pub fn new(worker: &[String], options: &Options) -> Self {
        let mut properties = options.remote_platform.clone();
        properties.sort();
        let property = |(name, value)| Property { name, value };
        let platform = Platform {
            properties: properties.into_iter().map(property).collect(),
        };
        // The shell outlives the worker, as engines have no one way to report a signal.
        let redirect = format!(r#""$@" <{JOBS_FILE} >{REPLIES_FILE}; exit $?"#);
        let shell = ["/bin/sh", "-c", &redirect, "sh"].map(String::from);

        #[expect(
            deprecated,
            reason = "engines before REAPI 2.2 read only the old fields"
        )]
        let command = Command {
            arguments: [&shell, worker].concat(),
            output_paths: vec![REPLIES_FILE.into()],
            output_files: vec![REPLIES_FILE.into()],
            platform: Some(platform.clone()),
            ..Default::default()
        };
        Self {
            command: Blob::of(&command),
            platform,
            timeout: options.remote_timeout.into(),
        }
    }

    pub fn describe(&self, jobs: &[FarmJob], folders: Vec<DirectoryNode>) -> Result<Described<'_>> {
        let mut frames = Vec::new();
        for job in jobs {
            frame::write(&mut frames, &job.request)?;
        }
        let jobs = Blob::new(frames);
        let root = Blob::of(&Directory {
            files: vec![FileNode {
                name: JOBS_FILE.into(),
                digest: Some(jobs.digest.clone()),
                ..Default::default()
            }],
            directories: folders,
            ..Default::default()
        });
        let action = Blob::of(&Action {
            command_digest: Some(self.command.digest.clone()),
            input_root_digest: Some(root.digest.clone()),
            timeout: Some(protobuf::Duration {
                seconds: self.timeout.as_secs().max(1).try_into()?,
                nanos: 0,
            }),
            // We cache each shard ourselves, and the farm's cache may have other writers.
            do_not_cache: true,
            // Each attempt is an action of its own, so that none is joined to one that is stuck.
            salt: uuid::Uuid::new_v4().into_bytes().into(),
            platform: Some(self.platform.clone()),
        });
        Ok(Described {
            digest: action.digest.clone(),
            command: &self.command,
            own: [action, root, jobs],
        })
    }
}

/// The replies before the first that went wrong. A local worker repeats the rest, and reports it.
pub(crate) fn sound_replies(mut replies: &[u8]) -> Vec<Reply> {
    std::iter::from_fn(|| frame::read(&mut replies).ok().flatten())
        .take_while(Reply::is_sound)
        .collect()
}
