//! Source edits to the corpus, and the objects that a build system would recompile after each.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{Build, Compiler, Program, Variant, copy_tree, once, ripgrep, short_hash, swift};

/// See `edits.toml`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    pub name: String,
    file: String,
    replace: Option<(String, String)>,
    function: Option<String>,
    statement: Option<String>,
    above: Option<String>,
    append: Option<String>,
}

impl Edit {
    /// The program's series of edits, each of which changes its code.
    pub fn series(program: Program) -> Result<Vec<Edit>> {
        let mut all: BTreeMap<String, Vec<Edit>> = toml::from_str(include_str!("edits.toml"))?;
        let name = match program {
            Program::Generated(_) => "generated".into(),
            _ => program.name(),
        };
        Ok(all.remove(&name).unwrap_or_default())
    }

    /// Moves every line of `file` down and changes nothing else.
    pub fn comment_atop(file: &str) -> Edit {
        Edit {
            name: format!("a comment atop {file}"),
            file: file.into(),
            replace: Some((String::new(), "/* One more line. */\n".into())),
            ..Edit::default()
        }
    }

    fn apply(&self, tree: &Path) -> Result<()> {
        let path = tree.join(&self.file);
        let mut text = fs::read_to_string(&path).unwrap_or_default();
        if let Some((old, new)) = &self.replace {
            ensure!(text.contains(old), "`{old}` is not in {}", self.file);
            text = text.replacen(old, new, 1);
        }
        if let (Some(function), Some(statement)) = (&self.function, &self.statement) {
            let start = text
                .find(&format!("\n{function}"))
                .context("no such function")?;
            let body = start + text[start..].find('{').context("no body")? + 1;
            text.insert_str(body, &format!("\n{statement}"));
            if let Some(above) = &self.above {
                text.insert_str(start, &format!("\n{above}\n"));
            }
        }
        if let Some(append) = &self.append {
            text += &format!("\n{append}\n");
        }
        Ok(fs::write(path, text)?)
    }
}

impl Variant {
    /// The program after each of `edits`, applied one on top of the other.
    pub fn build_edited(self, edits: &[Edit]) -> Result<Vec<Build>> {
        let base = self.build()?;
        let name = format!("edits-{}", short_hash(&format!("{edits:?}")));
        let root = once(base.dir.join(name), |root| {
            let tree = tempfile::tempdir()?;
            copy_tree(&self.program.sources(), tree.path())?;
            let mut previous = base.clone();
            for (step, edit) in edits.iter().enumerate() {
                edit.apply(tree.path()).context(edit.name.clone())?;
                let dir = root.join(step.to_string());
                fs::create_dir_all(&dir)?;
                previous = match self.program {
                    Program::Ripgrep => ripgrep::rebuild(self, tree.path(), &previous, dir)?,
                    Program::RegexParser => swift::rebuild(self, tree.path(), &previous, dir)?,
                    _ => {
                        let compiler = Compiler::new(self)?.editing(tree.path());
                        rebuild(&compiler, &previous, &edit.file, dir)?
                    }
                };
            }
            Ok(())
        })?;
        let steps = 0..edits.len();
        steps
            .map(|step| Build::load(root.join(step.to_string())))
            .collect()
    }
}

/// Compiles into `dir` the sources that are new since `previous` or that depend on `changed`.
fn rebuild(compiler: &Compiler, previous: &Build, changed: &str, dir: PathBuf) -> Result<Build> {
    let (mut objects, mut stale) = (Vec::new(), Vec::new());
    for source in compiler.sources()? {
        let name = compiler.object_name(&source);
        match previous.inputs().find(|object| object.ends_with(&name)) {
            Some(object) if !depends_on(object, changed)? => objects.push(object.to_owned()),
            _ => {
                objects.push(dir.join(name));
                stale.push(source);
            }
        }
    }
    compiler.compile_all(&stale, &dir)?;
    Build::save(&dir, &compiler.link_args(&objects))?;
    Build::load(dir)
}

fn depends_on(object: &Path, file: &str) -> Result<bool> {
    let rule = fs::read_to_string(object.with_extension("d"))?;
    Ok(rule.split_whitespace().any(|path| path == file))
}
