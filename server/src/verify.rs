//! `ltod verify`.

use std::path::Path;

use anyhow::ensure;
use ltod_store::{Options, Store};

pub fn run(data_dir: &Path) -> anyhow::Result<()> {
    ensure!(
        Store::exists(data_dir),
        "{} holds no store",
        data_dir.display()
    );
    // The server's limit is not known here, and a check should evict nothing.
    let store = Store::open(
        data_dir,
        Options {
            max_size: u64::MAX,
            remote: None,
        },
    )?;
    let found = store.verify()?;
    println!(
        "blobs: {} sound, {} damaged and removed",
        found.sound_blobs, found.damaged_blobs
    );
    println!(
        "records: {} sound, {} damaged and removed",
        found.sound_records, found.damaged_records
    );
    println!("stray files: {} removed", found.stray_files);
    match found.index_rebuilt {
        true => println!("index: damaged, set aside and rebuilt"),
        false => println!("index: sound"),
    }
    Ok(())
}
