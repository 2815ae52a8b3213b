//! The paths by which a debugger finds a program's objects.

/// The debug map's name for the object at `path`: absolute, less any `-oso_prefix`.
pub fn debug_map_name(path: &str, working_directory: &str, oso_prefix: Option<&str>) -> String {
    let folder = format!("{}/", working_directory.trim_end_matches('/'));
    let prefix = match oso_prefix {
        Some(".") => &folder,
        prefix => prefix.unwrap_or_default(),
    };
    let name = match path.starts_with('/') {
        true => path.to_owned(),
        false => format!("{folder}{path}"),
    };
    name.strip_prefix(prefix).unwrap_or(&name).to_owned()
}

#[cfg(test)]
mod tests {
    use super::debug_map_name;

    #[test]
    fn a_dot_stands_for_the_working_directory_even_at_the_root() {
        assert_eq!(debug_map_name("a.o", "/work", None), "/work/a.o");
        assert_eq!(debug_map_name("a.o", "/work", Some(".")), "a.o");
        assert_eq!(debug_map_name("/a.o", "/work", Some(".")), "/a.o");
        assert_eq!(debug_map_name("a.o", "/work", Some("/wo")), "rk/a.o");
        assert_eq!(debug_map_name("a.o", "/", Some(".")), "a.o");
    }
}
