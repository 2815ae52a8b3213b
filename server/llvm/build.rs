use std::{
    env,
    error::Error,
    fs, io,
    path::{Path, PathBuf},
    process::Command,
};

fn main() -> Result<(), Box<dyn Error>> {
    let mut sources = Vec::new();
    for folder in ["cpp", "src"] {
        println!("cargo:rerun-if-changed={folder}");
        list_files(Path::new(folder), &mut sources)?;
    }
    sources.sort();

    let mut identity = blake3::Hasher::new();
    for source in &sources {
        identity.update(&fs::read(source)?);
    }
    println!("cargo:rustc-env=LTOD_BRIDGE_ID={}", identity.finalize());

    let is_cpp = |path: &&PathBuf| path.extension().is_some_and(|ending| ending == "cpp");
    cxx_build::bridge("src/ffi.rs")
        .files(sources.iter().filter(is_cpp))
        .include("cpp")
        .flag(format!("-isystem{}", llvm_include_dir()?))
        .std("c++17")
        .define("NDEBUG", None)
        // The splitter edits a few fields for which LLVM has no setter. Each use is marked
        // "Private to LLVM".
        .flag("-fno-access-control")
        .opt_level(2)
        .debug(false)
        .compile("ltod_bridge");
    Ok(())
}

fn list_files(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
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
