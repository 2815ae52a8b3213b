//! Links that only fill the cache, and what a slow network costs.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use ltod_proto::Warming;
use ltod_tests::{Project, Server, wait_until};
use tonic::Code;

use crate::service::{client::Order, support::*};

fn warming(order: &Order, upload_only: bool, pin: &str) -> Order {
    let mut order = order.clone();
    order.request.warming = Some(Warming {
        upload_only,
        pin: pin.into(),
        run: 1,
    });
    order
}

#[test]
fn warming_stores_inputs_or_the_result_and_downloads_nothing() {
    let (server, order) = (Server::start(), pausable_order());
    let finish = |order: &Order| order.place(&server).finish().unwrap().assert_linked();
    assert_eq!(finish(&warming(&order, true, "")).uploaded_blobs, 3);
    assert_eq!(stat(&server, "store_entries"), 3);

    let warmed = finish(&warming(&order, false, ""));
    assert!(!warmed.was_hit() && warmed.downloaded.is_empty());
    assert_eq!(warmed.uploaded_blobs, 0);
    let wanted = finish(&order);
    assert!(wanted.was_hit() && !wanted.downloaded.is_empty());
}

#[test]
fn a_warming_link_keeps_no_other_link_waiting() {
    let (server, order) = (Server::with_flags(&["--max-links=1"]), pausable_order());
    let mut background = warming(&order, false, "").place(&server);
    let lookups = background.until_lookups();
    order.place(&server).finish().unwrap().assert_linked();
    background.resume(lookups);
}

#[test]
fn a_pinned_link_outlasts_newer_entries() {
    let order = pausable_order();
    for (pin, survives) in [("main", true), ("", false)] {
        let server = Server::with_flags(&["--max-cache-size=200kB"]);
        warming(&order, false, pin).place(&server).finish().unwrap();
        let flood = Order::of_contents((0..30).map(|fill| ("a.o", vec![fill; 10_000])));
        warming(&flood, true, "").place(&server).finish().unwrap();
        wait_until("eviction", || stat(&server, "store_bytes") <= 200_000);
        let relink = order.place(&server).finish().unwrap();
        assert_eq!(relink.was_hit(), survives);
    }
}

#[test]
fn only_an_admin_pins() {
    let project = Project::new();
    project.write("tokens", "secret link");
    let server = Server::with_flags(&["--tokens", project.path("tokens").to_str().unwrap()]);
    let order = warming(&Order::of_contents([]), true, "main").with_token("secret");
    (order.place(&server)).assert_refused(Code::PermissionDenied, "pinning needs the admin role");
}

const ONE_WAY_DELAY: Duration = Duration::from_millis(20);

/// Relays one connection with a delay. Each packet carries a hop count, one more than that of the
/// last packet which its sender had received, so the count is of waits and not of time.
fn delayed_relay(server: &Server) -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let upstream = TcpStream::connect(server.address()).unwrap();
    let (at_client, at_server) = (Arc::<AtomicUsize>::default(), Arc::default());
    let hops = at_client.clone();
    thread::spawn(move || {
        let (client, _) = listener.accept().unwrap();
        relay((&client, &at_client), (&upstream, &at_server));
        relay((&upstream, &at_server), (&client, &at_client));
    });
    (url, hops)
}

type End<'a> = (&'a TcpStream, &'a Arc<AtomicUsize>);

fn relay((from, sender_hops): End, (to, receiver_hops): End) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    let (sender_hops, receiver_hops) = (sender_hops.clone(), receiver_hops.clone());
    to.set_nodelay(true).unwrap();
    let (line, packets) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let (due, hops) = (Instant::now() + ONE_WAY_DELAY, sender_hops.load(SeqCst) + 1);
            let _ = line.send((due, hops, buffer[..length].to_vec()));
        }
    });
    thread::spawn(move || {
        for (due, hops, bytes) in packets {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            receiver_hops.fetch_max(hops, SeqCst);
            let _ = to.write_all(&bytes);
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}

#[test]
fn a_slow_network_costs_a_few_round_trips_however_many_files() {
    const FILES: usize = 60;
    let (server, project) = (Server::start(), answer_project());
    project.native("hint.s", ".linker_option \"-labsent\"\n");
    project.native("part.s", ".data\n.ascii \"@@\"\n");
    let template = project.read("part.o");
    let mark = template.windows(2).position(|pair| pair == b"@@").unwrap();
    let parts: Vec<_> = (0..FILES).map(|n| format!("part{n}.o")).collect();
    for (number, name) in parts.iter().enumerate() {
        let mut part = template.clone();
        part[mark] = number as u8;
        project.write(name, part);
    }
    let link = || {
        let (url, hops) = delayed_relay(&server);
        let link = answer_link(&project, &server).env("LTOD_SERVER", url);
        let outcome = link.arg("hint.o").args(&parts).succeeds();
        // The relay does not delay TCP's handshake, which is one more.
        (outcome, 1 + hops.load(SeqCst).div_ceil(2))
    };

    let (cold, round_trips) = link();
    assert!(cold.count("uploaded_blobs") > FILES as u64);
    assert!(round_trips <= 12, "{round_trips}");
    // On a busy machine a packet may leave after one has come for which it did not wait.
    let counts = [(); 4].map(|()| {
        let (unchanged, round_trips) = link();
        assert_eq!(unchanged.report["result_cache"], "hit");
        round_trips
    });
    assert!(counts.iter().any(|count| *count <= 4), "{counts:?}");
}
