//! Why an object could not be rewritten.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Object(#[from] ltod_macho::Error),
    #[error("the debug info is malformed: {0}")]
    Dwarf(#[from] gimli::Error),
    #[error("the object is malformed: {0}")]
    Malformed(&'static str),
    #[error("the object has {0}, which cannot be rewritten")]
    Unsupported(&'static str),
    #[error("the debug info has line {0}, which stands for no real line")]
    UnknownRank(u64),
    #[error("the debug info has the placeholder {0}, which stands for no real string")]
    UnknownPlaceholder(String),
    #[error("the object would pass Mach-O's limit of 4 GiB")]
    TooLarge,
}
