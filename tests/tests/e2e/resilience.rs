//! The server under kills, crowds and bad bitcode. `LTOD_TEST_STRESS=1` runs the full counts.

use std::{fs, process::Stdio, thread, time::Instant};

use ltod_tests::{Link, Project, Server, wait_until};

use crate::service::{client::Order, support::*};

/// Compiles a variant of the answer project, which exits with twice `number`.
fn prepare_variant(project: &Project, number: usize) {
    let mut random = fastrand::Rng::with_seed(number as u64);
    let noise: Vec<u8> = std::iter::repeat_with(|| random.u8(..))
        .take(100_000)
        .collect();
    project.write(format!("noise{number}"), noise);
    let data = format!(".data\n.incbin \"noise{number}\"\n");
    project.native(&format!("data{number}.s"), &data);
    let value = format!("int value(void) {{ volatile int x = {number}; return x; }}");
    project.bitcode(&format!("value{number}.c"), &value);
}

fn variant_link(project: &Project, server: &Server, number: usize) -> Link {
    let link = project.ltod(server).many_shards();
    link.env("LTOD_FALLBACK", "off").line(&format!(
        "-o app{number} main.o value{number}.o data{number}.o"
    ))
}

fn assert_variant_runs(project: &Project, number: usize) {
    let status = project.run(&format!("app{number}"), &[]).code();
    assert_eq!(status as usize, 2 * number);
}

#[test]
fn kills_lose_no_acknowledged_link_and_spoil_no_output() {
    let (mut server, project) = (Server::start(), answer_project());
    prepare_variant(&project, 0);
    let started = Instant::now();
    variant_link(&project, &server, 0).succeeds();
    let link_time = started.elapsed();
    let mut random = fastrand::Rng::with_seed(7);
    let kills = rounds(8, 50);
    let mut acknowledged = vec![0];
    for number in 1..=kills {
        prepare_variant(&project, number);
        let mut link = variant_link(&project, &server, number).into_command();
        let mut shim = link.stderr(Stdio::null()).spawn().unwrap();
        thread::sleep(link_time.mul_f64(1.3 * random.f64()));
        server.restart();
        if shim.wait().unwrap().success() {
            assert_variant_runs(&project, number);
            acknowledged.push(number);
        } else {
            assert!(!project.exists(format!("app{number}")));
        }
    }
    server.restart();
    for number in 0..=kills {
        let _ = fs::remove_file(project.path(format!("app{number}")));
        let relink = variant_link(&project, &server, number).succeeds();
        let hit = relink.report["result_cache"] == "hit";
        assert!(hit || !acknowledged.contains(&number), "{number} was lost");
        assert_variant_runs(&project, number);
    }
    assert_tidy(&server);
}

#[test]
fn a_crowd_on_a_tiny_cache_gets_right_binaries_and_leaves_nothing() {
    const CACHE_BYTES: u64 = 500_000;
    const MAX_RESIDENT_KILOBYTES: u64 = 400_000;
    let limit = CACHE_BYTES.to_string();
    let server = Server::with_flags(&["--max-cache-size", &limit, "--jobs", "2"]);
    let project = answer_project();
    let clients = rounds(12, 64);
    (0..clients).for_each(|number| prepare_variant(&project, number));
    // The first link opens what the server keeps for good.
    answer_link(&project, &server).succeeds();
    assert_tidy(&server);
    let descriptors = || listing(format!("/proc/{}/fd", server.pid())).len();
    let descriptors_before = descriptors();

    thread::scope(|scope| {
        for number in 0..clients {
            let (project, server) = (&project, &server);
            scope.spawn(move || {
                variant_link(project, server, number).succeeds();
                assert_variant_runs(project, number);
            });
        }
    });

    assert_tidy(&server);
    wait_until("descriptors close", || descriptors() <= descriptors_before);
    wait_until("the cache fits its limit", || {
        let blobs = files_under(&server.data_dir().join("v1/blobs"));
        let sizes = blobs.iter().filter_map(|blob| blob.metadata().ok());
        sizes.map(|file| file.len()).sum::<u64>() <= CACHE_BYTES
    });
    assert!(listing(server.data_dir().join("v1/uploads")).is_empty());
    let status = fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
    let peak = status
        .split_once("VmHWM:")
        .unwrap()
        .1
        .split_whitespace()
        .next();
    let peak: u64 = peak.unwrap().parse().unwrap();
    assert!(peak < MAX_RESIDENT_KILOBYTES, "{peak} kB");
}

#[test]
fn mutated_bitcode_leaves_the_server_serving() {
    let limits = ["--max-link-time=20s", "--max-link-memory=1GiB"];
    let (server, project) = (Server::with_flags(&limits), answer_project());
    let sound = project.read("main.o");
    let mut random = fastrand::Rng::with_seed(8);
    let mut rejected = 0;
    for _ in 0..rounds(30, 1000) {
        let mut mutant = sound.clone();
        for _ in 0..random.usize(1..4) {
            mutant[random.usize(..sound.len())] ^= 1 << random.u8(..8);
        }
        let files = [("main.o", mutant), ("value.o", project.read("value.o"))];
        match Order::of_contents(files).place(&server).finish() {
            Ok(ending) if ending.outcome.status() == ltod_proto::Status::Linked => continue,
            Ok(ending) => {
                let outcome = ending.outcome;
                assert!(!outcome.stderr.is_empty() || !outcome.unsupported.is_empty());
            }
            Err(status) => assert!(!status.message().is_empty()),
        }
        rejected += 1;
    }
    assert!(rejected > 0);
    assert!(!server.log().contains("the server panicked"));
    answer_link(&project, &server).succeeds();
    assert_eq!(project.run("app", &[]).code(), 42);
    assert_tidy(&server);
}
