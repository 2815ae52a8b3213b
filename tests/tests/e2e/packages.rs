//! What `make package` builds, unpacked away from the checkout and used with no settings.

use std::path::PathBuf;

use ltod_tests::corpus::Program;
use ltod_tests::{Project, Run, toolchain};

/// Links Lua with the programs in `bin`, which start a server of their own, and runs it.
fn assert_links_lua(project: &Project, bin: PathBuf) {
    let lua = Program::Lua.variant().runnable().build().unwrap();
    let link = project
        .llvm("clang")
        .env("PATH", bin)
        .args([
            "--target=x86_64-apple-macos11",
            "-fuse-ld=ltod",
            "-o",
            "lua",
        ])
        .arg(format!("-Wl,@{}", lua.response_file().display()))
        .succeeds();
    assert_eq!(link.stderr, "");
    project.write("product.lua", "print(6 * 7)");
    assert_eq!(project.run("lua", &["product.lua"]).stdout, "42\n");
}

#[test]
fn the_packages_link_lua_and_the_tarball_holds_the_same_files() {
    let project = Project::new();
    project
        .command(toolchain::repository().join("deploy/package.sh"))
        .env("DPKG_DEB_COMPRESSOR_TYPE", "none")
        .arg(toolchain::binary("ltod").parent().unwrap())
        .arg("packages")
        .succeeds();
    let [tarball, client, server] = &toolchain::entries_of(&project.path("packages"))[..] else {
        panic!("expected a tarball and two Debian packages");
    };
    for package in [client, server] {
        let mut dpkg = project.command("dpkg-deb");
        dpkg.arg("--extract").arg(package).arg("root").succeeds();
    }
    assert_links_lua(&project, project.path("root/usr/bin"));

    let mut tar = project.command("tar");
    tar.args([
        "--extract",
        "--strip-components=1",
        "--one-top-level=unpacked",
        "--file",
    ]);
    tar.arg(tarball).succeeds();
    let mut diff = project.command("diff");
    diff.args(["--recursive", "root/usr", "unpacked"])
        .succeeds();
}
