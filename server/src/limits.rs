//! Checks what a client says that it will send, before it sends any of it.

use std::collections::{HashMap, HashSet};

use bytesize::ByteSize;
use ltod_proto::{Blob, File, Job, file::Contents};
use ltod_shared::Digest;
use tonic::Status;

use crate::settings::Limits;

/// The largest message either way. A request with the most inputs allowed by default fits.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

/// A blob that has passed the checks.
#[derive(Clone, Copy)]
pub struct Declared {
    pub digest: Digest,
    pub size: u64,
}

/// The inputs of one link so far, counted against the limits.
pub struct Inventory<'a> {
    limits: &'a Limits,
    sizes: HashMap<Digest, u64>,
    archives: HashSet<String>,
    inputs: usize,
    bytes: u64,
}

impl<'a> Inventory<'a> {
    pub fn new(limits: &'a Limits) -> Self {
        Self {
            limits,
            sizes: HashMap::new(),
            archives: HashSet::new(),
            inputs: 0,
            bytes: 0,
        }
    }

    /// Returns the blobs that had not been declared before.
    pub fn declare_job(&mut self, job: &Job) -> Result<Vec<Declared>, Status> {
        let mut new = Vec::new();
        for flag in job.flags.iter().filter(|flag| flag.file.is_some()) {
            let name = || format!("{} {}", flag.name, flag.values.join(" "));
            new.extend(self.declare(flag.file.as_ref(), name)?);
        }
        for input in &job.inputs {
            let file = input.file.as_ref();
            let file = file.ok_or_else(|| Status::invalid_argument("an input has no file"))?;
            new.extend(self.declare_file(file)?);
        }
        Ok(new)
    }

    /// Returns the blobs that had not been declared before.
    pub fn declare_file(&mut self, file: &File) -> Result<Vec<Declared>, Status> {
        let path = || file.path.clone();
        let is_archive = matches!(file.contents, Some(Contents::Archive(_)));
        // A link reads an archive once, however often it is named.
        let is_repeat = is_archive && !self.archives.insert(path());
        let is_counted = |sizes: &HashMap<Digest, u64>, blob: &Blob| {
            is_repeat
                && Digest::from_wire(&blob.digest)
                    .is_ok_and(|it| sizes.get(&it) == Some(&blob.size))
        };
        let declared = match &file.contents {
            None => vec![self.declare(None, path)?],
            Some(Contents::Blob(blob)) => vec![self.declare(Some(blob), path)?],
            Some(Contents::Archive(archive)) => (archive.members.iter())
                .map(|member| {
                    let name = || format!("{}({})", file.path, member.name);
                    if member
                        .blob
                        .as_ref()
                        .is_some_and(|blob| is_counted(&self.sizes, blob))
                    {
                        return Ok(None);
                    }
                    self.declare(member.blob.as_ref(), name)
                })
                .collect::<Result<_, _>>()?,
        };
        Ok(declared.into_iter().flatten().collect())
    }

    fn declare(
        &mut self,
        blob: Option<&Blob>,
        name: impl Fn() -> String,
    ) -> Result<Option<Declared>, Status> {
        let invalid = |cause: &str| Status::invalid_argument(format!("{}: {cause}", brief(name())));
        let blob = blob.ok_or_else(|| invalid("the request gives no contents"))?;
        let digest =
            Digest::from_wire(&blob.digest).map_err(|error| invalid(&error.to_string()))?;
        let size = blob.size;
        self.count(size, &name)?;
        match self.sizes.insert(digest, size) {
            None => Ok(Some(Declared { digest, size })),
            Some(earlier) if earlier == size => Ok(None),
            Some(_) => Err(invalid("the request gives two sizes for one digest")),
        }
    }

    fn count(&mut self, size: u64, name: impl Fn() -> String) -> Result<(), Status> {
        let Limits {
            max_inputs,
            max_blob_size,
            max_link_size,
            ..
        } = *self.limits;
        self.inputs += 1;
        self.bytes = self.bytes.saturating_add(size);
        let excess = if size > max_blob_size.0 {
            let (name, size) = (brief(name()), ByteSize(size));
            format!("{name} is {size}, past the server's --max-blob-size of {max_blob_size}")
        } else if self.inputs > max_inputs {
            format!("the link has more inputs than the server's --max-inputs of {max_inputs}")
        } else if self.bytes > max_link_size.0 {
            format!("the link's inputs are past the server's --max-link-size of {max_link_size}")
        } else {
            return Ok(());
        };
        Err(Status::resource_exhausted(excess))
    }
}

/// A status travels in a header, and one that is too long breaks the stream instead of arriving.
pub fn brief(mut text: String) -> String {
    const MAX_BYTES: usize = 2000;
    if text.len() > MAX_BYTES {
        text.truncate(text.floor_char_boundary(MAX_BYTES));
        text.push_str("...");
    }
    text
}
