//! Which of many search folders may hold a name, so that a thousand are not each asked a thousand times.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
};

/// Up to here, asking each folder is quicker than listing it.
const FEW_FOLDERS: usize = 16;

#[derive(Default)]
pub struct FolderIndex(Option<Listing>);

#[derive(Default)]
struct Listing {
    /// In lower case, since a Mac's disk ignores case.
    by_name: HashMap<Vec<u8>, Vec<usize>>,
    unlisted: Vec<usize>,
}

impl FolderIndex {
    /// Positions in `folders`, which must be the same at every call.
    pub fn may_hold(&mut self, folders: &[String], names: &[String]) -> BTreeSet<usize> {
        // Only the file system knows which spellings of other letters it takes for the same.
        let is_plain = |name: &String| name.is_ascii() && !name.contains('/');
        if folders.len() <= FEW_FOLDERS || !names.iter().all(is_plain) {
            return (0..folders.len()).collect();
        }
        let listing = self.0.get_or_insert_with(|| list(folders));
        let holders = names
            .iter()
            .filter_map(|name| listing.by_name.get(&name.as_bytes().to_ascii_lowercase()));
        holders
            .flatten()
            .chain(&listing.unlisted)
            .copied()
            .collect()
    }
}

fn list(folders: &[String]) -> Listing {
    let mut listing = Listing::default();
    for (at, folder) in folders.iter().enumerate() {
        let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        listing.unlisted.extend(entries.is_err().then_some(at));
        for entry in entries.unwrap_or_default() {
            let name = entry.file_name().as_encoded_bytes().to_ascii_lowercase();
            listing.by_name.entry(name).or_default().push(at);
        }
    }
    listing
}
