//! From resolved bitcode to native objects: planned from summaries where that can be done, and
//! through LLVM's own LTO where it cannot.

mod generated;
mod optimizer;
mod outlining;
mod provenance;
mod shard_job;
mod summaries;
mod timing;
mod verify;
mod waves;

use std::time::Instant;

use anyhow::{Result, bail};
use futures::future::try_join;
use ltod_exec::Failure;
use ltod_jobs::{Reply, Request};
use ltod_plan::{Linking, Settings};
use ltod_proto::Progress;
use ltod_shared::{Key, ld64::llvm_options};
use rustc_hash::FxHashSet;
use tokio::task::block_in_place;

pub use generated::{Generated, GeneratedObject, Mode, Run};
pub use provenance::{Definition, Form, Makeup};
pub use summaries::Anticipation;

use self::{
    shard_job::Rejected,
    waves::{Cut, FITS_ONE_SHARD, FitsOneShard, Source, Unplanned},
};
use crate::{
    Client,
    error::{failed, unsupported},
    options::{Folding, LtoOptions, Merging},
    read::{Inputs, Object},
    resolve::Module,
    workspace::Workspace,
};

pub struct Lto<'a> {
    pub options: &'a LtoOptions,
    pub inputs: &'a Inputs,
    pub workspace: &'a Workspace,
    pub client: &'a dyn Client,
}

