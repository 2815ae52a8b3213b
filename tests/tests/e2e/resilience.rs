//! The server under kills and crowds. `LTOD_TEST_STRESS=1` runs the full counts.

use std::{
    fs,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use ltod_tests::{Link, Process, Project, Server, wait_until};

use crate::service::support::*;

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
    assert_eq!(status as usize, 2 * number % 256);
}

#[test]
fn kills_lose_no_acknowledged_link_and_spoil_no_output() {
    let (mut server, project) = (Server::start(), answer_project());
    prepare_variant(&project, 0);
    let started = Instant::now();
    variant_link(&project, &server, 0).succeeds();
    let link_time = started.elapsed();
    let mut random = fastrand::Rng::with_seed(7);
    let kills = rounds(8, 1000);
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
    const MEMORY_BYTES: u64 = 400 << 20;
    let limits = [
        format!("--max-cache-size={CACHE_BYTES}"),
        format!("--max-memory={MEMORY_BYTES}"),
    ];
    let server = Server::with_flags(&[&limits[0], &limits[1], "--jobs=2", "--max-queue=500"]);
    let project = answer_project();
    let clients = rounds(12, 500);
    (0..clients).for_each(|number| prepare_variant(&project, number));
    // The first link opens what the server keeps for good.
    answer_link(&project, &server).succeeds();
    assert_tidy(&server);
    let descriptors = || listing(format!("/proc/{}/fd", server.pid())).len();
    let descriptors_before = descriptors();

    let start = |number| {
        variant_link(&project, &server, number)
            .into_command()
            .spawn()
            .unwrap()
    };
    let (mut shims, mut peak): (Vec<_>, u64) = ((0..clients).map(start).collect(), 0);
    while shims
        .iter_mut()
        .any(|shim| shim.try_wait().unwrap().is_none())
    {
        peak = peak.max(Process(server.pid()).resident_kilobytes());
        thread::sleep(Duration::from_millis(10));
    }
    (0..clients).for_each(|number| assert_variant_runs(&project, number));
    peak = peak.max(Process(server.pid()).kilobytes("VmHWM"));
    eprintln!("the server and its workers held at most {peak} kB");
    assert!(peak << 10 <= MEMORY_BYTES);

    assert_tidy(&server);
    wait_until("descriptors close", || descriptors() <= descriptors_before);
    wait_until("the cache fits its limit", || {
        let blobs = files_under(&server.data_dir().join("v1/blobs"));
        let sizes = blobs.iter().filter_map(|blob| blob.metadata().ok());
        sizes.map(|file| file.len()).sum::<u64>() <= CACHE_BYTES
    });
    assert!(listing(server.data_dir().join("v1/uploads")).is_empty());
}
