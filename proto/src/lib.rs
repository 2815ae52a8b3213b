//! The gRPC API between the shim and the server.

tonic::include_proto!("ltod.v1");

/// Raised when a shim starts to rely on something that older servers would silently ignore.
pub const PROTOCOL: u32 = 1;

/// The header in which an admin names another namespace than its own.
pub const NAMESPACE_HEADER: &str = "ltod-namespace";

/// The keys of [`LinkRequest::handovers`]. The last is for links that a per-user server took.
pub const HANDOVER_CAUSES: [&str; 6] = [
    "no_bitcode",
    "flag",
    "input",
    "server",
    "fault",
    "per_user_server",
];

/// The encoded `FileDescriptorSet` of the API, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

impl Job {
    /// The last value of a flag.
    pub fn value(&self, name: impl AsRef<str>) -> Option<&str> {
        let flag = self.flags.iter().rfind(|flag| flag.name == name.as_ref())?;
        flag.values.first().map(String::as_str)
    }
}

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
