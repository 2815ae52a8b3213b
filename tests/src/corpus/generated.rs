//! A made-up C library of any size, to show how a link's cost grows.
//!
//! At scale 1 it has as many modules as libgit2, and about as much machine code.

use std::fs;
use std::path::Path;

use anyhow::Result;
use fastrand::Rng;

const MODULES: u32 = 187;
const FUNCTIONS: u32 = 28;

/// Most calls stay this close to their module, as in a layered program. The rest go anywhere below.
const NEIGHBOURHOOD: u32 = 12;

const PRELUDE: &str = "\
struct state { long fields[8]; int *items; unsigned count; struct state *next; };
int printf(const char *, ...);
";

pub fn write(dir: &Path, scale: u32) -> Result<()> {
    for module in 0..MODULES * scale {
        fs::write(dir.join(format!("m{module:05}.c")), source(module))?;
    }
    Ok(())
}

fn source(module: u32) -> String {
    let mut rng = Rng::with_seed(module.into());
    let table: Vec<_> = (0..16).map(|_| rng.u16(..).to_string()).collect();
    let mut text = format!("{PRELUDE}static int table[] = {{{}}};\n", table.join(", "));
    for function in 0..FUNCTIONS {
        let statements = (0..rng.usize(2..9)).map(|_| statement(&mut rng, module, function));
        let body = statements.collect::<Vec<_>>().join("\n    ");
        let visibility = if function % 4 == 3 {
            "default"
        } else {
            "hidden"
        };
        // Each calls the one before, so that the exported ones keep all of them alive.
        let result = match function % 4 {
            0 => "x".to_owned(),
            _ => format!("x & 1 ? x : f{module}_{}(s, x >> 1)", function - 1),
        };
        text += &format!(
            "\n__attribute__((visibility(\"{visibility}\")))\n\
             long f{module}_{function}(struct state *s, long x) {{\n    {body}\n    return {result};\n}}\n"
        );
    }
    text
}

fn statement(rng: &mut Rng, module: u32, function: u32) -> String {
    let (a, b, n) = (rng.u32(..8), rng.u32(..8), rng.u32(2..1000));
    match rng.u32(..8) {
        0 => {
            format!("for (struct state *p = s; p; p = p->next)\n        x += p->fields[{a}] ^ {n};")
        }
        1 => format!(
            "for (unsigned i = 0; i < s->count && s->items[i] != {n}; i++)\n        s->items[i] += x;"
        ),
        2 => format!(
            "if (x == {n})\n        return printf(\"step {module}.{function} failed: %ld\", x);"
        ),
        3 => format!("if (s->fields[{a}] > x)\n        s->fields[{b}] = table[x & 15]++ * {n};"),
        4 | 5 if module > 0 => {
            let reach = if a == 0 {
                module
            } else {
                NEIGHBOURHOOD.min(module)
            };
            let callee = format!("f{}_{}", module - rng.u32(1..=reach), rng.u32(..FUNCTIONS));
            format!(
                "long {callee}(struct state *, long);\n    if ((x = {callee}(s, x + {n})) < 0)\n        return x;"
            )
        }
        _ => format!("x = x * {n} + (s->fields[{a}] >> {b});"),
    }
}
