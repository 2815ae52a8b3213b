//! The classic example of LTO: which functions are left depends on which files are bitcode.

use ltod_tests::{Arch, Code, Project, Server};

const BAR: &str = "
    extern void foo4(void);
    static signed int i = 0;
    void foo2(void) { i = -1; }
    int foo3(void) { foo4(); return 10; }
    int foo1(void) { int data = 0; if (i < 0) data = foo3(); return data + 42; }";

const MAIN: &str = "
    int puts(const char *);
    int foo1(void);
    void foo4(void) { puts(\"Hi\"); }
    int main(void) { return foo1(); }";

const XCODE_LINE: &str = "-demangle -lto_library libLTO.dylib -dynamic -o foo -L . \
    -filelist foo.list -object_path_lto foo_lto.o -lbar -no_adhoc_codesign \
    -dependency_info foo.dat -F .";

const EVERY_FUNCTION: &str = "_foo1 _foo2 _foo3 _foo4 _main";

pub fn example(arch: Arch, bar: Code, main: Code) -> Project {
    let project = Project::runnable(arch);
    project.write("bar.c", BAR);
    project.write("main.c", MAIN);
    project.archive("libbar.a", &[project.compile("bar.c", bar, &["-Os"])]);
    project.write("foo.list", project.compile("main.c", main, &["-Os"]));
    project
}

#[test]
fn only_what_native_code_can_reach_is_left() {
    let server = Server::start();
    let cases = [
        (Code::Bitcode, Code::Bitcode, "_main"),
        (Code::Bitcode, Code::Native, "_foo1 _foo4 _main"),
        (Code::Native, Code::Bitcode, EVERY_FUNCTION),
        (Code::Native, Code::Native, EVERY_FUNCTION),
    ];
    for arch in Arch::ALL {
        for (bar, main, left) in cases {
            let case = format!("{arch:?}, bar {bar:?}, main {main:?}");
            let project = example(arch, bar, main);
            let link = project.ltod(&server).line(XCODE_LINE).succeeds();
            assert_eq!(link.stderr, "", "{case}");
            assert_eq!(project.macho("foo").functions().join(" "), left, "{case}");
            assert_eq!(project.run("foo", &[]).code(), 42, "{case}");
            if [bar, main].contains(&Code::Bitcode) {
                let object = project.read("foo_lto.o");
                assert_eq!(object[..4], 0xfeed_facf_u32.to_le_bytes(), "{case}");
                assert_eq!(object[12..16], 1_u32.to_le_bytes(), "not an object: {case}");
            } else {
                assert!(!project.exists("foo_lto.o"), "{case}");
                assert_eq!(link.count("shards"), 0);
            }
        }
    }
}
