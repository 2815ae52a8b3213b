use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use ltod_shared::{Digest, Key};
use ltod_store::{Error, Findings, Label, Options, Store, Usage};
use tempfile::TempDir;

const TEAM: &str = "team";

fn open(dir: &Path) -> Store {
    open_with_limit(dir, u64::MAX)
}

fn open_with_limit(dir: &Path, max_size: u64) -> Store {
    let remote = None;
    Store::open(dir, Options { max_size, remote }).unwrap()
}

fn key(name: &str) -> Key {
    Key::builder(name).finish()
}

/// So large that the index does not matter.
const UNIT: u64 = 8 << 20;

/// A byte less, which the disk rounds up.
fn unit(fill: u8) -> Vec<u8> {
    vec![fill; UNIT as usize - 1]
}

fn blob_path(dir: &Path, digest: &Digest) -> PathBuf {
    let hex = digest.to_string();
    dir.join(format!("v1/blobs/{TEAM}/{}/{hex}", &hex[..2]))
}

fn flip_bit(path: &Path, bit: usize) {
    let mut contents = fs::read(path).unwrap();
    contents[bit / 8] ^= 1 << (bit % 8);
    fs::set_permissions(path, fs::Permissions::from_mode(0o644)).unwrap();
    fs::write(path, contents).unwrap();
}

#[test]
fn a_namespace_sees_nothing_of_another() {
    let dir = TempDir::new().unwrap();
    let store = open(dir.path());
    let (ours, theirs) = (store.lease(TEAM), store.lease("other"));
    let digest = ours.put(b"secret").unwrap();
    ours.remember(&key("result"), &7).unwrap();
    ours.begin_upload(&Digest::of(b"ab")).append(b"a").unwrap();

    assert_eq!(ours.read(&digest).unwrap().unwrap(), &b"secret"[..]);
    assert_eq!(ours.recall(&key("result")).unwrap(), Some(7));
    assert!(!theirs.contains(&digest).unwrap());
    assert_eq!(theirs.recall::<i32>(&key("result")).unwrap(), None);
    assert_eq!(theirs.begin_upload(&Digest::of(b"ab")).received(), 0);
    assert_eq!(store.usage("other"), Usage::default());
}

#[test]
fn a_damaged_blob_is_dropped_and_can_be_stored_again() {
    let dir = TempDir::new().unwrap();
    let store = open(dir.path());
    let digest = store.lease(TEAM).put(b"contents").unwrap();
    flip_bit(&blob_path(dir.path(), &digest), 3);

    let lease = store.lease(TEAM);
    let staged = lease.scratch().join("input");
    assert!(!lease.stage(&digest, &staged).unwrap());
    assert!(!staged.exists() && !lease.contains(&digest).unwrap());
    assert_eq!(store.usage(TEAM).entries, 0);

    lease.put(b"contents").unwrap();
    assert!(lease.stage(&digest, &staged).unwrap());
    assert_eq!(fs::read(&staged).unwrap(), b"contents");
    drop(lease);
    assert_eq!(store.usage(TEAM).entries, 1);
    assert!(!staged.exists());
}

#[test]
fn eviction_takes_the_least_recently_used_but_spares_what_is_leased() {
    let dir = TempDir::new().unwrap();
    let store = open_with_limit(dir.path(), 19 * UNIT / 4);
    let running = store.lease(TEAM);
    let mut digests = vec![running.put(&unit(0)).unwrap()];
    digests.extend((1..4).map(|fill| store.lease(TEAM).put(&unit(fill)).unwrap()));
    store.lease(TEAM).touch(&digests[1]);
    digests.push(store.lease(TEAM).put(&unit(4)).unwrap());

    assert_eq!(store.usage(TEAM).bytes, 4 * UNIT);
    let kept = digests.iter().map(|d| blob_path(dir.path(), d).exists());
    assert_eq!(kept.collect::<Vec<_>>(), [true, true, false, true, true]);
}

#[test]
fn a_label_keeps_its_latest_run_as_long_as_that_fits() {
    let dir = TempDir::new().unwrap();
    let store = open_with_limit(dir.path(), 15 * UNIT / 4);
    let keep = |run, fill| {
        let lease = store.lease(TEAM);
        let digest = lease.put(&unit(fill)).unwrap();
        let name = "main".into();
        lease.keep_as(Label { name, run });
        digest
    };
    let digests = [keep(1, 0), keep(2, 1), keep(2, 2)];
    let flood = store.lease(TEAM);
    (10..15).for_each(|fill| drop(flood.put(&unit(fill))));
    assert_eq!(store.usage(TEAM).bytes, 7 * UNIT);
    drop(flood);
    assert_eq!(store.usage(TEAM).bytes, 3 * UNIT);
    let kept = digests.map(|digest| blob_path(dir.path(), &digest).exists());
    assert_eq!(kept, [false, true, true]);

    let latest = [keep(2, 3), keep(2, 4)];
    assert_eq!(store.usage(TEAM).bytes, 3 * UNIT);
    assert!(blob_path(dir.path(), &latest[1]).exists());
}

#[test]
fn a_link_may_outgrow_the_cache_until_it_ends() {
    let dir = TempDir::new().unwrap();
    let store = open_with_limit(dir.path(), 7 * UNIT / 4);
    let lease = store.lease(TEAM);
    (0..5).for_each(|fill| drop(lease.put(&unit(fill))));
    assert_eq!(store.usage(TEAM).bytes, 5 * UNIT);
    drop(lease);
    assert_eq!(store.usage(TEAM).bytes, UNIT);
}

