//! Seeded programs with some of everything that the planner has a rule for.

use fastrand::Rng;
use ltod_jobs::{GlobalKind, Linkage, Traits};

use super::{definition::*, program::*};

pub fn random_program(seed: u64) -> Program {
    let rng = &mut Rng::with_seed(seed);
    let count = rng.usize(1..6);
    let mut modules: Vec<_> = (0..count).map(|index| module(rng, index)).collect();
    let externals = modules
        .iter()
        .flatten()
        .filter(|it| !it.global.linkage.is_local());
    let externals: Vec<_> = externals.cloned().chain([tiny("printf")]).collect();
    for module in &mut modules {
        let own = module.clone();
        for user in module.iter_mut().filter(|it| can_refer(it)) {
            for _ in 0..rng.usize(0..4) {
                let pool = if rng.bool() { &own } else { &externals };
                *user = refer(rng, user.clone(), pool);
            }
        }
    }
    let mut program = program(modules).set(|settings| {
        settings.size = rng.choice([20, 300, 3000]).unwrap();
        settings.strings_are_merged = rng.bool();
        settings.for_apple_linker = rng.bool();
    });
    for module in (0..count).filter(|_| rng.u8(..4) == 0) {
        program = program.initializing(module, 0, None);
    }
    program
}

fn can_refer(user: &Definition) -> bool {
    user.global.kind != GlobalKind::Alias && !user.global.traits.contains(Traits::MERGEABLE_STRING)
}

/// It starts with a function. Its locals and inline functions have namesakes in other modules.
fn module(rng: &mut Rng, module: usize) -> Vec<Definition> {
    let first = format!("first{module}");
    let mut all = vec![function(rng, &first).visible()];
    for index in 0..rng.usize(..25) {
        let unique = format!("global{module}_{index}");
        let local = format!("local{}.{index}", index % 3);
        let definition = match rng.u8(..20) {
            0..5 => function(rng, &unique),
            5..10 => function(rng, &local).local(),
            10 | 11 => function(rng, &format!("inline{index}")).linked(Linkage::LinkOnceOdr),
            12 => function(rng, &format!("weak{index}")).linked(Linkage::WeakAny),
            13 => variable(&unique),
            14 => variable(&local).local().with(Traits::DESCRIBED),
            15 => constant(&unique),
            16 => constant(&local).linked(Linkage::Private),
            17 => c_string(&format!(".str.{index}")),
            18 => listed(&local),
            _ if rng.bool() => alias(&unique, &first).visible(),
            _ => alias(&unique, &first).replaceable(),
        };
        all.push(if rng.u8(..6) == 0 {
            definition.visible()
        } else {
            definition
        });
    }
    all
}

fn function(rng: &mut Rng, name: &str) -> Definition {
    match rng.u8(..30) {
        0..15 => tiny(name),
        15..23 => noinline(name).weighing(rng.u32(1..200)),
        23..27 => huge(name),
        27 => tiny(name).with(Traits::MINSIZE),
        28 => noinline(name).with(Traits::PERSONALITY),
        _ => tiny(name).with_assembly("adr x0, _local1.1"),
    }
}

fn refer(rng: &mut Rng, user: Definition, pool: &[Definition]) -> Definition {
    let used = rng.choice(pool).unwrap();
    let is_code = user.global.kind == GlobalKind::Function;
    let is_callable = used.global.kind != GlobalKind::Variable
        && !used.global.traits.contains(Traits::PERSONALITY);
    match rng.u8(..30) {
        0 => user.subtracts(used.name()),
        4.. if is_code && is_callable => user.calls(used.name()),
        10.. if is_code => user.loads(used.name()),
        _ => user.points_to(used.name()),
    }
}

/// Many shards of ordinary code. No function at an odd index can be inlined.
pub fn large_program(seed: u64) -> Vec<Vec<Definition>> {
    const MODULES: usize = 20;
    const FUNCTIONS: usize = 20;
    let rng = &mut Rng::with_seed(seed);
    let name = |module, index| format!("function{module}_{index}");
    let mut modules = vec![Vec::new(); MODULES];
    for (module, definitions) in modules.iter_mut().enumerate() {
        for index in 0..FUNCTIONS {
            let own = name(module, index);
            let mut function = match index % 10 {
                0 => tiny(&own),
                _ => noinline(&own).weighing(rng.u32(100..1000)).loads(".str"),
            };
            for _ in 0..2 {
                function = function.calls(&name(rng.usize(..MODULES), rng.usize(..FUNCTIONS)));
            }
            function.is_visible = index % 4 == 1;
            definitions.push(function.points_to("state"));
        }
        definitions.extend([variable("state").local(), c_string(".str")]);
    }
    modules
}
