use prost::Message;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=ltod");
    let descriptors = protox::compile(
        [
            "ltod/v1/link.proto",
            "ltod/v1/admin.proto",
            "ltod/v1/record.proto",
        ],
        ["."],
    )?;
    let out_dir = std::path::PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out_dir.join("descriptors.bin"), descriptors.encode_to_vec())?;
    tonic_prost_build::configure()
        .bytes(".")
        .btree_map(".")
        .boxed(".ltod.v1.ServerMessage.message.outcome")
        .compile_fds(descriptors)?;
    Ok(())
}