impl Lto<'_> {
    /// Without `merging`, it plans if it can.
    pub async fn run(&self, modules: &[Module], merging: Option<Merging>) -> Result<Generated> {
        self.progress("optimize", 0, 0);
        let key = self.key(modules, merging.as_ref())?;
        let known = key.map(|key| block_in_place(|| Generated::recall(self.workspace, &key)));
        if let Some(known) = known.transpose()?.flatten() {
            return Ok(known);
        }
        let generated = self.generate(modules, merging).await;
        if generated
            .as_ref()
            .is_ok_and(|it| it.first_error().is_some())
        {
            self.check_llvm_options().await?;
        }
        let mut generated = generated.map_err(|error| match error.downcast() {
            Ok(Rejected(why)) => failed(why),
            Err(other) => other,
        })?;
        let is_listed = |object: &GeneratedObject| !object.listing.is_empty();
        if generated.objects.iter().any(is_listed) && generated.first_error().is_none() {
            let settings = ltod_outline::Settings {
                strings_are_merged: (self.options.sharding).is_some_and(|it| it.strings_are_merged),
                functions_are_folded: self.options.folding != Folding::Off,
            };
            block_in_place(|| outlining::outline(&mut generated, settings, self.workspace))?;
        }
        Ok(Generated { key, ..generated })
    }

    /// Another linker's LLVM may have an option that ours lacks.
    async fn check_llvm_options(&self) -> Result<()> {
        for option in &self.options.code.llvm_args {
            let request = Request::FindOption(llvm_options::name_of(option).to_owned());
            if let Reply::Known(false) = self.workspace.inspect(request).await? {
                return Err(unsupported(format!(
                    "-mllvm {option} is unknown to LLVM 22"
                )));
            }
        }
        Ok(())
    }

    fn key(&self, modules: &[Module], merging: Option<&Merging>) -> Result<Option<Key>> {
        let mut key = Key::builder("generated")
            .field(self.workspace.identity.0.0)
            .field(format!("{:?} {merging:?}", self.options));
        for module in modules {
            let Object { name, digest, .. } = self.object(module);
            let verdicts = postcard::to_stdvec(&(module.object, &module.resolutions))?;
            key = key.field(name).field(digest.0).field(verdicts);
        }
        Ok(self.options.cacheable().then(|| key.finish()))
    }

    async fn generate(&self, modules: &[Module], merging: Option<Merging>) -> Result<Generated> {
        let has_full_lto = modules.iter().any(|module| !self.is_thin(module));
        let mut provenance = None;
        let reason = match (merging, self.options.sharding) {
            (Some(Merging::Because(reason)), _) => Some(reason),
            (None, Some(settings)) if has_full_lto => match self
                .plan(modules, settings)
                .await
                .map_err(anyhow::Error::downcast)
            {
                Ok(generated) => return Ok(generated),
                Err(Ok(FitsOneShard(known))) => {
                    provenance = Some(known);
                    Some(FITS_ONE_SHARD.to_owned())
                }
                Err(Err(error)) => Some(self.reason_to_merge(error, modules).await?),
            },
            _ => None,
        };
        let mut generated = self.optimize(modules).await?;
        if let Some(known) = provenance.filter(|_| generated.mode.is_none()) {
            generated.provenance = known;
        }
        if has_full_lto {
            let is_small = generated.mode.is_none() && self.options.sharding.is_some();
            generated.mode = generated.mode.or(Some(Mode::Exact));
            generated.mode_reason = is_small.then(|| FITS_ONE_SHARD.to_owned()).or(reason);
        }
        Ok(generated)
    }

    /// Only the merged module has LLVM's checks of the inputs, which repair one or say what is
    /// wrong. It may also remove the code that a shard fails on.
    async fn reason_to_merge(&self, error: anyhow::Error, modules: &[Module]) -> Result<String> {
        if let Some(Rejected(why)) = error.downcast_ref() {
            return Ok(format!("a planned shard failed: {}", why.trim_end()));
        }
        if let Some(Failure::Crashed { .. }) = error.downcast_ref() {
            let digests = modules.iter().map(|module| self.object(module).digest);
            let is_clean = match verify::pending(self.workspace, digests)? {
                Some(pending) => verify::all_clean(self.workspace, pending).await?,
                None => false,
            };
            if !is_clean {
                return Ok("an input is not valid IR".to_owned());
            }
        }
        Ok(error.downcast::<Unplanned>()?.0)
    }

    async fn plan(&self, modules: &[Module], settings: Settings) -> Result<Generated> {
        let tests_types = |module: &&Module| self.object(module).table().tests_types;
        if let Some(module) = modules.iter().find(tests_types) {
            let name = &self.object(module).name;
            bail!(Unplanned(format!(
                "{name} uses devirtualization or control-flow integrity"
            )));
        }
        let (thin, full) = self.divide(modules);
        let started = Instant::now();
        let digests: Vec<_> = full.iter().map(|it| self.object(it).digest).collect();
        let summaries = summaries::load(self.workspace, &digests).await?;
        let mut generated = Generated::default();
        generated.time("summarize", started);

        let sources = full.iter().zip(&summaries).map(|(module, summary)| Source {
            name: &self.object(module).name,
            summary,
            linking: Linking::Input(&self.object(module).table().symbols, &module.resolutions),
        });
        let origin = |_: &[u8], module: u32| Some(full[module as usize].object);
        let cut = Cut {
            lto: self,
            sources: sources.collect(),
            settings,
            origin: &origin,
        };
        let thin = async {
            match thin.is_empty() {
                true => Ok(Generated::default()),
                false => self.optimize(&thin).await,
            }
        };
        let ((), thin) = try_join(cut.compile(&mut generated), thin).await?;
        if let Some(error) = generated.first_error() {
            bail!(Rejected(error.to_owned()));
        }
        generated.append(thin);
        generated.mode = Some(Mode::Planned);
        Ok(generated)
    }

    /// The ThinLTO modules, and the others. To each kind, the other is like native code.
    fn divide(&self, modules: &[Module]) -> (Vec<Module>, Vec<Module>) {
        let (mut thin, mut full): (Vec<_>, Vec<_>) =
            modules.iter().cloned().partition(|it| self.is_thin(it));
        if !thin.is_empty() {
            self.expose(&mut thin, &full);
            self.expose(&mut full, &thin);
        }
        (thin, full)
    }

    fn expose(&self, modules: &mut [Module], others: &[Module]) {
        let symbols = |module: &Module| self.object(module).table().symbols.iter();
        let mentioned = others.iter().flat_map(symbols).map(|it| &it.name);
        let mentioned: FxHashSet<_> = mentioned.collect();
        for module in modules {
            for (symbol, resolution) in symbols(module).zip(&mut module.resolutions) {
                resolution.visible_to_native |= mentioned.contains(&symbol.name);
            }
        }
    }

    fn object(&self, module: &Module) -> &Object {
        &self.inputs.objects[module.object]
    }

    fn is_thin(&self, module: &Module) -> bool {
        self.object(module).table().thin
    }

    fn progress(&self, phase: &str, done: usize, total: usize) {
        self.client.progress(Progress {
            phase: phase.to_owned(),
            done: done as u32,
            total: total as u32,
        });
    }
}
