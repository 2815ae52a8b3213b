//! Links that are large in one way each. Every program exits with 42.

use std::fs;

use rayon::prelude::*;

use crate::{Arch, Project};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Growth {
    /// Each in a folder of its own, with a `-F`.
    Frameworks,
    /// Of one archive with [`Growth::MEMBERS`] members.
    Mentions,
    /// With wildcards, and a function for each.
    Patterns,
    NativeObjects,
}

impl Growth {
    pub const MEMBERS: usize = 3000;

    /// A project with `count` of them, whose link line is the response file `line`.
    pub fn project(self, count: usize) -> Project {
        let project = Project::runnable(Arch::X86_64);
        project.bitcode("main.c", "int main(void) { return 42; }");
        let each = |text: &dyn Fn(usize) -> String| (0..count).map(text).collect::<String>();
        let rest = match self {
            Self::Frameworks => each(&|number| framework(&project, number)) + "-dead_strip_dylibs",
            Self::Mentions => {
                project.archive("libmany.a", &native_objects(&project, Self::MEMBERS));
                "libmany.a ".repeat(count)
            }
            Self::Patterns => {
                project.native(
                    "many.s",
                    &each(&|n| format!(".globl _api_{n}_run\n_api_{n}_run: ret\n")),
                );
                project.write("exports", each(&|n| format!("_api_{n}_*\n")) + "_main\n");
                "many.o -exported_symbols_list exports".into()
            }
            Self::NativeObjects => native_objects(&project, count).join("\n"),
        };
        project.write("line", format!("-o app main.o {rest}"));
        project
    }
}

fn framework(project: &Project, number: usize) -> String {
    let stub = format!(
        "--- !tapi-tbd\ntbd-version: 4\ntargets: [ x86_64-macos ]\n\
         install-name: /Kit{number}.framework/Kit{number}\n\
         exports:\n  - targets: [ x86_64-macos ]\n    symbols: [ _kit{number} ]\n...\n"
    );
    project.write(
        format!("kits/{number}/Kit{number}.framework/Kit{number}.tbd"),
        stub,
    );
    format!("-Fkits/{number} -framework Kit{number}\n")
}

/// One is compiled, and the rest are copies with another name in them.
fn native_objects(project: &Project, count: usize) -> Vec<String> {
    let template =
        project.read(project.native("template.c", "int f_000000(int x) { return 3 * x + 1; }"));
    let at = template
        .windows(8)
        .position(|name| name == b"f_000000")
        .expect("it names its function");
    fs::create_dir(project.path("objects")).expect("the project is writable");
    let copy = |number: usize| {
        let (mut object, name) = (template.clone(), format!("objects/{number}.o"));
        object[at..at + 8].copy_from_slice(format!("f_{number:06}").as_bytes());
        project.write(&name, object);
        name
    };
    (0..count).into_par_iter().map(copy).collect()
}
