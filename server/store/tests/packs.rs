//! Small blobs that share a file.

use std::{
    fs,
    io::Read,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use ltod_shared::Digest;
use ltod_store::{Error, Label, Lease, Options, Store};
use tempfile::TempDir;

const TEAM: &str = "team";
/// A pack of two is then so large that the index does not matter.
const MEMBER_BYTES: usize = 4 << 20;

fn open(dir: &Path, max_size: u64) -> Store {
    let remote = None;
    Store::open(dir, Options { max_size, remote }).unwrap()
}

fn put<const N: usize>(lease: &Lease, members: [&[u8]; N]) -> [Digest; N] {
    let members = members.map(|contents| (Digest::of(contents), contents));
    lease.put_together(&members).unwrap();
    members.map(|(digest, _)| digest)
}

fn only_pack(dir: &Path) -> PathBuf {
    let mut packs = fs::read_dir(dir.join("v1/blobs/team/packs")).unwrap();
    let path = packs.next().unwrap().unwrap().path();
    assert!(packs.next().is_none());
    fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
    path
}

#[test]
fn a_member_is_a_blob_like_any_other() {
    let dir = TempDir::new().unwrap();
    let [first, empty, last] = put(
        &open(dir.path(), u64::MAX).lease(TEAM),
        [b"first", b"", b"last"],
    );
    let store = open(dir.path(), u64::MAX);
    assert_eq!(store.usage(TEAM).entries, 1);
    assert!(!store.lease("other").contains(&first).unwrap());

    let lease = store.lease(TEAM);
    assert_eq!(lease.local_size(&first).unwrap(), Some(5));
    assert_eq!(lease.read(&empty).unwrap().unwrap(), &b""[..]);
    let staged = lease.scratch().join("input");
    assert!(lease.stage(&first, &staged).unwrap());
    assert_eq!(fs::read(staged).unwrap(), b"first");
    let mut contents = String::new();
    let mut file = lease.open(&last).unwrap().unwrap();
    file.read_to_string(&mut contents).unwrap();
    assert_eq!(contents, "last");

    drop(lease);
    store.clear(TEAM).unwrap();
    assert!(!store.lease(TEAM).contains(&empty).unwrap());
}

#[test]
fn one_wrong_member_keeps_all_out() {
    let dir = TempDir::new().unwrap();
    let lease = open(dir.path(), u64::MAX).lease(TEAM);
    let [right, wrong] = [b"a", b"b"].map(|it| Digest::of(it));
    let stored = lease.put_together(&[(right, b"a"), (wrong, b"c")]);
    assert!(matches!(stored, Err(Error::Mismatch(digest)) if digest == wrong));
    assert!(!lease.contains(&right).unwrap());
}

#[test]
fn damage_loses_only_the_members_that_it_touches_until_they_are_stored_again() {
    type Damage = fn(&Path, Vec<u8>);
    let damages: [(Damage, bool); 3] = [
        (
            |path, it| fs::write(path, [&it[..it.len() - 1], b"!"].concat()).unwrap(),
            true,
        ),
        (
            |path, it| fs::write(path, &it[..it.len() - 1]).unwrap(),
            true,
        ),
        (|path, _| fs::remove_file(path).unwrap(), false),
    ];
    for (damage, spares_first) in damages {
        let dir = TempDir::new().unwrap();
        let store = open(dir.path(), u64::MAX);
        let digests = put(&store.lease(TEAM), [b"first", b"last"]);
        let pack = only_pack(dir.path());
        damage(&pack, fs::read(&pack).unwrap());

        let lease = store.lease(TEAM);
        let intact = || digests.map(|digest| lease.verify(&digest).unwrap());
        assert_eq!(intact(), [spares_first, false]);
        assert!(!store.lease(TEAM).contains(&digests[1]).unwrap());
        put(&lease, [b"first", b"last"]);
        assert_eq!(intact(), [true, true]);
    }
}

#[test]
fn members_are_found_again_after_the_index_is_lost() {
    let dir = TempDir::new().unwrap();
    let [_, last] = put(&open(dir.path(), u64::MAX).lease(TEAM), [b"first", b"last"]);
    fs::remove_dir_all(dir.path().join("v1/index")).unwrap();

    let store = open(dir.path(), u64::MAX);
    assert_eq!(store.usage(TEAM).entries, 1);
    let contents = store.lease(TEAM).read(&last).unwrap();
    assert_eq!(contents.unwrap(), &b"last"[..]);
    let findings = store.verify().unwrap();
    assert_eq!((findings.sound_blobs, findings.stray_files), (1, 0));
}

#[test]
fn a_pack_is_kept_by_whatever_keeps_one_member() {
    let dir = TempDir::new().unwrap();
    let store = open(dir.path(), 19 * MEMBER_BYTES as u64 / 2);
    let add = |fill: u8| {
        let [first, last] = [fill, !fill].map(|fill| vec![fill; MEMBER_BYTES]);
        put(&store.lease(TEAM), [&first, &last])
    };
    let [leased, labelled, touched, unused] = [0, 1, 2, 3].map(add);
    let (running, warming) = (store.lease(TEAM), store.lease(TEAM));
    assert!(running.contains(&leased[0]).unwrap() && warming.contains(&labelled[0]).unwrap());
    let name = "main".into();
    warming.keep_as(Label { name, run: 1 });
    drop(warming);
    store.lease(TEAM).touch(&unused[0]);
    store.lease(TEAM).touch(&touched[0]);
    let latest = add(4);

    assert_eq!(store.usage(TEAM).entries, 4);
    let packs = [leased, labelled, touched, unused, latest];
    let kept = packs.map(|[_, other]| running.verify(&other).unwrap());
    assert_eq!(kept, [true, true, true, false, true]);
}
