use std::iter;

use super::*;

fn shard(cost: u64) -> Demand {
    let rank = Rank::Parallel { cost };
    Demand { rank, memory: 1 }
}

fn serial(memory: u64) -> Demand {
    let rank = Rank::Serial;
    Demand { rank, memory }
}

fn submit_units(policy: &mut Policy, link: LinkId, count: usize) {
    for _ in 0..count {
        policy.submit(link, shard(1));
    }
}

fn start_all(policy: &mut Policy) -> Vec<Ticket> {
    iter::from_fn(|| policy.start_next().map(|id| policy.running[&id])).collect()
}

/// Finishes each job as soon as it starts.
fn run_in_turn(policy: &mut Policy) -> Vec<Ticket> {
    let run_one = || {
        let id = policy.start_next()?;
        let ticket = policy.running[&id];
        policy.withdraw(&ticket);
        Some(ticket)
    };
    iter::from_fn(run_one).collect()
}

#[test]
fn a_link_runs_its_serial_part_and_then_its_longest_shard_first() {
    let mut policy = Policy::new(1, 100);
    let link = policy.join(Urgency::Awaited);
    let jobs =
        [shard(5), shard(90), serial(1), shard(5), shard(40)].map(|job| policy.submit(link, job));
    let order: Vec<_> = run_in_turn(&mut policy).iter().map(|job| job.id).collect();
    assert_eq!(order, [2, 1, 4, 0, 3].map(|index| jobs[index].id));
}

#[test]
fn units_use_the_cores_that_the_optimizer_leaves() {
    let mut policy = Policy::new(4, 100);
    let link = policy.join(Urgency::Awaited);
    let optimizer = policy.submit(link, serial(1));
    submit_units(&mut policy, link, 10);
    assert_eq!(start_all(&mut policy).len(), 4);
    assert_eq!(policy.load().waiting, 7);
    policy.withdraw(&optimizer);
    assert_eq!(start_all(&mut policy).len(), 1);
}

#[test]
fn a_newcomer_gets_each_freed_core_until_it_has_its_share() {
    let mut policy = Policy::new(4, 100);
    let large = policy.join(Urgency::Awaited);
    submit_units(&mut policy, large, 100);
    let first_jobs = start_all(&mut policy);
    let newcomer = policy.join(Urgency::Awaited);
    submit_units(&mut policy, newcomer, 100);

    let shares = first_jobs.iter().map(|job| {
        policy.withdraw(job);
        start_all(&mut policy);
        policy.cores_of(newcomer)
    });
    assert_eq!(shares.collect::<Vec<_>>(), [1, 2, 2, 2]);
}

#[test]
fn more_links_than_cores_take_turns() {
    let mut policy = Policy::new(1, 100);
    let links = [(); 3].map(|()| policy.join(Urgency::Awaited));
    for link in links {
        submit_units(&mut policy, link, 2);
    }
    let order: Vec<_> = run_in_turn(&mut policy)
        .iter()
        .map(|job| job.link)
        .collect();
    assert_eq!(order, links.repeat(2));
}

#[test]
fn a_background_link_gets_only_spare_cores() {
    let mut policy = Policy::new(3, 100);
    let background = policy.join(Urgency::Background);
    let awaited = policy.join(Urgency::Awaited);
    submit_units(&mut policy, background, 5);
    submit_units(&mut policy, awaited, 2);
    let order: Vec<_> = start_all(&mut policy).iter().map(|job| job.link).collect();
    assert_eq!(order, [awaited, awaited, background]);
}

#[test]
fn a_job_that_waits_for_memory_is_not_overtaken() {
    let mut policy = Policy::new(4, 100);
    let [busy, hungry] = [(); 2].map(|()| policy.join(Urgency::Awaited));
    let holder = policy.submit(busy, serial(60));
    start_all(&mut policy);
    let huge = policy.submit(hungry, serial(500));
    submit_units(&mut policy, busy, 3);
    assert!(start_all(&mut policy).is_empty());

    policy.withdraw(&holder);
    let started: Vec<_> = start_all(&mut policy).iter().map(|job| job.id).collect();
    assert_eq!(started, [huge.id]);
}

#[test]
fn any_history_keeps_the_limits_and_runs_every_job() {
    for seed in 0..50 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut policy = Policy::new(random.usize(1..6), 100);
        let links = [(); 4].map(|()| policy.join(Urgency::Awaited));
        let mut open = Vec::new();
        for _ in 0..200 {
            if open.is_empty() || random.u8(..5) < 3 {
                let link = links[random.usize(..links.len())];
                open.push(policy.submit(link, serial(random.u64(1..120))));
            } else {
                policy.withdraw(&open.swap_remove(random.usize(..open.len())));
            }
            start_all(&mut policy);

            let load = policy.load();
            let memory: u64 = policy.running.values().map(|job| job.demand.memory).sum();
            assert!(load.running <= load.cores, "seed {seed}");
            assert!(memory <= 100 || load.running == 1, "seed {seed}");
            assert!(load.running > 0 || open.is_empty(), "seed {seed}");
            assert_eq!(load.running + load.waiting, open.len(), "seed {seed}");
        }
    }
}

#[test]
fn the_servers_own_memory_and_idle_workers_leave_less_for_jobs() {
    let demand = Demand {
        rank: Rank::Serial,
        memory: 30,
    };
    for (idle_workers, server, started) in [(0, 0, 3), (0, 20, 2), (45, 0, 1), (0, 500, 1)] {
        let mut policy = Policy::new(8, 100);
        let [busy, idle] = [(); 2].map(|()| policy.join(Urgency::Awaited));
        policy.note_memory(idle, idle_workers, server);
        (0..8).for_each(|_| _ = policy.submit(busy, demand));
        assert_eq!(std::iter::from_fn(|| policy.start_next()).count(), started);
    }
}
