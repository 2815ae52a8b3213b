//! The places to link, in turn: the configured server, then the per-user one.

use anyhow::Result;

use super::{local_server, outage};
use crate::{
    failure::{Cause, Handover},
    report::Report,
    settings::Settings,
    text,
    user_linker::tally,
};

const PER_USER: &str = "per-user";

pub fn has_stand_in(settings: &Settings) -> bool {
    settings.server.is_some()
        && settings.fallback
        && settings.local_server
        && local_server::program().is_ok()
}

/// `link` gets the settings for each place. If none will do, the error is a [`Handover`].
pub fn link<T>(
    settings: &Settings,
    report: &mut Report,
    mut link: impl FnMut(&Settings, &mut Report) -> Result<T>,
) -> Result<T> {
    let url = settings
        .server
        .as_ref()
        .map(|uri| uri.to_string().trim_end_matches('/').to_owned());
    let has_stand_in = has_stand_in(settings);
    let has_linker = url.is_some() && settings.fallback && settings.linker.is_some();
    report.server = url.or(Some(PER_USER.into()));
    if !has_stand_in && !has_linker {
        return link(settings, report);
    }
    let remembered = outage::reason(settings);
    let is_news = remembered.is_none();
    let reason = match remembered {
        Some(reason) => reason,
        None => match link(&settings.impatient(), report).map_err(servers_fault) {
            Ok(linked) => return Ok(linked),
            Err(Err(error)) => return Err(error),
            Err(Ok(Handover {
                reason, is_outage, ..
            })) => {
                // Without the memory, the next link only waits as this one did.
                let _ = is_outage.then(|| outage::remember(settings, &reason));
                reason
            }
        },
    };
    let why = format!("cannot use {}: {reason}", settings.server_name());
    (report.server, report.server_reason) = (None, Some(why.clone()));
    if !has_stand_in {
        return Err(Cause::Server.because(reason));
    }
    if is_news {
        text::warning(format_args!("{why}; linking with the per-user server"));
    }
    match link(&settings.for_per_user_server(), report).map_err(servers_fault) {
        Err(Ok(too)) => {
            Err(Cause::Server.because(format!("{reason}; nor the per-user server: {too}")))
        }
        ended => {
            let _ = tally::add_untold(&settings.dir, "per_user_server");
            report.server = Some(PER_USER.into());
            ended.map_err(|error| error.map_or_else(|other| other, Into::into))
        }
    }
}

fn servers_fault(error: anyhow::Error) -> Result<Handover> {
    match error.downcast_ref() {
        Some(Handover {
            cause: Cause::Server,
            ..
        }) => error.downcast(),
        _ => Err(error),
    }
}
