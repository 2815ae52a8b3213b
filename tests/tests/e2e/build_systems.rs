//! Real build tools with only the linker changed, and the lines that Xcode and Bazel send.

use std::os::unix::fs::symlink;
use std::process::Command;

use ltod_tests::toolchain::{self, LLVM_PREFIX};
use ltod_tests::{Arch, Code, Project, Run, Server, Target};
use serde_json::Value;

/// A project with `ld64.ltod` on its PATH, and the sources of a library and a program.
struct Workstation {
    project: Project,
    server: Server,
}

impl Workstation {
    fn new() -> Self {
        let project = Project::for_target(Target::sdk(Arch::X86_64));
        project.write("answer.c", "int answer(int half) { return 2 * half; }");
        project.write(
            "main.c",
            "int answer(int); int main(void) { return answer(21); }",
        );
        std::fs::create_dir(project.path("bin")).unwrap();
        for (name, tool) in [
            ("ld64.ltod", toolchain::binary("ld64-ltod")),
            ("ld.ltod", toolchain::binary("ld64-ltod")),
            ("lipo", toolchain::llvm("llvm-lipo")),
            (
                "install_name_tool",
                toolchain::llvm("llvm-install-name-tool"),
            ),
        ] {
            symlink(tool, project.path("bin").join(name)).unwrap();
        }
        let server = Server::start();
        Self { project, server }
    }

    /// A command line, in an environment that stands in for a Mac's.
    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = self.project.command(words.next().unwrap());
        let bin = self.project.path("bin");
        command
            .args(words)
            .env(
                "PATH",
                format!("{}:{LLVM_PREFIX}/bin:/usr/bin", bin.display()),
            )
            .env("SDKROOT", toolchain::sdk())
            .env("CC", "clang --target=x86_64-apple-macos11")
            .env("LTOD_SERVER", self.server.url())
            .env("LTOD_REPORT", self.project.path("report.json"));
        command
    }

    /// What `ltoctl setup` says to paste.
    fn snippet(&self, build_system: &str) -> String {
        let mut ltoctl = self.project.command(toolchain::binary("ltoctl"));
        ltoctl.args(["setup", build_system]).succeeds().stdout
    }

    /// Builds what CMake or Meson has configured.
    fn build_with_ninja(&self) {
        self.command("ninja -j1 -C build").succeeds();

        self.assert_optimized_by_ltod("build/whole");
        assert!(
            self.project
                .macho("build/libdynamic.dylib")
                .exports()
                .contains("_answer")
        );
        assert_eq!(
            self.project.macho("build/client").imports()["_answer"],
            "libdynamic"
        );
    }

    fn assert_optimized_by_ltod(&self, program: &str) {
        self.assert_whole(program);
        self.assert_symbolicates_main(program);
    }

    fn assert_whole(&self, program: &str) {
        self.assert_server_linked();
        assert_eq!(self.project.macho(program).functions(), ["_main"]);
        assert_eq!(self.project.run(program, &[]).code(), 42);
    }

    fn assert_symbolicates_main(&self, program: &str) {
        let (path, main) = (
            self.project.path(program),
            self.project.macho(program).address_of("_main"),
        );
        self.command(&format!("dsymutil {program}")).succeeds();
        let mut symbolizer = self.command(&format!("llvm-symbolizer {main:#x} --obj"));
        let frames = symbolizer.arg(path).succeeds().stdout;
        assert!(
            frames.contains("main\n") && frames.contains("/main."),
            "{frames}"
        );
    }

    fn assert_server_linked(&self) -> Value {
        let report: Value = serde_json::from_slice(&self.project.read("report.json")).unwrap();
        assert!(report["shards"].as_u64() > Some(0), "{report}");
        assert_eq!(report["fallback"], Value::Null);
        report
    }

    fn compile_library_and_main(&self) {
        for source in ["answer.c", "main.c"] {
            self.project.compile(source, Code::Bitcode, &["-g"]);
        }
        self.project.archive("libanswer.a", &["answer.o"]);
    }
}

#[test]
fn clang_finds_ltod_by_name() {
    let mac = Workstation::new();
    mac.command(
        "clang --target=x86_64-apple-macos11 -O2 -g -flto -fuse-ld=ltod main.c answer.c -o app",
    )
    .succeeds();
    mac.assert_optimized_by_ltod("app");
}

