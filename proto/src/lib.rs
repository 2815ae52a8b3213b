//! The gRPC API between the shim and the server.

tonic::include_proto!("ltod.v1");

/// Raised when a shim starts to rely on something that older servers would silently ignore.
pub const PROTOCOL: u32 = 1;

/// The encoded `FileDescriptorSet` of the API, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
