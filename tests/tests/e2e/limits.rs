//! Each stated limit, overload, and requests that make no sense.

use ltod_proto::{Answers, Archive, Chunk, Member, client_message::Message, file::Contents};
use ltod_shared::{Digest, wire};
use ltod_tests::Server;
use prost::Message as _;
use tonic::Code;

use crate::service::{
    client::{Order, flag},
    support::*,
};

#[test]
fn a_link_past_a_size_limit_is_refused_before_any_upload() {
    let limits = [
        "--max-blob-size=100",
        "--max-link-size=150",
        "--max-inputs=3",
    ];
    let server = Server::with_flags(&limits);
    let order = |sizes: &[usize]| Order::of_contents(sizes.iter().map(|n| ("a.o", vec![0; *n])));
    for (sizes, limit) in [
        (
            &[101][..],
            "a.o is 101 B, past the server's --max-blob-size of 100 B",
        ),
        (&[100, 51], "--max-link-size of 150 B"),
        (&[1, 2, 3, 4], "--max-inputs of 3"),
    ] {
        (order(sizes).place(&server)).assert_refused(Code::ResourceExhausted, limit);
    }
    assert_eq!(order(&[100, 49, 1]).place(&server).until_missing().len(), 3);

    let mut archive = order(&[1]);
    let member = Member {
        blob: Some(archive.first_blob().clone()),
        ..Member::default()
    };
    let members = vec![member; 4];
    let file = archive.job().inputs[0].file.as_mut().unwrap();
    file.contents = Some(Contents::Archive(Archive { members }));
    (archive.place(&server)).assert_refused(Code::ResourceExhausted, "--max-inputs");
}

#[test]
fn an_oversized_request_is_refused() {
    let server = Server::start();
    let mut order = Order::of_contents([]);
    order.job().working_directory = "x".repeat(64 << 20);
    (order.place(&server)).assert_refused(Code::ResourceExhausted, "past the limit");
}

#[test]
fn a_chunk_must_be_what_was_declared() {
    let server = Server::start();
    let order = Order::of_contents([("a.o", vec![0; 10])]);
    let digest = Digest::of(&[0; 10]);
    let not_zstd = Chunk {
        data: "plain".into(),
        ..wire::pack(digest, 0, b"")
    };
    for (chunk, cause) in [
        (wire::pack(digest, 0, &[0; 11]), "longer than was declared"),
        (wire::pack(digest, 0, &vec![0; 8 << 20]), "at most 1048576"),
        (wire::pack(digest, 5, &[0; 5]), "out of order"),
        (wire::pack(digest, 0, b""), "empty"),
        (wire::pack(Digest::of(b"x"), 0, b"x"), "asked for"),
        (not_zstd, "not a zstd frame"),
    ] {
        let mut link = order.place(&server);
        link.until_missing();
        link.send(Message::Chunk(chunk));
        link.assert_refused(Code::InvalidArgument, cause);
    }
    assert_eq!(stat(&server, "store_entries"), 0);
}

#[test]
fn a_bundle_must_be_what_was_declared() {
    let server = Server::start();
    let contents = [vec![1; 2], vec![2; 3], vec![3; 8193]];
    let [a, b, large] = contents.each_ref().map(|it| Digest::of(it));
    let order = Order::of_contents(["a.o", "b.o", "large.o"].into_iter().zip(contents));
    for (digests, joined, cause) in [
        (&[a, b][..], &[1, 1, 2, 2][..], "shorter than was declared"),
        (&[a], &[1, 1, 2], "longer than was declared"),
        (&[], &[], "empty"),
        (&[a, a], &[1; 4], "asked for"),
        (&[large], &[3; 8193], "is large"),
        (&[a], &vec![1; 8 << 20], "at most 1048576"),
    ] {
        let mut link = order.place(&server);
        link.until_missing();
        link.send(Message::Bundle(wire::bundle(
            digests.iter().copied(),
            joined,
        )));
        link.assert_refused(Code::InvalidArgument, cause);
    }
    assert_eq!(stat(&server, "store_entries"), 0);
}

#[test]
fn a_request_must_keep_to_the_protocol() {
    let (server, order) = (Server::start(), pausable_order());
    let mut link = order.open(&server);
    link.send(Message::Answers(Answers::default()));
    link.assert_refused(Code::InvalidArgument, "starts with its request");

    let mut link = order.place(&server);
    link.until_lookups();
    link.send(Message::Answers(Answers::default()));
    link.assert_refused(Code::InvalidArgument, "one answer");

    let mut changed = order.clone();
    changed.first_blob().size += 1;
    (changed.place(&server)).assert_refused(Code::InvalidArgument, "not of the size");
    changed.first_blob().digest.truncate(31);
    (changed.place(&server)).assert_refused(Code::InvalidArgument, "main.o: a digest must be");
}

#[test]
fn a_stalled_link_is_ended() {
    let order = Order::of_contents([("a.o", vec![1])]);
    for (limit, code) in [
        ("--client-timeout", Code::DeadlineExceeded),
        ("--link-timeout", Code::ResourceExhausted),
    ] {
        let server = Server::with_flags(&[limit, "200ms"]);
        order.place(&server).assert_refused(code, limit);
    }
}

#[test]
fn under_overload_links_queue_and_then_are_turned_away() {
    let server = Server::with_flags(&["--max-links=1", "--max-queue=1"]);
    let base = pausable_order();
    let [cached, running, queued, excess] = [1, 2, 3, 4].map(|number| {
        let mut order = base.clone();
        order.job().working_directory = format!("/project{number}");
        order
    });
    cached.place(&server).finish().unwrap();
    let mut running = running.place(&server);
    let lookups = running.until_lookups();
    let mut queued = queued.place(&server);
    queued.until_queued();

    (excess.place(&server)).assert_refused(Code::ResourceExhausted, "--max-queue 1");
    assert!(cached.place(&server).finish().unwrap().was_hit());
    running.resume(lookups);
    queued.finish().unwrap().assert_linked();
    excess.place(&server).finish().unwrap().assert_linked();
}

#[test]
fn mutated_requests_get_an_outcome_or_a_refusal() {
    let (server, mut sound) = (Server::start(), pausable_order());
    // With the blobs stored, the server never waits for the rest of one that was declared longer.
    sound.place(&server).finish().unwrap().assert_linked();
    let flags = ["-map app.map", "-u _value", "-object_path_lto lto.o"];
    sound.job().flags.extend(flags.map(flag));
    let encoded = sound.request.encode_to_vec();
    let mut random = fastrand::Rng::with_seed(5);
    let mutants = std::iter::repeat_with(|| {
        let mut bytes = encoded.clone();
        for _ in 0..random.usize(1..4) {
            bytes[random.usize(..encoded.len())] = random.u8(..128);
        }
        ltod_proto::LinkRequest::decode(&bytes[..]).ok()
    });
    for request in mutants.flatten().take(rounds(60, 2000)) {
        let order = Order {
            request,
            ..sound.clone()
        };
        let status = match order.place(&server).finish() {
            Ok(ending) => {
                assert_ne!(ending.outcome.status(), ltod_proto::Status::Unspecified);
                continue;
            }
            Err(status) => status,
        };
        assert_ne!(
            status.code(),
            Code::Internal,
            "{status}: {:?}",
            order.request
        );
    }
    assert!(!server.log().contains("panicked"));
    sound.place(&server).finish().unwrap().assert_linked();
    assert_tidy(&server);
}
