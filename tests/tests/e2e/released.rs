//! What release 0.1 sent and stored. `tests/released/README.md` says how the files were made.

use ltod_proto::{ClientMessage, client_message::Message};
use ltod_shared::{Digest, outcome::binary_digest, wire};
use ltod_tests::{Arch, Project, Run, Server, toolchain};
use prost::Message as _;
use serde_json::Value;

use crate::service::client::Order;

fn unpacked() -> Project {
    let project = Project::runnable(Arch::X86_64);
    let archive = toolchain::repository().join("tests/released/0.1.tar.gz");
    project.command("tar").arg("-xzf").arg(archive).succeeds();
    project
}

#[test]
fn the_released_shims_messages_and_its_recording_link() {
    let (server, project) = (Server::start(), unpacked());
    let (sent, mut order) = (project.read("messages"), Order::of_contents([]));
    let mut rest = &sent[..];
    while let Some(([_, length @ ..], after)) = rest.split_first_chunk::<5>() {
        let (message, after) = after.split_at(u32::from_be_bytes(*length) as usize);
        match ClientMessage::decode(message).unwrap().message.unwrap() {
            Message::Request(request) => order.request = request,
            Message::Chunk(chunk) => {
                let blob = order.blobs.entry(Digest::from_wire(&chunk.digest).unwrap());
                blob.or_default().extend(wire::unpack(&chunk).unwrap());
            }
            Message::Answers(_) | Message::Bundle(_) => {}
        }
        rest = after;
    }
    let ending = order.place(&server).finish().unwrap().assert_linked();

    let mut replay = project.ltoctl("replay recording --into .");
    let other = Server::start();
    replay.env("LTOD_SERVER", other.url()).succeeds();
    assert_eq!(
        binary_digest(&ending.outcome),
        Some(Digest::of(&project.read("app")))
    );
    assert_eq!(project.run("app", &[]).code(), 42);
}

#[test]
fn the_released_store_opens_with_its_modules_pins_and_statistics() {
    let project = unpacked();
    let mut server = Server::with_flags(&["--config", project.path("ltod.toml").to_str().unwrap()]);
    server.kill();
    std::fs::remove_dir_all(server.data_dir()).unwrap();
    project
        .command("mv")
        .arg("data")
        .arg(server.data_dir())
        .succeeds();
    server.restart();
    let ask = |line| {
        let mut ltoctl = project.ltoctl(line);
        ltoctl
            .env("LTOD_SERVER", server.url())
            .env("LTOD_TOKEN", "saved")
            .succeeds()
            .stdout
    };
    let json = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    let (then, now) = (
        json(&project.read_text("stats.json")),
        json(&ask("stats --json")),
    );
    for counter in [
        "links",
        "result_hits",
        "shards",
        "uploaded_blobs",
        "saved_ms",
        "store_entries",
    ] {
        assert!(
            now[counter] == then[counter] && now[counter] != 0,
            "{counter}: {now}"
        );
    }
    let cache = &json(&ask("cache --json"))["namespaces"][0];
    assert_eq!(
        [&cache["namespace"], &cache["pins"][0]["label"]],
        ["iOS", "main"]
    );
    assert!(cache["pins"][0]["entries"].as_u64() > Some(3));
    assert!(ask("warm recording").contains("uploaded 0 B"));
    ask("replay recording --into .");
    assert_eq!(project.run("app", &[]).code(), 42);
}
