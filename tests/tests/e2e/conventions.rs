//! What Apple's linker does, where one fixture's link cannot show it.

use ltod_shared::ld64::llvm_options;
use ltod_tests::{Arch, Code, Dsym, Link, Project, Run, Server, Target, toolchain};
use regex::Regex;

const MAIN: &str = "int main(void) { return 42; }";

fn stub(install_name: &str, target: &str, symbols: &str) -> String {
    format!(
        "--- !tapi-tbd\ntbd-version: 4\ntargets: [ {target} ]\ninstall-name: {install_name}\n\
         exports:\n  - targets: [ {target} ]\n    symbols: [ {symbols} ]\n...\n"
    )
}

fn compile_with_debug_info(project: &Project) {
    project.write("main.c", MAIN);
    project.compile("main.c", Code::Bitcode, &["-g"]);
}

#[test]
fn debug_info_is_kept_beside_the_output_unless_that_is_turned_off() {
    let (project, server) = (Project::new(), Server::start());
    let link = |output: &str| project.ltod(&server).line("main.o -o").arg(output);
    project.bitcode("main.c", MAIN);
    link("undescribed").succeeds();
    compile_with_debug_info(&project);
    link("stripped").arg("-S").succeeds();
    link("off").env("LTOD_LTO_OBJECT", "off").succeeds();
    link("named")
        .line("-object_path_lto elsewhere.o")
        .succeeds();
    link("/dev/null").succeeds();
    for output in ["undescribed", "stripped", "off", "named", "/dev/null"] {
        assert!(!project.exists(format!("{output}.lto.o")), "{output}");
    }
    let by_apple = link("my app").env("LTOD_EMIT", "local");
    for link in [
        link("my app"),
        by_apple.env("LTOD_LINKER", toolchain::ld64(Arch::Arm64)),
    ] {
        link.succeeds();
        assert!(
            project.macho("my app").debug_map()[0]
                .path
                .ends_with("/my app.lto.o")
        );
        assert!(
            Dsym::build(project.path("my app"))
                .function_symbols()
                .contains("_main")
        );
        std::fs::remove_file(project.path("my app.lto.o")).unwrap();
    }
}

#[test]
fn a_universal_link_keeps_all_debug_info_and_is_known_by_its_final_name() {
    let (mut project, server) = (Project::new(), Server::start());
    for (round, result) in [(1, "miss"), (2, "hit")] {
        for arch in Arch::ALL {
            project.target = Target::sdk(arch);
            compile_with_debug_info(&project);
            let line = format!(
                "main.o -o {arch}-{round} -arch_multiple -final_output app -object_path_lto lto.o"
            );
            let link = project.ltod(&server).line(&line).succeeds();
            assert_eq!(link.report["result_cache"], result);
        }
        for arch in Arch::ALL {
            let dsym = Dsym::build(project.path(format!("{arch}-{round}")));
            assert!(dsym.function_symbols().contains("_main"), "{arch}");
        }
    }
    for output in ["app", "app --arch arm64"] {
        let explanation = project.explanation(output);
        assert!(
            explanation["output"].as_str().unwrap().ends_with("/app"),
            "{explanation}"
        );
    }
}

#[test]
fn a_file_of_another_architecture_is_passed_over_with_a_warning() {
    let (project, server) = (Project::new(), Server::start());
    project.bitcode("main.c", MAIN);
    project.write("intel.c", "int spare(void) { return 0; }");
    project.compile("intel.c", Code::Native, &["--target=x86_64-apple-macos11"]);
    project.archive("libintel.a", &["intel.o", "intel.o"]);
    project
        .llvm("llvm-lipo")
        .args(["-create", "libintel.a", "-output", "universal.a"])
        .succeeds();
    for file in ["intel.o", "libintel.a", "universal.a"] {
        let link = || project.ltod(&server).arg("main.o").arg(file);
        let warning = format!(
            "ld64.ltod: warning: ignoring {file}: is built for x86_64, but the link is for the architecture arm64\n"
        );
        assert_eq!(link().succeeds().stderr, warning);
        link().arg("-arch_errors_fatal").fails().assert_says(file);
    }
}

#[test]
fn libraries_of_one_install_name_each_supply_their_symbols() {
    let (project, server) = (Project::new(), Server::start());
    for name in ["one", "other"] {
        project.write(
            format!("lib{name}.tbd"),
            stub("/usr/lib/libboth.dylib", "arm64-macos", &format!("_{name}")),
        );
    }
    project.bitcode(
        "main.c",
        "int one(void), other(void); int main(void) { return one() + other(); }",
    );
    project
        .ltod(&server)
        .line("main.o -L. -lone -lother -o app")
        .succeeds();
    let app = project.macho("app");
    assert_eq!(
        [&app.imports()["_one"], &app.imports()["_other"]],
        ["libboth"; 2]
    );
    assert_eq!(
        app.load_commands()
            .iter()
            .filter(|it| it.contains("libboth"))
            .count(),
        1
    );
}

