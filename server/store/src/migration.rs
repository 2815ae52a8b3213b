//! Brings what an earlier release stored up to date.

use crate::{
    Result, blobs,
    layout::{Layout, blob_named, children, discard, file_name},
};

/// Release 0.1 named a namespace's folder with its capitals.
pub fn rename_old_folders(layout: &Layout) -> Result<()> {
    let has_capital = |name: &str| name.contains(|c: char| c.is_ascii_uppercase());
    for old in children(&layout.blobs()).filter(|old| file_name(old).is_some_and(has_capital)) {
        for path in children(&old).flat_map(|prefix| children(&prefix)) {
            if let Some(id) = blob_named(&path) {
                blobs::install(&path, &layout.blob(&id))?;
            }
        }
        discard(&old);
    }
    Ok(())
}
