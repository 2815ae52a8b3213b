//! Random objects, archives and libraries for one series of link lines.

use std::fmt::Write;

use fastrand::Rng;
use ltod_tests::{Arch, Code, Project, Target};

pub const OBJECTS: usize = 4;
pub const ARCHIVES: usize = 2;
const MEMBERS: usize = 2;
pub const FILES: usize = OBJECTS + ARCHIVES * MEMBERS;
const LIBRARIES: usize = 6;

pub struct Library {
    pub name: String,
    pub is_framework: bool,
    /// Only an umbrella may link it.
    pub is_restricted: bool,
    is_reexported: bool,
    install_name: String,
    reexports: Vec<usize>,
}

pub struct World {
    pub project: Project,
    pub libraries: Vec<Library>,
    /// By file.
    codes: Vec<Code>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let project = Project::for_target(Target::sdk(Arch::ALL[seed as usize % 2]));
        let mut libraries: Vec<_> = (0..LIBRARIES).map(|at| Library::new(at, rng)).collect();
        for at in 0..LIBRARIES {
            let is_reexported = libraries.iter().any(|it| it.reexports.contains(&at));
            libraries[at].is_reexported = is_reexported;
            libraries[at].is_restricted = is_reexported && rng.u8(..3) == 0;
        }
        let code = |file| [Code::Bitcode, Code::Native][usize::from(file > 0 && rng.bool())];
        let codes = (0..FILES).map(code).collect();
        let world = Self {
            project,
            libraries,
            codes,
        };
        (0..LIBRARIES).for_each(|at| world.write_stub(at, rng));
        (0..FILES).for_each(|file| world.compile(file, rng));
        world
            .project
            .native("codeless.c", "int only_data[4] = {1};");
        for archive in 0..ARCHIVES {
            let members = (0..MEMBERS).map(|at| format!("f{}.o", OBJECTS + archive * MEMBERS + at));
            world
                .project
                .archive(&format!("liba{archive}.a"), &Vec::from_iter(members));
        }
        world
    }

    pub fn is_native(&self, archive: usize) -> bool {
        !self.codes[OBJECTS + archive * MEMBERS..][..MEMBERS].contains(&Code::Bitcode)
    }

    /// Any library may have `_shared` too, so the order of the line decides who supplies it.
    fn write_stub(&self, at: usize, rng: &mut Rng) {
        let library = &self.libraries[at];
        let targets = "targets: [ arm64-macos, x86_64-macos ]";
        let mut stub = format!(
            "--- !tapi-tbd\ntbd-version: 4\n{targets}\ninstall-name: {}\n",
            library.install_name
        );
        if library.is_restricted {
            writeln!(
                stub,
                "allowable-clients:\n  - {targets}\n    clients: [ Umbrella ]"
            )
            .unwrap();
        }
        if !library.reexports.is_empty() {
            let names = library
                .reexports
                .iter()
                .map(|it| &*self.libraries[*it].install_name);
            let names = Vec::from_iter(names).join(", ");
            writeln!(
                stub,
                "reexported-libraries:\n  - {targets}\n    libraries: [ {names} ]"
            )
            .unwrap();
        }
        let shared = if at == 0 || rng.bool() {
            ", _shared"
        } else {
            ""
        };
        writeln!(
            stub,
            "exports:\n  - {targets}\n    symbols: [ _plain{at}, _optional{at}{shared} ]\n    \
             weak-symbols: [ _coalesced{at} ]\n    thread-local-symbols: [ _local{at} ]\n..."
        )
        .unwrap();
        let path = library.install_name.trim_end_matches(".dylib");
        self.project.write(format!("root{path}.tbd"), stub);
    }

    fn compile(&self, file: usize, rng: &mut Rng) {
        let (mut text, mut uses) = ("void opaque(void *);\n".to_owned(), String::new());
        for _ in 0..rng.usize(1..5) {
            let (library, other) = (rng.usize(..LIBRARIES), rng.usize(file..FILES) + 1);
            let (declaration, name) = match rng.u8(..7) {
                0 => ("extern int", format!("plain{library}")),
                1 => (
                    "extern __attribute__((weak_import)) int",
                    format!("optional{library}"),
                ),
                // Apple's linker counts every library that offers a weak definition as used.
                2 if self.libraries[library].is_reexported => continue,
                2 => ("extern int", format!("coalesced{library}")),
                3 => ("extern _Thread_local int", format!("local{library}")),
                4 => ("extern int", "shared".to_owned()),
                _ if other == FILES => continue,
                _ => {
                    writeln!(text, "void f{other}(void);").unwrap();
                    write!(uses, "f{other}(); ").unwrap();
                    continue;
                }
            };
            writeln!(text, "{declaration} {name};").unwrap();
            write!(uses, "opaque(&{name}); ").unwrap();
        }
        // Apple's linker follows these before it looks at re-exports, and others only afterwards.
        if file < OBJECTS && self.codes[file] == Code::Native && rng.bool() {
            let library = &self.libraries[rng.usize(..LIBRARIES)];
            let hint = match library.is_framework {
                true => format!(r#"\"-framework\", \"{}\""#, library.name),
                false => format!(r#"\"-l{}\""#, library.name),
            };
            writeln!(text, "__asm__(\".linker_option {hint}\");").unwrap();
        }
        let cleanup = if rng.bool() {
            "__attribute__((cleanup(opaque)))"
        } else {
            ""
        };
        let visibility = if rng.u8(..4) == 0 {
            "hidden"
        } else {
            "default"
        };
        writeln!(
            text,
            "__attribute__((used, noinline, visibility(\"{visibility}\"))) void f{file}(void) {{
                 char buffer[{}] {cleanup}; opaque(buffer); {uses} }}",
            rng.usize(1..200)
        )
        .unwrap();
        if file == 0 {
            text += "int main(void) { f0(); return 0; }\n";
        }
        let source = format!("f{file}.c");
        self.project.write(&source, text.replace("opaque", "free"));
        self.project
            .compile(&source, self.codes[file], &["-fexceptions", "-fno-builtin"]);
    }
}

impl Library {
    fn new(at: usize, rng: &mut Rng) -> Self {
        let (name, is_framework) = (format!("L{at}"), rng.bool());
        let install_name = match (is_framework, rng.bool()) {
            (true, true) => format!("/System/Library/Frameworks/{name}.framework/{name}"),
            (true, false) => format!("/Library/Frameworks/{name}.framework/{name}"),
            (false, true) => format!("/usr/lib/lib{name}.dylib"),
            (false, false) => format!("/usr/local/lib/lib{name}.dylib"),
        };
        Self {
            name,
            is_framework,
            is_restricted: false,
            is_reexported: false,
            install_name,
            reexports: (at + 1..LIBRARIES).filter(|_| rng.u8(..5) == 0).collect(),
        }
    }
}