#[test]
fn clang_builds_a_universal_program_and_its_dsym() {
    let mac = Workstation::new();
    let build = mac
        .command(
            "clang --target=x86_64-apple-macos11 -arch arm64 -arch x86_64 -mlinker-version=956",
        )
        .args("-O2 -g -flto -fuse-ld=ltod main.c answer.c -o app".split(' '))
        .succeeds();
    assert_eq!(build.stderr, "");
    for arch in Arch::ALL {
        mac.command(&format!("lipo app -thin {arch} -output {arch}"))
            .succeeds();
        // Clang has made the dSYM, and then deleted `lto.o`.
        mac.assert_whole(arch.name());
        let dump = format!("llvm-dwarfdump --arch={arch} --name=main app.dSYM");
        assert!(mac.command(&dump).succeeds().stdout.contains("main.c"));
    }
}

#[test]
fn cmake_builds_a_project() {
    let flags = [("CFLAGS", "-flto"), ("LDFLAGS", "-flto -fuse-ld=ltod")];
    build_with_cmake(&Workstation::new(), "", &flags);
    let mac = Workstation::new();
    build_with_cmake(&mac, &mac.snippet("cmake"), &[]);
}

fn build_with_cmake(mac: &Workstation, snippet: &str, environment: &[(&str, &str)]) {
    mac.project.write(
        "CMakeLists.txt",
        format!(
            "cmake_minimum_required(VERSION 3.20)
         project(example C)
         {snippet}
         add_library(static STATIC answer.c)
         add_library(dynamic SHARED answer.c)
         add_library(plugin MODULE answer.c)
         add_executable(whole main.c)
         add_executable(client main.c)
         target_link_libraries(whole static)
         target_link_libraries(client dynamic)"
        ),
    );
    mac.command(&format!(
        "cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=RelWithDebInfo -DCMAKE_SYSTEM_NAME=Darwin \
         -DCMAKE_SYSTEM_VERSION=20 -DCMAKE_OSX_SYSROOT={}",
        toolchain::sdk().display()
    ))
    // This host has no linker for macOS with which CMake could try the compiler.
    .args((!snippet.is_empty()).then_some("-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY"))
    .envs(environment.iter().copied())
    .succeeds();
    mac.build_with_ninja();
    assert!(
        mac.project
            .macho("build/libplugin.so")
            .exports()
            .contains("_answer")
    );
}

#[test]
fn meson_builds_a_project() {
    let by_name = "[built-in options]\nb_lto = true\nc_link_args = ['-fuse-ld=ltod']\n";
    build_with_meson(&Workstation::new(), by_name);
    let mac = Workstation::new();
    build_with_meson(&mac, &mac.snippet("meson"));
}

fn build_with_meson(mac: &Workstation, options: &str) {
    mac.project.write(
        "meson.build",
        "project('example', 'c')
         assert(meson.get_compiler('c').get_linker_id() == 'ld64')
         executable('whole', 'main.c', link_with: static_library('static', 'answer.c'))
         executable('client', 'main.c', link_with: shared_library('dynamic', 'answer.c'))",
    );
    mac.project.write(
        "macos.ini",
        options.to_owned()
            + "[binaries]
c = ['clang', '--target=x86_64-apple-macos11']
ar = 'llvm-ar'
[host_machine]
system = 'darwin'
cpu_family = 'x86_64'
cpu = 'x86_64'
endian = 'little'",
    );
    mac.command("meson setup build --cross-file macos.ini --buildtype debugoptimized")
        .succeeds();
    mac.build_with_ninja();
}

#[test]
fn cargo_builds_a_project() {
    let mac = Workstation::new();
    let project = &mac.project;
    project.write(
        "src/main.rs",
        r#"fn main() { println!("{:?}", std::env::args().nth(1)); }"#,
    );
    project.write(
        "Cargo.toml",
        r#"package = { name = "app", edition = "2024" }"#,
    );
    let from_linux = r#"[target.aarch64-apple-darwin]
        rustflags = ["-Clink-arg=--target=arm64-apple-macos11"]"#;
    project.write(".cargo/config.toml", mac.snippet("cargo") + from_linux);
    let cargo = toolchain::rust("cargo");
    mac.command(&format!(
        "{} build --offline --release --target aarch64-apple-darwin",
        cargo.display()
    ))
    .env("RUSTC", toolchain::rust("rustc"))
    .env("CARGO_PROFILE_RELEASE_DEBUG", "true")
    .succeeds();
    assert!(mac.assert_server_linked()["shards"].as_u64() > Some(1));
    let app = project.macho("target/aarch64-apple-darwin/release/app");
    assert!(app.exports().contains("_main"));
    assert_eq!(app.imports()["_write"], "libSystem");
    mac.command("dsymutil target/aarch64-apple-darwin/release/app")
        .succeeds();
    let dump = "llvm-dwarfdump --name=main target/aarch64-apple-darwin/release/app.dSYM";
    let entries = mac.command(dump).succeeds().stdout;
    assert!(
        entries.contains("0x00000001000") && entries.contains("main.rs"),
        "{entries}"
    );
}

