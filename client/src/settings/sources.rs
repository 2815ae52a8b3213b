//! Where settings come from, and which of those places is trusted with what.

use std::{
    collections::BTreeMap,
    env, fmt,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};

use crate::text;

pub const KEYS: [&str; 20] = [
    "server",
    "dir",
    "mode",
    "report",
    "record",
    "linker",
    "emit",
    "fallback",
    "timeout",
    "token",
    "tls_ca",
    "tls_cert",
    "tls_key",
    "shard_size",
    "minsize",
    "real_lines",
    "lto_object",
    "local_server",
    "namespace",
    "always_hash",
];

/// A checkout is somebody else's text: it names no program and holds no credential.
const USER_ONLY: [&str; 4] = ["linker", "token", "tls_cert", "tls_key"];
const CREDENTIALS: [&str; 3] = ["token", "tls_cert", "tls_key"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Environment,
    Project(PathBuf),
    User(PathBuf),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Environment => f.write_str("the environment"),
            Self::Project(file) | Self::User(file) => file.display().fmt(f),
        }
    }
}

#[derive(Clone)]
pub struct Value {
    pub text: String,
    pub origin: Origin,
}

impl Value {
    /// The value as a path. In a file, it is relative to that file's folder.
    pub fn path(&self) -> PathBuf {
        let in_home = self.text.strip_prefix("~/").zip(env::home_dir());
        match (in_home, &self.origin) {
            (Some((rest, home)), _) => home.join(rest),
            (None, Origin::Environment) => PathBuf::from(&self.text),
            (None, Origin::Project(file) | Origin::User(file)) => {
                file.parent().unwrap_or(file).join(&self.text)
            }
        }
    }
}

type Layer = BTreeMap<&'static str, Value>;

/// The value that wins for each key: the environment's, the project's, then the user's.
pub struct Sources {
    values: Layer,
    pub warnings: Vec<String>,
    /// Credentials were set, but the project chose who would have received them.
    pub credentials_withheld: bool,
}

impl Sources {
    pub fn load() -> Result<Self> {
        let mut warnings = Vec::new();
        let user = match user_file().filter(|file| file.exists()) {
            Some(file) => read_layer(&file, Origin::User(file.clone()), &mut warnings)?,
            None => Layer::new(),
        };
        let mut project = match project_file(&mut warnings) {
            Some(file) => read_layer(&file, Origin::Project(file.clone()), &mut warnings)?,
            None => Layer::new(),
        };
        // Where both name the same server, it is the user's own choice.
        let server = |layer: &Layer| layer.get("server").map(|value| value.text.clone());
        if server(&project) == server(&user) {
            project.remove("server");
        }
        let layers = [user, project, environment_layer()?];
        let mut values: Layer = layers.into_iter().flatten().collect();
        values.retain(|_, value| !value.text.is_empty());
        let credentials_withheld = withhold_credentials(&mut values);
        Ok(Self {
            values,
            warnings,
            credentials_withheld,
        })
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        debug_assert!(KEYS.contains(&key));
        self.values.get(key)
    }
}

pub fn variable(key: &str) -> String {
    format!("LTOD_{}", key.to_uppercase())
}

pub fn user_file() -> Option<PathBuf> {
    Some(user_folder("XDG_CONFIG_HOME", ".config")?.join("ltod/config.toml"))
}

/// The per-user server's `--config`.
pub fn server_file() -> Option<PathBuf> {
    Some(user_file()?.with_file_name("server.toml"))
}

/// The folder that an XDG variable names, or else one in the user's home.
pub fn user_folder(variable: &str, in_home: &str) -> Option<PathBuf> {
    let folder = env::var_os(variable).map(PathBuf::from);
    let folder = folder.filter(|folder| folder.is_absolute());
    folder.or_else(|| Some(env::home_dir()?.join(in_home)))
}

fn project_file(warnings: &mut Vec<String>) -> Option<PathBuf> {
    let working_directory = env::current_dir().ok()?;
    let mut files = working_directory
        .ancestors()
        .map(|folder| folder.join(".ltod.toml"));
    let (owner, file) = files.find_map(|file| Some((file.metadata().ok()?.uid(), file)))?;
    // Anyone can leave a file in a shared parent such as /tmp, and it would receive our code.
    let trusted = [0, rustix::process::geteuid().as_raw()].contains(&owner)
        || working_directory
            .metadata()
            .is_ok_and(|folder| folder.uid() == owner);
    if !trusted {
        warnings.push(format!(
            "ignoring {}, which belongs to another user",
            file.display()
        ));
    }
    trusted.then_some(file)
}

fn read_layer(file: &Path, origin: Origin, warnings: &mut Vec<String>) -> Result<Layer> {
    let mut layer = Layer::new();
    for (name, value) in parse_toml(file)? {
        let Some(key) = KEYS.into_iter().find(|key| *key == name) else {
            warnings.push(format!("{origin}: ignoring `{name}`, which is no setting"));
            continue;
        };
        if matches!(origin, Origin::Project(_)) && USER_ONLY.contains(&key) {
            let variable = variable(key);
            warnings.push(format!(
                "{origin}: ignoring `{key}`, which only your own settings file or {variable} may set"
            ));
            continue;
        }
        let text = match value {
            toml::Value::String(text) => text,
            toml::Value::Integer(_) | toml::Value::Boolean(_) => value.to_string(),
            _ => bail!("{origin}: `{key}` must be a string, a whole number or a truth value"),
        };
        let origin = origin.clone();
        layer.insert(key, Value { text, origin });
    }
    Ok(layer)
}

fn parse_toml(file: &Path) -> Result<toml::Table> {
    let text = text::read(file)?;
    // The parser's own message quotes the line, which may hold the token.
    text.parse().map_err(|error: toml::de::Error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = 1 + before.filter(|&byte| byte == b'\n').count();
        anyhow::anyhow!("{}:{line}: {}", file.display(), error.message())
    })
}

fn environment_layer() -> Result<Layer> {
    let mut layer = Layer::new();
    for key in KEYS {
        if let Some(text) = env::var_os(variable(key)) {
            let text = text.into_string().ok();
            let text = text.with_context(|| format!("{} is not UTF-8 text", variable(key)))?;
            let origin = Origin::Environment;
            layer.insert(key, Value { text, origin });
        }
    }
    Ok(layer)
}

fn withhold_credentials(values: &mut Layer) -> bool {
    let project_chose = ["server", "tls_ca"]
        .iter()
        .filter_map(|key| values.get(key))
        .any(|value| matches!(value.origin, Origin::Project(_)));
    let before = values.len();
    values.retain(|key, _| !(project_chose && CREDENTIALS.contains(key)));
    values.len() < before
}
