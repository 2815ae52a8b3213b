//! The server keeps serving, whatever is in its inputs. `LTOD_TEST_STRESS=1` runs 20,000 in all.

use ltod_proto::{InfoRequest, Status, Tuning, admin_client::AdminClient};
use ltod_shared::{Digest, Key};
use ltod_store::{Options, Store};
use ltod_tests::{Code, Project, Server};

use crate::service::{
    client::{Order, RUNTIME, connect},
    support::*,
};

const LIMITS: [&str; 2] = ["--max-link-time=20s", "--max-link-memory=1GiB"];

fn mutant(sound: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut mutant = sound.to_vec();
    for _ in 0..random.usize(1..4) {
        mutant[random.usize(..sound.len())] ^= 1 << random.u8(..8);
    }
    mutant
}

/// Links each of `mains` with the project's `value.o`.
fn assert_survives(server: &Server, project: &Project, mains: impl Iterator<Item = Vec<u8>>) {
    let mut rejected = 0;
    for main in mains {
        let mut order =
            Order::of_contents([("main.o", main), ("value.o", project.read("value.o"))]);
        order.job().tuning = Some(Tuning {
            shard_size: 1,
            ..Tuning::default()
        });
        match order.place(server).finish().map(|ending| ending.outcome) {
            Ok(outcome) if outcome.status() == Status::Linked => continue,
            Ok(outcome) => assert!(!outcome.stderr.is_empty() || !outcome.unsupported.is_empty()),
            Err(status) => assert!(!status.message().is_empty()),
        }
        rejected += 1;
    }
    let log = server.log();
    assert!(rejected > 0 || log.contains("dropping a summary"));
    let panics: Vec<_> = log
        .lines()
        .filter(|line| line.contains("panicked at"))
        .collect();
    assert!(panics.is_empty(), "{panics:#?}");
    let sound = answer_project();
    answer_link(&sound, server).succeeds();
    assert_eq!(sound.run("app", &[]).code(), 42);
    assert_tidy(server);
}

fn assert_survives_mutants_of(code: Code, count: usize) {
    let (server, project) = (Server::with_flags(&LIMITS), answer_project());
    let (sound, mut random) = (
        project.read(project.compile("main.c", code, &[])),
        fastrand::Rng::with_seed(8),
    );
    assert_survives(
        &server,
        &project,
        (0..count).map(|_| mutant(&sound, &mut random)),
    );
}

#[test]
fn mutated_bitcode_leaves_the_server_serving() {
    assert_survives_mutants_of(Code::Bitcode, rounds(30, 8000));
}

#[test]
fn mutated_native_objects_leave_the_server_serving() {
    assert_survives_mutants_of(Code::Native, rounds(30, 8000));
}

/// As a faulty worker would leave them in the store, under sound checksums.
#[test]
fn mutated_summaries_leave_the_server_serving() {
    let (mut server, project) = (Server::with_flags(&LIMITS), answer_project());
    project.compile("main.c", Code::Bitcode, &["-g"]);
    answer_link(&project, &server).succeeds();
    let info = RUNTIME.block_on(AdminClient::new(connect(&server)).info(InfoRequest {}));
    let identity: Digest = info.unwrap().into_inner().shard_identity.parse().unwrap();
    let key = |module: &[u8]| {
        Key::builder("summary")
            .field(identity.0)
            .field(Digest::of(module).0)
            .finish()
    };
    server.kill();

    let sound = project.read("main.o");
    // What follows the bitcode gives a module another digest, and nothing else.
    let modules =
        || (0..rounds(30, 4000) as u128).map(|it| [&sound[..], &it.to_le_bytes()].concat());
    let lease = Store::open(server.data_dir(), Options::default())
        .unwrap()
        .lease("default");
    let (parts, slim): ([Digest; 2], Option<Digest>) = lease.recall(&key(&sound)).unwrap().unwrap();
    let mut random = fastrand::Rng::with_seed(9);
    for module in modules() {
        let (mut parts, which) = (parts, random.usize(..2));
        let contents = lease.read(&parts[which]).unwrap().unwrap();
        parts[which] = lease.put(&mutant(&contents, &mut random)).unwrap();
        lease.remember(&key(&module), &(parts, slim)).unwrap();
    }
    drop(lease);
    server.restart();
    assert_survives(&server, &project, modules());
}
