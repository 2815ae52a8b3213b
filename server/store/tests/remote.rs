use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use futures::{FutureExt, future::BoxFuture};
use ltod_shared::Digest;
use ltod_store::{Options, Remote, RemoteResult, RemoteTier, Store};
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::runtime::Runtime;

const UNREADABLE: &[u8] = b"unreadable";
const SOUND: &[u8] = b"sound";

/// Answers for every object but one.
#[derive(Clone, Default)]
struct FaultyRemote(Arc<Mutex<HashMap<String, Bytes>>>);

impl Remote for FaultyRemote {
    fn get(&self, name: String) -> BoxFuture<'_, RemoteResult<Option<Bytes>>> {
        let reply = match name.ends_with(&Digest::of(UNREADABLE).to_string()) {
            true => Err("status 500".into()),
            false => Ok(self.0.lock().get(&name).cloned()),
        };
        std::future::ready(reply).boxed()
    }

    fn put(&self, name: String, contents: Bytes) -> BoxFuture<'_, RemoteResult<()>> {
        self.0.lock().insert(name, contents);
        std::future::ready(Ok(())).boxed()
    }
}

#[test]
fn a_failed_read_loses_only_its_own_object() {
    let (runtime, remote) = (Runtime::new().unwrap(), FaultyRemote::default());
    let open = |dir: &TempDir| {
        let tier = RemoteTier::new(Box::new(remote.clone()), true, runtime.handle().clone());
        let options = Options {
            remote: Some(tier),
            ..Options::default()
        };
        Store::open(dir.path(), options).unwrap()
    };
    let dirs = [TempDir::new().unwrap(), TempDir::new().unwrap()];
    let [writer, reader] = dirs.each_ref().map(open);
    let writing = writer.lease("team");
    let [unreadable, sound] = [UNREADABLE, SOUND].map(|blob| writing.put(blob).unwrap());
    let packed = Digest::of(b"packed");
    writing.put_together(&[(packed, b"packed")]).unwrap();
    runtime.block_on(writer.remote().unwrap().written());

    let reading = reader.lease("team");
    assert_eq!(reading.read(&unreadable).unwrap(), None);
    assert_eq!(reading.read(&sound).unwrap().as_deref(), Some(SOUND));
    assert!(reading.verify(&packed).unwrap());
}
