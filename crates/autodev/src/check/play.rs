//! Plays a walk in a browser, with no model.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use codeauto_core::internal::browser::{Browser, DESKTOP_WIDTH, Failure, PHONE_WIDTH, Step};
use codeauto_core::internal::shell::Shell;
use codeauto_core::internal::text::{clip, fenced};

use super::services::ServiceStarter;
use crate::app::{SERVICES_FILE, Walk};
use crate::error::{Error, Result};

const MAX_PAGE_CHARS: usize = 4_000;

/// A JPEG at a phone's width, and one at a desktop's.
pub(crate) type Pictures = [Arc<[u8]>; 2];

/// How a walk has fared.
#[derive(Clone, Default)]
pub(crate) struct Played {
    pub(crate) failure: Option<String>,
    /// It has failed before its first step, because the application did not start.
    pub(crate) lacks_application: bool,
    /// The page at its end, what the browser has remarked, and the services' logs. It is all data.
    pub(crate) details: String,
    /// The errors and the failed requests of its pages.
    pub(crate) remarks: Vec<String>,
    /// Each that it came by, with the number of steps after which that was last there.
    pub(crate) buttons: BTreeMap<String, usize>,
    /// The names of what it has clicked with some effect.
    pub(crate) working: BTreeSet<String>,
    /// Of its end, or of where it has failed.
    pub(crate) pictures: Option<Pictures>,
}

/// Each walk gets its own services and its own browser, so that none depends on another.
pub(super) async fn play(
    walk: &Walk,
    browser: &Path,
    starter: &ServiceStarter,
    shell: &Shell,
) -> Result<Played> {
    let running = starter.start().await;
    let mut played = Played::default();
    match (&running.problem, running.services.application()) {
        (None, Some(address)) => {
            let mut browser =
                Browser::start(browser, shell, Some(address)).await.map_err(Error::Failed)?;
            let is_stuck = take_steps(walk, &mut browser, &mut played).await;
            played.remarks = browser.take_remarks();
            let mut lines = played.remarks.clone();
            if !is_stuck {
                lines.extend(
                    browser.tree().await.ok().map(|tree| clip(&tree.to_string(), MAX_PAGE_CHARS)),
                );
                played.pictures = take_pictures(&mut browser).await.ok();
            }
            played.details = lines.join("\n");
        }
        (problem, _) => {
            let missing = format!("{SERVICES_FILE} names no service with an http address");
            played.failure =
                Some(format!("It cannot begin: {}.", problem.as_ref().unwrap_or(&missing)));
            played.lacks_application = true;
        }
    }
    played.details = fenced(shell.redact(played.details + &running.logs()).trim());
    played.failure = played.failure.map(|text| shell.redact(text));
    played.remarks = played.remarks.into_iter().map(|text| shell.redact(text)).collect();
    running.stop().await;
    Ok(played)
}

/// Returns whether the browser has stopped answering.
async fn take_steps(walk: &Walk, browser: &mut Browser, played: &mut Played) -> bool {
    for (index, step) in walk.steps.iter().enumerate() {
        if let Err(failure) = take_step(step, index + 1, browser, played).await {
            played.failure = Some(format!("Step {} ({step}) fails. {failure}", index + 1));
            return matches!(failure, Failure::Stuck(_));
        }
    }
    false
}

async fn take_step(
    step: &Step,
    number: usize,
    browser: &mut Browser,
    played: &mut Played,
) -> std::result::Result<(), Failure> {
    let click = browser.take(step).await?;
    played.working.extend(click.filter(|click| click.has_effect).map(|click| click.name));
    match browser.tree().await {
        Ok(tree) => played.buttons.extend(tree.buttons().map(|name| (name.to_owned(), number))),
        // The page is being replaced by the next.
        Err(Failure::Step(_)) => {}
        Err(stuck) => return Err(stuck),
    }
    Ok(())
}

async fn take_pictures(browser: &mut Browser) -> std::result::Result<Pictures, Failure> {
    let desktop = browser.picture(Some(DESKTOP_WIDTH)).await?;
    Ok([browser.picture(Some(PHONE_WIDTH)).await?.into(), desktop.into()])
}
