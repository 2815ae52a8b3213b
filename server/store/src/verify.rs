//! A full check and repair.

use crate::{Result, Store, blobs, index::Table, janitor::Chore, layout::discard, rows::Record};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Findings {
    pub sound_blobs: u64,
    pub sound_records: u64,
    pub damaged_blobs: u64,
    pub damaged_records: u64,
    /// Files among the blobs that are not named and placed as one.
    pub stray_files: u64,
    pub index_rebuilt: bool,
}

impl Store {
    /// Reads everything, removes what is damaged, and recounts the rest.
    pub fn verify(&self) -> Result<Findings> {
        let mut findings = Findings::default();
        self.verify_blobs(&mut findings)?;
        // A scan that meets damage sets the index aside, and the second finds the new one.
        self.verify_records(&mut findings)
            .or_else(|_| self.verify_records(&mut findings))?;
        self.assign(Chore::Recount);
        findings.index_rebuilt = self.shared().index.was_set_aside();
        Ok(findings)
    }

    fn verify_blobs(&self, findings: &mut Findings) -> Result<()> {
        for (path, id) in self.shared().layout.blob_files() {
            match id.filter(|_| path.is_file()) {
                None => findings.stray_files += 1,
                Some(id) => match blobs::measure(&path)? {
                    Some((actual, _)) if actual != id.digest => findings.damaged_blobs += 1,
                    measured => {
                        findings.sound_blobs += u64::from(measured.is_some());
                        continue;
                    }
                },
            }
            discard(&path);
        }
        Ok(())
    }

    fn verify_records(&self, findings: &mut Findings) -> Result<()> {
        let index = &self.shared().index;
        findings.sound_records = 0;
        index.scan(Table::Records, |key, record: Option<Record>| {
            if record.is_some() {
                findings.sound_records += 1;
                return Ok(());
            }
            findings.damaged_records += 1;
            index.remove(Table::Records, key)
        })
    }
}
