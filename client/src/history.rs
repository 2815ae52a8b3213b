//! The accounts of each output's last two links, which the shim keeps in `LTOD_DIR`.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use ltod_proto::{LinkRecord, Outcome, OutputKind, piece::Contents};
use ltod_shared::{Digest, wire};
use prost::Message;
use serde::{Deserialize, Serialize};

use crate::{
    inputs, private_folder,
    report::{Report, ResultCache},
};

/// The last link of one output.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub output: String,
    /// `None` where the user's linker finished the link.
    #[serde(rename = "record")]
    pub account: Option<Digest>,
    /// The last account before that which differed from it.
    pub previous: Option<Digest>,
    pub result_hit: bool,
    pub shards: u32,
    pub shards_compiled: u32,
    pub phases_ms: BTreeMap<String, f64>,
    /// Why the link did not go where it was meant to.
    #[serde(default)]
    pub detours: Vec<String>,
}

/// Which link a command is about.
#[derive(clap::Args, Clone)]
pub struct Choice {
    /// The linked file [default: that of the last link]
    pub output: Option<PathBuf>,
    /// One slice of a universal program [default: the one that was linked last]
    #[arg(long, requires = "output")]
    pub arch: Option<String>,
}

pub struct Chosen {
    pub entry: Entry,
    pub account: LinkRecord,
    pub previous: Option<LinkRecord>,
}

impl Choice {
    pub fn open(&self, dir: &Path) -> Result<Chosen> {
        let history = History::new(dir);
        let entry = match &self.output {
            Some(output) => (history.of_output(output, self.arch.as_deref())).with_context(|| {
                format!(
                    "no link of {} is known in {}",
                    output.display(),
                    dir.display()
                )
            }),
            None => history
                .latest()
                .with_context(|| format!("no link is known in {}", dir.display())),
        }?;
        let elsewhere = || {
            let reasons = entry.detours.iter().map(|reason| format!(": {reason}"));
            format!(
                "your own linker finished {}, so there is no record of it{}",
                entry.output,
                reasons.collect::<String>()
            )
        };
        Ok(Chosen {
            account: history.account(entry.account.with_context(elsewhere)?)?,
            previous: entry
                .previous
                .and_then(|digest| history.account(digest).ok()),
            entry,
        })
    }
}

/// What is known of an output when its link begins.
pub struct Earlier {
    /// The account that the link need not download.
    pub held: Option<Digest>,
    output: String,
    /// Of a universal program, whose slices each have a history.
    slice: Option<String>,
    accounts: [Option<Digest>; 2],
}

pub struct History {
    entries: PathBuf,
    accounts: PathBuf,
}

impl History {
    pub fn new(dir: &Path) -> Self {
        Self {
            entries: dir.join("explain/outputs"),
            accounts: dir.join("explain/records"),
        }
    }

    /// Without a `slice`, a universal program gives the one that was linked last.
    pub fn of_output(&self, output: &Path, slice: Option<&str>) -> Option<Entry> {
        self.entry(&normalized(output), slice)
    }

    fn latest(&self) -> Option<Entry> {
        let files = fs::read_dir(&self.entries).ok()?.flatten();
        let dated =
            files.filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file.path())));
        read_entry(&dated.max()?.1)
    }

    fn account(&self, digest: Digest) -> Result<LinkRecord> {
        let path = self.account_path(digest);
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        if Digest::of(&bytes) != digest {
            // Once it is gone, the next link downloads it again.
            fs::remove_file(&path)?;
            bail!("the link's account was damaged; link again");
        }
        Ok(LinkRecord::decode(&*bytes)?)
    }

    pub fn before_link(&self, output: &str, slice: Option<&str>) -> Earlier {
        let output = normalized(output.as_ref());
        let entry = self.entry(&output, slice);
        let accounts = entry.map_or([None; 2], |entry| [entry.account, entry.previous]);
        Earlier {
            held: accounts[0].filter(|digest| self.account_path(*digest).exists()),
            output,
            slice: slice.map(Into::into),
            accounts,
        }
    }

    pub fn keep(
        &self,
        earlier: Earlier,
        outcome: &Outcome,
        downloaded: &HashMap<Digest, inputs::Contents>,
        report: &Report,
    ) -> Result<()> {
        let account = account_of(outcome);
        if let Some((digest, contents)) =
            account.and_then(|digest| downloaded.get_key_value(&digest))
        {
            let mut bytes = Vec::new();
            contents.copy_to(&mut bytes)?;
            private_folder::save_in(&self.accounts, *digest, &bytes)?;
        }
        let mut others = earlier
            .accounts
            .into_iter()
            .flatten()
            .filter(|old| Some(*old) != account);
        let entry = Entry {
            output: earlier.output,
            account,
            previous: others.next(),
            result_hit: report.result_cache == ResultCache::Hit,
            shards: report.shards,
            shards_compiled: report.shards_compiled,
            phases_ms: report.phases_ms.clone(),
            detours: report
                .fallback
                .iter()
                .chain(
                    report
                        .server_reason
                        .iter()
                        .filter(|_| report.server.is_some()),
                )
                .cloned()
                .collect(),
        };
        let json = serde_json::to_vec(&entry)?;
        for slice in earlier.slice.as_deref().map(Some).into_iter().chain([None]) {
            private_folder::save_in(&self.entries, name_for(&entry.output, slice), &json)?;
        }
        Ok(others.try_for_each(|stale| fs::remove_file(self.account_path(stale)))?)
    }

    /// After the user's linker has had the whole link, the last account no longer describes the output.
    pub fn note_elsewhere(&self, output: &str, report: &Report) -> Result<()> {
        let earlier = self.before_link(output, None);
        match earlier.accounts {
            [None, None] => Ok(()),
            _ => self.keep(earlier, &Outcome::default(), &HashMap::new(), report),
        }
    }

    fn entry(&self, normalized_output: &str, slice: Option<&str>) -> Option<Entry> {
        read_entry(
            &self
                .entries
                .join(name_for(normalized_output, slice).to_string()),
        )
    }

    fn account_path(&self, digest: Digest) -> PathBuf {
        self.accounts.join(digest.to_string())
    }
}

fn read_entry(path: &Path) -> Option<Entry> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

fn account_of(outcome: &Outcome) -> Option<Digest> {
    let output = outcome
        .outputs
        .iter()
        .find(|output| output.kind() == OutputKind::Record)?;
    match output.pieces.first()?.contents.as_ref()? {
        Contents::Stored(blob) => wire::digest_of(blob).ok(),
        Contents::Literal(_) => None,
    }
}

fn name_for(output: &str, slice: Option<&str>) -> Digest {
    let name = slice.map_or(output.to_owned(), |arch| format!("{output}\0{arch}"));
    Digest::of(name.as_bytes())
}

/// One spelling for an output, from whichever folder it is named and whether or not it exists.
fn normalized(output: &Path) -> String {
    let output = Path::new(".").join(output);
    let folder = output
        .parent()
        .and_then(|folder| folder.canonicalize().ok());
    let resolved = folder
        .zip(output.file_name())
        .map(|(folder, name)| folder.join(name));
    resolved.unwrap_or(output).display().to_string()
}