#[test]
fn an_upload_resumes_after_a_restart_and_is_checked_whole() {
    let dir = TempDir::new().unwrap();
    let digest = Digest::of(b"head and tail");
    let begin = || open(dir.path()).lease(TEAM).begin_upload(&digest);
    for (tail, accepted) in [(b" and tall", false), (b" and tail", true)] {
        begin().append(b"head").unwrap();
        let mut upload = begin();
        assert_eq!(upload.received(), 4);
        upload.append(tail).unwrap();
        match upload.finish() {
            Err(Error::Mismatch(_)) => assert!(!accepted),
            other => other.unwrap(),
        }
        assert_eq!(blob_path(dir.path(), &digest).exists(), accepted);
    }
}

#[test]
fn two_uploads_of_one_blob_do_not_mix() {
    let dir = TempDir::new().unwrap();
    let lease = open(dir.path()).lease(TEAM);
    let mut uploads = [(); 2].map(|()| lease.begin_upload(&Digest::of(b"ab")));
    for part in [b"a", b"b"] {
        uploads.iter_mut().for_each(|up| up.append(part).unwrap());
    }
    uploads.into_iter().for_each(|up| up.finish().unwrap());
    assert!(lease.contains(&Digest::of(b"ab")).unwrap());
}

#[test]
fn a_store_is_open_in_one_place_at_a_time() {
    let dir = TempDir::new().unwrap();
    let _first = open(dir.path());
    let second = Store::open(dir.path(), Options::default());
    assert!(matches!(second, Err(Error::InUse(_))));
}

#[test]
fn an_index_that_cannot_be_opened_is_rebuilt_from_the_files() {
    let dir = TempDir::new().unwrap();
    let digest = open(dir.path()).lease(TEAM).put(&unit(1)).unwrap();
    fs::write(dir.path().join("v1/index/conf"), [0xff; 100]).unwrap();

    let store = open(dir.path());
    assert!(dir.path().join("v1/index.damaged/conf").exists());
    assert_eq!(store.usage(TEAM).bytes, UNIT);
    assert!(store.lease(TEAM).read(&digest).unwrap().is_some());
}

#[test]
fn a_flipped_bit_in_the_index_loses_records_but_never_changes_one() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut lost = 0;
    for _ in 0..40 {
        let dir = TempDir::new().unwrap();
        // Opening the store again makes sled write its snapshot.
        for numbers in [0..10, 10..20] {
            let lease = open(dir.path()).lease(TEAM);
            numbers.for_each(|n: u32| lease.remember(&key(&n.to_string()), &n).unwrap());
        }
        let files = fs::read_dir(dir.path().join("v1/index")).unwrap();
        let files = files.map(|file| file.unwrap().path());
        let mut files: Vec<_> = files.filter(|path| path.is_file()).collect();
        files.sort();
        let file = &files[random.usize(..files.len())];
        let written = fs::read(file).unwrap().iter().rposition(|byte| *byte != 0);
        flip_bit(file, random.usize(..written.unwrap() * 8));

        let lease = open(dir.path()).lease(TEAM);
        for number in 0..20u32 {
            match lease.recall::<u32>(&key(&number.to_string())).unwrap() {
                Some(recalled) => assert_eq!(recalled, number),
                None => lost += 1,
            }
        }
        lease.remember(&key("new"), &1).unwrap();
    }
    assert!(lost > 0, "no flip did any damage");
}

#[test]
fn verify_removes_damage_and_strays() {
    let dir = TempDir::new().unwrap();
    let store = open(dir.path());
    let digests = [1, 2].map(|fill| store.lease(TEAM).put(&unit(fill)).unwrap());
    flip_bit(&blob_path(dir.path(), &digests[0]), 77);
    fs::write(blob_path(dir.path(), &digests[1]).with_file_name("x"), "").unwrap();

    let mut expected = Findings {
        sound_blobs: 1,
        damaged_blobs: 1,
        stray_files: 1,
        ..Findings::default()
    };
    assert_eq!(store.verify().unwrap(), expected);
    assert_eq!(store.usage(TEAM).bytes, UNIT);
    (expected.damaged_blobs, expected.stray_files) = (0, 0);
    assert_eq!(store.verify().unwrap(), expected);
}

/// The archive is never regenerated: it stands for the stores on users' disks.
#[test]
fn a_store_written_by_version_1_opens() {
    let dir = TempDir::new().unwrap();
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/version-1.tar.gz");
    let mut tar = std::process::Command::new("tar");
    let unpacked = tar.args(["-xzf", archive, "-C"]).arg(dir.path()).status();
    assert!(unpacked.unwrap().success());

    let store = open(dir.path());
    let lease = store.lease(TEAM);
    let blob = lease.read(&Digest::of(b"a blob")).unwrap();
    assert_eq!(blob.unwrap(), &b"a blob"[..]);
    assert_eq!(lease.recall(&key("small")).unwrap(), Some(42u32));
    assert_eq!(lease.recall(&key("large")).unwrap(), Some("x".repeat(5000)));
    assert_eq!(store.note("note"), Some(7u32));
    assert_eq!(store.usage(TEAM).entries, 4);
    assert!(!store.verify().unwrap().index_rebuilt);
}
