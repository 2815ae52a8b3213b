//! A link that `ltoctl` asks for, which has no linker to fall back on.

use anyhow::{Result, bail};
use ltod_proto::{Job, LinkRequest, Outcome, PROTOCOL, Status, Warming};

use crate::{
    failure::Cause,
    remote::{self, Conversation, Delivery, Start, Supplier},
    report::Report,
    settings::Settings,
};

/// A request for `job` alone.
pub fn for_job(job: Job) -> LinkRequest {
    LinkRequest {
        protocol: PROTOCOL,
        job: Some(job),
        ..LinkRequest::default()
    }
}

/// The outputs' digests, without their bytes. The link runs at low priority.
pub async fn digests(
    job: &Job,
    from_scratch: bool,
    supplier: &mut dyn Supplier,
    settings: &Settings,
) -> Result<Outcome> {
    let request = LinkRequest {
        warming: Some(Warming::default()),
        from_scratch,
        ..for_job(job.clone())
    };
    Ok(send(request, supplier, settings, &mut Report::default())
        .await?
        .outcome)
}

pub async fn send(
    request: LinkRequest,
    supplier: &mut dyn Supplier,
    settings: &Settings,
    report: &mut Report,
) -> Result<Delivery> {
    let connecting = tokio::spawn(remote::connect(settings.clone(), Start::IfNeeded));
    let delivery = Conversation {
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
