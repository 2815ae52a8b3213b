//! `ltoctl size`, checked against the file and `llvm-size`.

use serde_json::Value;

use crate::{Project, Run};

impl Project {
    /// What `ltoctl size --json` says. Panics unless each list adds up to the file, and each section
    /// is as large as `llvm-size` says.
    #[track_caller]
    pub fn checked_sizes(&self, output: &str) -> Value {
        let said = self.ltoctl("size --json").arg(output).succeeds();
        let sizes: Value = serde_json::from_str(&said.stdout).expect("the sizes are JSON");
        let list = |name: &str| sizes[name].as_array().expect("it is a list").iter();
        let length = self
            .path(output)
            .metadata()
            .expect("the output exists")
            .len();
        assert_eq!(sizes["total_bytes"], length);
        for name in ["sections", "libraries", "symbols"] {
            assert!(list(name).all(|it| it["name"].is_string()));
            assert_eq!(
                list(name)
                    .filter_map(|it| it["bytes"].as_u64())
                    .sum::<u64>(),
                length,
                "{name}"
            );
        }

        let (mut segment, mut theirs) = ("", Vec::new());
        let table = self
            .llvm("llvm-size")
            .args(["-m", output])
            .succeeds()
            .stdout;
        for line in table.lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["Segment", name, ..] => segment = name.trim_end_matches(':'),
                ["Section", name, size, ..] => theirs.push(format!("{segment},{name} {size}")),
                _ => {}
            }
        }
        let named = list("sections")
            .chain(list("zero_fill"))
            .map(|it| (it["name"].as_str().unwrap_or_default(), &it["bytes"]));
        let real = named.filter(|(name, _)| name.contains(',') && !name.starts_with("__LINKEDIT"));
        let mut ours: Vec<_> = real
            .map(|(name, bytes)| format!("{name}: {bytes}"))
            .collect();
        ours.sort();
        theirs.sort();
        assert_eq!(ours, theirs);
        sizes
    }
}
