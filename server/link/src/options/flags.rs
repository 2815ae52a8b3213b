//! A job's flags, checked against the option table, since a client is not trusted to have done so.

use anyhow::Result;
use bytes::Bytes;
use ltod_proto::{Blob, Job};
use ltod_shared::{
    Digest,
    ld64::{self, Fate, OptionSpec, flag::Name},
    wire,
};

use super::patterns;
use crate::error::{failed, unsupported};

pub type ReadBlob<'a> = dyn Fn(&Blob) -> Result<Bytes> + Sync + 'a;

pub struct Flag {
    pub spec: &'static OptionSpec,
    /// As many as the option takes.
    pub values: Vec<String>,
    /// The list that the option reads, or nothing.
    pub contents: Bytes,
    /// Any other file that it reads. Only the emitter looks into that, and it may be huge.
    pub data: Option<Digest>,
}

pub struct Flags(Vec<Flag>);

impl Flags {
    pub fn check(job: &Job, read: &ReadBlob) -> Result<Self> {
        let checked = job.flags.iter().map(|flag| check(flag, job, read));
        checked.collect::<Result<_>>().map(Self)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Flag> {
        self.0.iter()
    }

    pub fn named(&self, name: Name) -> impl Iterator<Item = &Flag> {
        self.iter()
            .filter(move |flag| flag.spec.name == name.as_ref())
    }

    pub fn has(&self, name: Name) -> bool {
        self.iter().any(|flag| flag.spec.name == name.as_ref())
    }

    /// The first value of each use of an option.
    pub fn values(&self, name: Name) -> impl Iterator<Item = &str> {
        self.named(name).map(|flag| flag.values[0].as_str())
    }

    pub fn last(&self, name: Name) -> Option<&str> {
        let flag = self.iter().rfind(|flag| flag.spec.name == name.as_ref())?;
        Some(&flag.values[0])
    }

    /// Which of several options that undo each other came last.
    pub fn last_of(&self, names: &[Name]) -> Option<Name> {
        let mut given = self.iter().rev();
        given.find_map(|flag| {
            names
                .iter()
                .copied()
                .find(|name| flag.spec.name == name.as_ref())
        })
    }

    /// The symbols given one by one with `single`, and in files with `list`.
    pub fn symbols(&self, single: Name, list: Name) -> Vec<String> {
        let files = self.named(list);
        let listed = files.flat_map(|flag| patterns::entries(&flag.contents));
        self.values(single).map(Into::into).chain(listed).collect()
    }
}

fn check(flag: &ltod_proto::Flag, job: &Job, read: &ReadBlob) -> Result<Flag> {
    let name = &flag.name;
    let accepted = |spec: &&OptionSpec| match spec.fate {
        Fate::Server | Fate::Emitter => spec.input.is_none(),
        Fate::LocalFinish => job.finish_locally,
        Fate::Shim | Fate::WholeLink | Fate::Ignored => false,
    };
    let spec = ld64::lookup(name)
        .filter(accepted)
        .ok_or_else(|| unsupported(format!("this server does not support {name}")))?;
    let malformed = flag.values.len() != spec.arity
        || flag.values.iter().any(|value| value.contains('\0'))
        || (spec.reads.is_some() && flag.file.is_none());
    if malformed {
        return Err(failed(format!("malformed option, not {}", spec.usage)));
    }
    let file = flag.file.as_ref();
    let contents = file.filter(|_| spec.reads_text()).map(read).transpose()?;
    let data = file.filter(|_| !spec.reads_text()).map(wire::digest_of);
    Ok(Flag {
        spec,
        values: flag.values.clone(),
        contents: contents.unwrap_or_default(),
        data: data.transpose()?,
    })
}