#[test]
fn a_flat_namespace_reaches_what_a_library_loads() {
    let (project, server) = (
        Project::for_target(Target::sdk(Arch::X86_64)),
        Server::start(),
    );
    project.native("low.c", "int low(void) { return 40; }");
    project.native(
        "high.c",
        "int low(void); int high(void) { return low() / 20; }",
    );
    project.bitcode(
        "main.c",
        "int low(void), high(void); int main(void) { return low() + high(); }",
    );
    for (name, rest) in [("low", ""), ("high", "liblow.dylib")] {
        let line = format!(
            "-dylib {name}.o {rest} -install_name @loader_path/lib{name}.dylib -o lib{name}.dylib"
        );
        project.lld().line(&line).succeeds();
    }
    let link = || project.ltod(&server).line("main.o libhigh.dylib -o app");
    link().fails().assert_says("undefined symbol: _low");
    link().arg("-flat_namespace").succeeds();
    assert!(
        !project
            .macho("app")
            .load_commands()
            .concat()
            .contains("liblow")
    );
    assert_eq!(project.run("app", &[]).code(), 42);
}

#[test]
fn a_swift_archive_that_the_line_names_is_not_forced() {
    let (project, server) = (Project::new(), Server::start());
    project.native("spare.c", "__attribute__((used)) int spare = 1;");
    project.archive("libswiftSpare.a", &["spare.o"]);
    project.bitcode(
        "main.c",
        &format!(r#"__asm__(".linker_option \"-lswiftSpare\""); {MAIN}"#),
    );
    for (named, is_loaded) in [("", true), ("-lswiftSpare", false)] {
        project
            .ltod(&server)
            .line("main.o -L. -force_load_swift_libs -o app")
            .line(named)
            .succeeds();
        assert_eq!(project.macho("app").exports().contains("_spare"), is_loaded);
    }
}

#[test]
fn driverkit_has_search_paths_of_its_own() {
    let (project, server) = (Project::new(), Server::start());
    let system = "/System/DriverKit/usr/lib/libSystem";
    project.write(
        format!("sdk{system}.tbd"),
        stub(
            &format!("{system}.dylib"),
            "arm64-driverkit",
            "dyld_stub_binder",
        ),
    );
    project.write("start.c", "int start(void) { return 0; }");
    project.compile(
        "start.c",
        Code::Bitcode,
        &["--target=arm64-apple-driverkit21", "-w"],
    );
    for platform in [
        "-platform_version driverkit 21.0 21.0",
        "-driverkit_version_min 21.0",
    ] {
        project
            .ltod(&server)
            .bare()
            .line(platform)
            .line("-syslibroot sdk -lSystem -dylib start.o -o out")
            .succeeds();
        assert!(
            project
                .macho("out")
                .load_commands()
                .concat()
                .contains(system)
        );
    }
}

#[test]
fn neighbouring_sums_are_vectorized_except_in_exact_mode() {
    let (project, server) = (Project::new(), Server::start());
    project.write("add.c", "void add(float *restrict a, float *restrict b) { a[0] += b[0], a[1] += b[1], a[2] += b[2], a[3] += b[3]; }");
    let is_vectorized = |link: Link| {
        link.line("-dylib add.o -o out").succeeds();
        project.macho("out").objdump("-d").contains("fadd.4s")
    };
    for code in [Code::Thin, Code::Bitcode] {
        project.compile("add.c", code, &["-fno-slp-vectorize"]);
        assert!(
            is_vectorized(project.ld64()) && is_vectorized(project.ltod(&server).many_shards())
        );
        assert!(!is_vectorized(
            project.ltod(&server).env("LTOD_MODE", "exact")
        ));
    }
}

#[test]
fn an_llvm_option_is_honoured_or_refused_by_name() {
    let (project, server) = (Project::new(), Server::start());
    compile_with_debug_info(&project);
    let link = |option: &str| {
        project
            .ltod(&server)
            .many_shards()
            .line("main.o -o app -mllvm")
            .arg(option)
    };
    link("-emit-func-debug-line-table-offsets").succeeds();
    let entries = project
        .llvm("llvm-dwarfdump")
        .arg("app.lto.o")
        .succeeds()
        .stdout;
    assert!(entries.contains("DW_AT_LLVM_stmt_sequence"));
    link("-threads=3").succeeds();
    link("-not-of-this-llvm")
        .fails()
        .assert_says("-not-of-this-llvm is unknown to LLVM 22 (and LTOD_LINKER");
}

/// A new LLVM's options for files must not slip through, nor a number be refused.
#[test]
fn llvms_own_list_of_options_agrees_with_ours() {
    let help = Project::new()
        .lld()
        .line("-mllvm -help-hidden")
        .run()
        .stdout;
    let option = Regex::new(r"(?m)^  (--?[\w-]+)(?:=<([^>]+)>)? +- (.*)").unwrap();
    let of_a_file = Regex::new(r"(?i)\b(file(name)?s?|paths?|directory|plugin)\b").unwrap();
    let options: Vec<_> = option.captures_iter(&help).collect();
    assert!(options.len() > 2000);
    let wrong = options.iter().filter(|it| {
        let (name, value) = (&it[1], it.get(2).map_or("", |value| value.as_str()));
        let is_accepted = llvm_options::check(name).is_ok();
        match value {
            "int" | "uint" | "long" | "ulong" | "number" => {
                !is_accepted && !name.contains("view") && !name.contains("dot")
            }
            "" | "value" | "N" | "x" => false,
            // These choose source files by name, and open none.
            _ if ["--sbvec-allow-files", "--polly-import-jscop-postfix"].contains(&name) => false,
            _ => is_accepted && (of_a_file.is_match(value) || of_a_file.is_match(&it[3])),
        }
    });
    assert_eq!(Vec::from_iter(wrong.map(|it| &it[0])), [""; 0]);
}
