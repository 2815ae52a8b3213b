//! Symbols as their source spells them.

const OBJECTIVE_C: [(&str, &str); 5] = [
    ("_OBJC_CLASS_$_", "class"),
    ("_OBJC_METACLASS_$_", "metaclass"),
    ("_OBJC_IVAR_$_", "instance variable"),
    ("_OBJC_EHTYPE_$_", "exception type"),
    ("__OBJC_PROTOCOL_$_", "protocol"),
];

/// For C++, Rust and Objective-C. Any other symbol stays as it is.
pub fn demangle(symbol: &str) -> String {
    let objective_c = |(prefix, kind): (&str, &str)| {
        Some(format!(
            "Objective-C {kind} {}",
            symbol.strip_prefix(prefix)?
        ))
    };
    let readable = match symbol.starts_with("__Z") || symbol.starts_with("__R") {
        true => rustc_demangle::try_demangle(symbol)
            .map(|name| format!("{name:#}"))
            .ok()
            .or_else(|| cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok()),
        false => OBJECTIVE_C.into_iter().find_map(objective_c),
    };
    readable.unwrap_or_else(|| symbol.to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_language_reads_as_its_source() {
        for (symbol, source) in [
            ("__ZN7leveldb6DBImpl5WriteEi", "leveldb::DBImpl::Write(int)"),
            ("__ZN4grep6search17h0123456789abcdefE", "grep::search"),
            ("__RNvCs1234_4grep6search", "grep::search"),
            ("_OBJC_CLASS_$_Album", "Objective-C class Album"),
            ("-[Album title]", "-[Album title]"),
            ("__Zebra", "__Zebra"),
            ("_main", "_main"),
        ] {
            assert_eq!(super::demangle(symbol), source);
        }
    }
}
