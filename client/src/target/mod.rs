//! The link's architecture and platform, from whichever of ld64's many ways gave them.

mod object;

use std::{env, fs, path::Path};

use anyhow::Result;
use ltod_shared::platform::{self, PLATFORMS};

pub use self::object::ObjectTarget;
use ltod_shared::ld64::flag;

use crate::{
    command_line::CommandLine,
    failure::Cause,
    inputs::{self, layout::Kind},
};

/// What the server links.
pub const ARCHITECTURES: [&str; 2] = ["arm64", "x86_64"];

const DEPLOYMENT_VARIABLES: [(&str, &str); 4] = [
    ("MACOSX_DEPLOYMENT_TARGET", "macos"),
    ("IPHONEOS_DEPLOYMENT_TARGET", "ios"),
    ("TVOS_DEPLOYMENT_TARGET", "tvos"),
    ("WATCHOS_DEPLOYMENT_TARGET", "watchos"),
];

pub struct Platform {
    name: &'static str,
    minimum: String,
    sdk: Option<String>,
}

pub struct Target {
    pub arch: String,
    /// The values of each `-platform_version`. A library for both macOS and Catalyst has two.
    platforms: Vec<[String; 3]>,
}

impl Target {
    pub fn infer(line: &CommandLine, paths: &[String]) -> Result<Self> {
        let objects = |arch| {
            paths
                .iter()
                .filter_map(move |path| first_object(path, arch))
        };
        let arch = match line.last(flag::ARCH) {
            Some(arch) => arch.to_owned(),
            None => objects(None).next().ok_or_else(|| not_given("-arch"))?.arch,
        };
        if !ARCHITECTURES.contains(&arch.as_str()) {
            return Err(Cause::Input.because(format!("ltod cannot link for -arch {arch}")));
        }
        let mut platforms = platforms_from_flags(line)?;
        if platforms.is_empty() {
            let compiled_for = || objects(Some(&arch)).find_map(|object| object.platform);
            let platform = platform_from_environment().or_else(compiled_for);
            platforms.push(platform.ok_or_else(|| not_given("-platform_version"))?);
        }
        let platforms = platforms
            .into_iter()
            .map(|platform| platform.complete(line, &arch));
        Ok(Self {
            platforms: platforms.collect(),
            arch,
        })
    }

    /// The flags that say all of this, each with its values.
    pub fn flags(&self) -> impl Iterator<Item = (&'static str, Vec<String>)> {
        let platforms = self
            .platforms
            .iter()
            .map(|values| ("-platform_version", values.to_vec()));
        std::iter::once(("-arch", vec![self.arch.clone()])).chain(platforms)
    }

    /// Whether [`Target::flags`] takes the place of this option.
    pub fn replaces(option: &str) -> bool {
        flag::is_among(
            option,
            &[flag::ARCH, flag::PLATFORM_VERSION, flag::SDK_VERSION],
        ) || option.ends_with("_version_min")
    }
}

impl Platform {
    fn complete(self, line: &CommandLine, arch: &str) -> [String; 3] {
        let Self { name, minimum, sdk } = self;
        // The older flags had no names for simulators: an Intel processor implied one.
        let simulator = platform_name(&format!("{name}-simulator"));
        let simulator = simulator.filter(|_| arch == "x86_64" && !line.has(flag::PLATFORM_VERSION));
        let sdk = sdk
            .or_else(|| line.last(flag::SDK_VERSION).map(String::from))
            .or_else(|| line.each(flag::SYSLIBROOT).find_map(version_in_sdk_name))
            .unwrap_or_else(|| minimum.clone());
        // Apple's linker, which may finish the link, takes no bare major version.
        let [minimum, sdk] = [minimum, sdk].map(|it| if it.contains('.') { it } else { it + ".0" });
        [simulator.unwrap_or(name).to_owned(), minimum, sdk]
    }
}

pub fn is_for_driverkit(line: &CommandLine) -> bool {
    platforms_from_flags(line).is_ok_and(|all| all.iter().any(|it| it.name == "driverkit"))
}

fn not_given(option: &str) -> anyhow::Error {
    Cause::Input.because(format!("{option} is missing, and no object file tells it"))
}

fn platforms_from_flags(line: &CommandLine) -> Result<Vec<Platform>> {
    let mut platforms: Vec<Platform> = Vec::new();
    for argument in &line.arguments {
        let (name, minimum, sdk) = match (argument.name(), &argument.values[..]) {
            (option, [name, minimum, sdk]) if option == flag::PLATFORM_VERSION => {
                (name.as_str(), minimum, Some(sdk))
            }
            (option, [minimum]) if option.ends_with("_version_min") => {
                (option[1..].trim_end_matches("_version_min"), minimum, None)
            }
            _ => continue,
        };
        let name = platform_name(name)
            .ok_or_else(|| Cause::Flag.because(format!("unknown platform: {name}")))?;
        let earlier = platforms
            .extract_if(.., |platform| platform.name == name)
            .last();
        let sdk = sdk.cloned().or_else(|| earlier?.sdk);
        platforms.push(Platform {
            name,
            minimum: minimum.clone(),
            sdk,
        });
    }
    Ok(platforms)
}

fn platform_from_environment() -> Option<Platform> {
    DEPLOYMENT_VARIABLES
        .into_iter()
        .find_map(|(variable, name)| {
            let minimum = env::var(variable)
                .ok()
                .filter(|minimum| !minimum.is_empty())?;
            Some(Platform {
                name,
                minimum,
                sdk: None,
            })
        })
}

/// The canonical name for a platform's number, or for any spelling of its name.
fn platform_name(given: &str) -> Option<&'static str> {
    if let Ok(number) = given.parse() {
        return Some(platform::Platform::numbered(number)?.name);
    }
    let letters = |name: &str| name.to_lowercase().replace(['-', '_', ' '], "");
    let given = letters(given)
        .replace("macosx", "macos")
        .replace("visionos", "xros");
    let given = given
        .strip_suffix("sim")
        .map_or(given.clone(), |name| format!("{name}simulator"));
    let mut names = PLATFORMS.iter().map(|known| known.name);
    names.find(|name| letters(name) == given)
}

/// `14.2` for `…/MacOSX14.2.sdk`.
fn version_in_sdk_name(root: &str) -> Option<String> {
    let name = Path::new(root)
        .file_name()?
        .to_str()?
        .strip_suffix(".sdk")?;
    let version = name.trim_matches(|c: char| !c.is_ascii_digit());
    (!version.is_empty()).then(|| version.to_owned())
}

fn first_object(path: &str, arch: Option<&str>) -> Option<ObjectTarget> {
    let layout = inputs::read_layout(path, arch).ok()?;
    let mut parts = layout.parts.iter();
    let part = parts.find(|part| matches!(part.kind, Kind::Bitcode | Kind::Object))?;
    ObjectTarget::of(&part.span.read(&fs::File::open(path).ok()?).ok()?)
}
