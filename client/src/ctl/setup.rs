//! `ltoctl setup`.

use anyhow::{Context, Result};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum BuildSystem {
    Xcode,
    Cmake,
    Meson,
    Cargo,
    Bazel,
}

pub fn instructions(build_system: BuildSystem) -> Result<String> {
    let ltoctl = std::env::current_exe()?;
    let mut shims = ["ld64.ltod", "ld64-ltod"]
        .map(|name| ltoctl.with_file_name(name))
        .into_iter();
    let shim = shims
        .find(|shim| shim.exists())
        .context("ld64.ltod is not installed beside ltoctl")?;
    let shim = shim.display();
    Ok(match build_system {
        BuildSystem::Xcode => format!(
            "// In an .xcconfig file:\n\
             LLVM_LTO = YES\n\
             SWIFT_LTO = YES\n\
             ALTERNATE_LINKER = ltod\n\
             ALTERNATE_LINKER_PATH = {shim}\n\
             PRELINK_TOOL = {shim}\n\
             // Xcode asks a program called ld.ltod for the linker's version. Put the one from\n\
             // ltod's folder on the PATH with which Xcode or xcodebuild starts.\n"
        ),
        BuildSystem::Cmake => format!(
            "# In CMakeLists.txt, before the targets:\n\
             add_compile_options(-flto)\n\
             add_link_options(-flto \"--ld-path={shim}\")\n"
        ),
        BuildSystem::Meson => format!(
            "# In a native or cross file:\n\
             [built-in options]\n\
             b_lto = true\n\
             c_link_args = ['--ld-path={shim}']\n\
             cpp_link_args = ['--ld-path={shim}']\n"
        ),
        BuildSystem::Cargo => format!(
            "# In .cargo/config.toml:\n\
             [target.'cfg(target_vendor = \"apple\")']\n\
             linker = \"clang\"\n\
             rustflags = [\"-Clinker-plugin-lto\", \"-Clink-arg=--ld-path={shim}\"]\n\n\
             [profile.release]\n\
             lto = \"fat\"\n"
        ),
        BuildSystem::Bazel => format!(
            "# In .bazelrc:\n\
             build --copt=-flto --linkopt=-flto '--linkopt=--ld-path={shim}'\n"
        ),
    })
}
