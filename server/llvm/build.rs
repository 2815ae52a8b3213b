use std::{
    env,
    error::Error,
    fs, io,
    path::{Path, PathBuf},
    process::Command,
};

/// Floating-point flags, or assertions that are on, could change what the bridge does.
const FLAGS: [&str; 3] = ["-std=c++17", "-O2", "-DNDEBUG"];
/// For the one folder whose files use what is private to LLVM.
const INTERNAL_FLAGS: [&str; 1] = ["-fno-access-control"];
const INTERNALS: &str = "cpp/internals";

fn main() -> Result<(), Box<dyn Error>> {
    let mut sources = Vec::new();
    for folder in ["cpp", "src", "../jobs/src"] {
        println!("cargo:rerun-if-changed={folder}");
        list_files(Path::new(folder), &mut sources)?;
    }
    sources.sort();

    let mut identity = blake3::Hasher::new();
    for source in &sources {
        identity.update(blake3::hash(&fs::read(source)?).as_bytes());
    }
    identity.update(format!("{FLAGS:?} {INTERNAL_FLAGS:?}").as_bytes());
    println!("cargo:rustc-env=LTOD_BRIDGE_ID={}", identity.finalize());
    let given = env::var("CXXFLAGS").unwrap_or_default();
    println!("cargo:rerun-if-env-changed=CXXFLAGS");
    println!("cargo:rustc-env=LTOD_BRIDGE_CXXFLAGS={given:?}");
    println!("cargo::metadata=libdir={}", env::var("DEP_LLVM_22_LIBDIR")?);
    // `cargo clippy` links nothing, and the C++ takes minutes.
    println!("cargo:rerun-if-env-changed=CLIPPY_ARGS");
    if env::var_os("CLIPPY_ARGS").is_some() {
        return Ok(());
    }

    let is_cpp = |path: &PathBuf| path.extension().is_some_and(|ending| ending == "cpp");
    let (internals, others): (Vec<_>, Vec<_>) =
        (sources.into_iter().filter(is_cpp)).partition(|path| path.starts_with(INTERNALS));
    let headers = format!("-isystem{}", llvm_include_dir()?);
    let configure = |build: &mut cc::Build| {
        build
            .include("cpp")
            .flag(&headers)
            .opt_level(2)
            .debug(false);
        build.flags(FLAGS);
    };
    let mut bridge = cxx_build::bridge("src/ffi.rs");
    configure(&mut bridge);
    let mut private = cc::Build::new();
    configure(private.cpp(true));
    let objects = (private.flags(INTERNAL_FLAGS).files(internals)).compile_intermediates();
    bridge.files(others).objects(objects).compile("ltod_bridge");
    Ok(())
}

fn list_files(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        // Such as the Finder's, which would set one checkout's identity apart.
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        if path.is_dir() {
            list_files(&path, files)?;
        } else {
            files.push(path);
        }
    }
    Ok(())
}

/// The headers of the very LLVM that llvm-sys links.
fn llvm_include_dir() -> Result<String, Box<dyn Error>> {
    let llvm_config = env::var("DEP_LLVM_22_CONFIG_PATH")?;
    let output = Command::new(llvm_config).arg("--includedir").output()?;
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}
