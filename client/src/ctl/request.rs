//! A link that `ltoctl` asks for, which has no linker to fall back on.

use anyhow::{Result, bail};
use ltod_proto::{Job, LinkRequest, PROTOCOL, Status, Warming};

use crate::{
    failure::Cause,
    remote::{self, Delivery, Session, Start, Supplier},
    report::Report,
    settings::Settings,
};

pub async fn send(
    job: Job,
    warming: Option<&Warming>,
    supplier: &mut dyn Supplier,
    settings: &Settings,
    report: &mut Report,
) -> Result<Delivery> {
    let (job, warming) = (Some(job), warming.cloned());
    let request = LinkRequest {
        protocol: PROTOCOL,
        job,
        held: Vec::new(),
        warming,
    };
    let connecting = tokio::spawn(remote::connect(settings.clone(), Start::IfNeeded));
    let delivery = Session {
        settings,
        supplier,
        report,
    }
    .link(connecting, &request)
    .await?;
    let Delivery { outcome, .. } = &delivery;
    if outcome.status() != Status::Linked {
        let said = String::from_utf8_lossy(&outcome.stderr);
        bail!(Cause::Input.because(format!(
            "the link fails: {}{}",
            outcome.unsupported,
            said.trim_end()
        )));
    }
    Ok(delivery)
}
