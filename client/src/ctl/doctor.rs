//! `ltoctl doctor`.

use anyhow::{Context, Result, ensure};
use ltod_proto::PROTOCOL;

use crate::{
    VERSION,
    remote::{Admin, Start, chain, local_server_program, outage},
    settings::Settings,
    text, user_linker,
};

pub async fn run(settings: &Settings) -> Result<()> {
    let mut checks = vec![("server", check_server(&settings.impatient()).await)];
    let mut place = checks[0].1.is_ok().then(|| settings.server_name());
    if place.is_some() {
        outage::forget(settings);
    }
    let because = format!("because {} cannot be used", settings.server_name());
    if chain::has_stand_in(settings) {
        let stand_in = check_server(&settings.for_per_user_server()).await;
        place = place.or(stand_in
            .is_ok()
            .then(|| format!("the per-user server, {because}")));
        checks.push(("stand-in", stand_in));
    }
    let linker = check_linker(settings);
    let last_resort = settings
        .linker
        .as_ref()
        .filter(|_| settings.fallback && linker.is_ok());
    place = place.or(last_resort.map(|linker| format!("{}, {because}", linker.display())));
    checks.push(("linker", linker));
    let route = place.map(|place| format!("they go to {place}"));
    checks.push((
        "links",
        route.with_context(|| format!("they fail, {because}")),
    ));
    for (name, result) in &checks {
        text::print_stdout(match result {
            Ok(finding) => format!("ok       {name}: {finding}\n"),
            Err(problem) => format!("problem  {name}: {problem:#}\n"),
        });
    }
    ensure!(
        checks.iter().all(|(_, result)| result.is_ok()),
        "a check failed"
    );
    Ok(())
}

async fn check_server(settings: &Settings) -> Result<String> {
    let reach = match settings.server {
        Some(_) => "start it, or correct LTOD_SERVER and the LTOD_TLS_ settings",
        None if local_server_program().is_ok() => "remove that cause, or set LTOD_SERVER",
        None => "install ltod beside ld64.ltod, or set LTOD_SERVER",
    };
    let mut admin = Admin::connect(settings, Start::IfNeeded)
        .await
        .map_err(with_fix(reach))?;
    let access = "ask its operator for a token (LTOD_TOKEN) or a certificate (LTOD_TLS_CERT)";
    let info = admin.info().await.map_err(with_fix(access))?;
    let (name, version) = (settings.server_name(), &info.version);
    ensure!(
        info.protocol >= PROTOCOL,
        "{name} is ltod {version}, too old for this shim\n         fix: upgrade it to {VERSION}"
    );
    Ok(format!(
        "{name} is ltod {version} with LLVM {}; you have the {} role in namespace {}",
        info.llvm_version, info.role, info.namespace
    ))
}

fn check_linker(settings: &Settings) -> Result<String> {
    let Some(linker) = &settings.linker else {
        return Ok(
            "none is set, so a link that the server cannot do fails; see LTOD_LINKER".into(),
        );
    };
    let version = user_linker::version(linker)
        .with_context(|| linker.display().to_string())
        .map_err(with_fix("set LTOD_LINKER to Apple's ld or to ld64.lld"))?;
    Ok(format!("{} is {version}", linker.display()))
}

fn with_fix(fix: &str) -> impl Fn(anyhow::Error) -> anyhow::Error {
    move |problem| anyhow::anyhow!("{problem:#}\n         fix: {fix}")
}
