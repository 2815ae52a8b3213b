//! The gRPC API between the shim and the server.

tonic::include_proto!("ltod.v1");

/// Raised when a shim starts to rely on something that older servers would silently ignore.
pub const PROTOCOL: u32 = 1;

/// The encoded `FileDescriptorSet` of the API, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

impl Savings {
    /// One for each kind that saved anything.
    pub fn sentences(&self) -> Vec<String> {
        let kinds = [
            (
                "Outlining",
                self.outlined_bytes,
                "shared",
                self.outlined_functions,
            ),
            (
                "Folding",
                self.folded_bytes,
                "identical",
                self.folded_functions,
            ),
        ];
        let kinds = kinds.into_iter().filter(|(_, bytes, ..)| *bytes > 0);
        let sentence = |(how, bytes, kind, count)| {
            format!("{how} saved {bytes} bytes of code ({kind} functions: {count}).")
        };
        kinds.map(sentence).collect()
    }
}