#[test]
fn xcodes_probes_and_link_are_replayed() {
    let mac = Workstation::new();
    let details = mac.command("ld.ltod -version_details").succeeds().stdout;
    let details: Value = serde_json::from_str(&details).unwrap();
    assert!(
        details["architectures"]
            .as_array()
            .unwrap()
            .contains(&"arm64".into())
    );
    let version = details["version"].as_str().unwrap();
    let banner = mac.command("ld.ltod -v").succeeds().stderr;
    assert!(
        banner.contains("PROJECT:ld") && banner.contains(version),
        "{banner}"
    );

    mac.compile_library_and_main();
    mac.project.write(
        "app.LinkFileList",
        format!("{}\n", mac.project.path("main.o").display()),
    );
    let link = mac
        .command(&format!(
            "clang -Xlinker -reproducible -target x86_64-apple-macos11.0 -isysroot {} -Os -L. -F. \
             -filelist app.LinkFileList -Xlinker -rpath -Xlinker @executable_path/../Frameworks \
             -dead_strip -Xlinker -object_path_lto -Xlinker app_lto.o -flto -mlinker-version={version} \
             -Xlinker -no_warn_duplicate_libraries -Xlinker -dependency_info -Xlinker app.dat \
             -lanswer -lanswer -Xlinker -no_adhoc_codesign --ld-path=bin/ld64.ltod -o app",
            toolchain::sdk().display()
        ))
        .succeeds();
    assert_eq!(link.stderr, "");
    mac.assert_optimized_by_ltod("app");
    assert!(mac.project.read_text("app.dat").contains("libanswer.a"));
    assert!(
        mac.project.macho("app").debug_map()[0]
            .path
            .ends_with("/project/app_lto.o")
    );
}

#[test]
fn xcodes_prelink_is_replayed() {
    let mac = Workstation::new();
    let settings = mac.snippet("xcode");
    assert!(settings.contains("\nSWIFT_LTO = YES\n"), "{settings}");
    let tool = settings
        .lines()
        .find_map(|it| it.strip_prefix("PRELINK_TOOL = "));
    mac.compile_library_and_main();
    let mut prelink = mac.command(&format!(
        "{} -r -arch x86_64 -platform_version 1 11.0 11.0 -syslibroot {} -keep_private_externs \
         main.o answer.o -o whole.o -dependency_info whole.dat",
        tool.unwrap(),
        toolchain::sdk().display()
    ));
    prelink
        .env("LTOD_LINKER", toolchain::ld64(Arch::X86_64))
        .succeeds();
    mac.project.ld64().line("whole.o -o app").succeeds();
    assert_eq!(mac.project.run("app", &[]).code(), 42);
    mac.assert_symbolicates_main("app");
}

#[test]
fn bazels_link_is_replayed() {
    let mac = Workstation::new();
    mac.compile_library_and_main();
    mac.project.write("app.objlist", "main.o\n");
    let params = format!(
        "-target x86_64-apple-macosx11.0 -fuse-ld=ltod -ObjC -filelist app.objlist \
         -Wl,-force_load,libanswer.a -Wl,-reproducible -Wl,-oso_prefix,{}/ \
         -Wl,-object_path_lto,app.lto.o -headerpad_max_install_names -no-canonical-prefixes \
         -lc++ -Wl,-dead_strip -o app",
        mac.project.dir().display()
    );
    mac.project.write("app-2.params", params.replace(' ', "\n"));
    mac.command("clang @app-2.params")
        .env("ZERO_AR_DATE", "1")
        .succeeds();
    mac.assert_optimized_by_ltod("app");
    let debug_map = mac.project.macho("app").debug_map();
    assert_eq!(
        (&*debug_map[0].path, debug_map[0].timestamp),
        ("app.lto.o", 0)
    );
}
