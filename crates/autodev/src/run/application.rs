//! Tries a project's services and the browser before a run, and tells a coder how to work with them.

use codeauto_core::internal::browser::{self, HOW_TO_GET};

use super::context::RunContext;
use crate::app::{self, SERVICES_FILE, Services, WALK_ENDING, Walk};
use crate::error::{Result, refuse};
use crate::gates::walks_in;
use crate::git::TreeId;
use crate::workspace::Workspace;

/// Returns what was tried, and how it fared.
pub(super) async fn try_services(
    cx: &RunContext,
    workspace: &mut Workspace,
    base: &TreeId,
) -> Result<String> {
    workspace.check_out_files(base)?;
    let folder = workspace.working_folder();
    let services = Services::in_folder(&folder).or_else(refuse)?;
    if services.all.is_empty() {
        if cx.users_files.paths().any(|path| Services::is_file(path, &cx.location.folder)) {
            return refuse(format!(
                "{SERVICES_FILE} counts only once it is committed. Commit it, or remove it."
            ));
        }
        if let Some(advice) = app::compose_advice(&folder) {
            cx.reporter.warn(advice);
        }
        return Ok(match suggestion(cx) {
            Some((source, text)) => format!(
                "none, so no page is tried. {source} suggests this {SERVICES_FILE}, for you to commit: {text}"
            ),
            None => "none".to_owned(),
        });
    }
    let checker = workspace.checker()?;
    let running = cx.meter.unless_halted(checker.service_starter().start()).await?;
    if let Some(problem) = &running.problem {
        let advice = app::compose_advice(&folder).map(|it| format!("\n{it}")).unwrap_or_default();
        return refuse(format!(
            "{problem}. Mend {SERVICES_FILE}, and commit it.{}{advice}",
            running.logs()
        ));
    }
    running.stop().await;
    let names = Vec::from_iter(services.all.iter().map(|service| service.name.as_str()));
    Ok(format!("{} got ready", names.join(" and ")))
}

/// `launch.json` is often in no commit, so this looks in the user's checkout.
fn suggestion(cx: &RunContext) -> Option<(&'static str, String)> {
    app::suggest(&cx.origin().git.workspace())
}

/// `None` if the project has no pages, and is to get none that we know of.
pub(super) async fn try_browser(
    cx: &RunContext,
    workspace: &mut Workspace,
    base: &TreeId,
) -> Result<Option<String>> {
    let git = &cx.repo().git;
    let services = Services::in_folder(&workspace.working_folder()).unwrap_or_default();
    let has_pages = services.application().is_some();
    if !has_pages && !cx.config.is_new_project {
        return Ok(None);
    }
    let walks = walks_in(git, base, &cx.location.folder)?;
    for path in &walks {
        Walk::read(git, base, path)?.or_else(refuse)?;
    }
    let Some(program) = &cx.browser else {
        if let Some(walk) = walks.first() {
            return refuse(format!(
                "no browser is installed, so walks such as {walk} cannot be played. {HOW_TO_GET}"
            ));
        }
        cx.reporter.note(format!(
            "No browser is installed, so nobody will see the pages that items change. {HOW_TO_GET}"
        ));
        return Ok(Some("none".to_owned()));
    };
    if has_pages {
        let shell = workspace.checker()?.shell;
        let started =
            cx.meter.unless_halted(browser::Browser::start(program, &shell, None)).await?;
        started.or_else(|problem| refuse(format!("{problem}\n{HOW_TO_GET}")))?;
    }
    Ok(Some(program.display().to_string()))
}

/// What a coder has to know of services and walks. It is empty in a project that has no use for them.
pub(super) fn instructions(cx: &RunContext, services: &Services) -> String {
    let mut lines = Vec::new();
    if !services.all.is_empty() {
        lines.push(format!(
            "The services of {SERVICES_FILE} run during your turn, and start anew with empty data for each check and walk. Commands have their addresses as NAME_URL. \
             They may go on with the code that they were started with, until you restart them with the tool services, if you have it."
        ));
    } else if cx.config.is_new_project {
        lines.push(format!(
            "If the project needs a server or a database, name those in {SERVICES_FILE}, in the order of starting. The controller then runs them for each check, so a test must not start another on that port.\n\
             {{\"services\": [{{\"name\": \"web\", \"command\": \"npm start\", \"url\": \"http://localhost:3000\"}}]}}\n\
             A service is ready when its port is open, and its command \"ready\" passes if it has one. A command \"seed\" runs then. \
             It gets PORT, and in SERVICE_DATA an empty folder for its data. All commands get each url as NAME_URL."
        ));
        if codeauto_sys::is_root() {
            lines.push("Commands run as root, and cannot become another user. Put `unshare -U` before a program that refuses root, as initdb and postgres do.".to_owned());
        }
    } else {
        return String::new();
    }
    if cx.browser.is_some() && (services.application().is_some() || services.all.is_empty()) {
        lines.push(format!(
            "If the item changes what a page shows or does, add a walk: a file such as walks/NAME{WALK_ENDING}, with steps as the browser tool takes them.\n\
             {{\"steps\": [{{\"open\": \"/\"}}, {{\"type\": \"Milk\", \"into\": \"Title\"}}, {{\"click\": \"button \\\"Add\\\"\"}}, {{\"expect\": \"1 note\"}}, {{\"expectNo\": \"No notes\"}}]}}\n\
             It uses what the item brings, as a person would, and ends where that shows. It should fail without your change, unless that is only one of style. Other steps are {{\"press\": \"Enter\"}} and {{\"width\": 390}}. \
             Each walk starts logged out, and is played again for every later item, so expect only what is meant to stay. Earlier walks are tests, and must pass as they are."
        ));
    }
    lines.join("\n")
}
