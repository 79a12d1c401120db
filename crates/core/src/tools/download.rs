//! What the web tools share: following redirects, with permission for every hop.

use reqwest::Url;
use reqwest::header::LOCATION;

use super::{ToolContext, ToolError};
use crate::base::address::{host_of, is_private, is_private_host};
use crate::permissions::{Bounds, Effect};
use crate::web::{self, Page};

const MAX_REDIRECTS: usize = 10;

/// The gate has seen `url` itself. It is asked about each other host on the way, and about each name
/// that resolves to a private address. `is_users_choice` exempts the first host from the latter.
pub(super) async fn download(
    mut url: Url,
    is_users_choice: bool,
    context: &ToolContext,
) -> Result<Page, ToolError> {
    if !context.env.shell.sandbox.has_network() {
        return Err("The network is turned off.".into());
    }
    let mut allowed_sites = vec![site_of(&url)];
    let mut allowed_private_names = Vec::new();
    if is_users_choice {
        allowed_private_names.push(host_of(&url));
    }
    for _ in 0..=MAX_REDIRECTS {
        if !allowed_sites.contains(&site_of(&url)) {
            let permission = context.require(Effect::fetch(&url)).await;
            permission.map_err(|denial| format!("It redirects to {url}. {denial}"))?;
            allowed_sites.push(site_of(&url));
        }
        let host = host_of(&url);
        if let Some(seal) = context.env.shell.sandbox.seal() {
            let checked = seal.check_host(&host, url.port_or_known_default(), false);
            checked.map_err(|reason| format!("Permission denied: {reason}."))?;
        }
        let addresses = web::look_up(&url, &context.env.host).await?;
        if addresses.iter().any(|address| is_private(address.ip()))
            && !is_private_host(&host)
            && !allowed_private_names.contains(&host)
        {
            context.require(Effect::Fetch { host: host.clone(), is_private: true }).await?;
            allowed_private_names.push(host);
        }
        let failed = |error| format!("{url}: {}", codeauto_llm::root_cause(&error));
        let response = web::send(&url, &addresses).await.map_err(failed)?;
        let location = match response.headers().get(LOCATION) {
            Some(location) if response.status().is_redirection() => location,
            _ => return Ok(Page::read(response).await.map_err(failed)?),
        };
        let target = url.join(&String::from_utf8_lossy(location.as_bytes()));
        url = web::parse_url(target.map_err(|error| format!("Bad redirect: {error}"))?.as_str())?;
    }
    Err(format!("It redirects more than {MAX_REDIRECTS} times.").into())
}

/// What one permission covers: a public host, or one port of a private one.
fn site_of(url: &Url) -> (String, Option<u16>) {
    let host = host_of(url);
    let port = if is_private_host(&host) { url.port_or_known_default() } else { None };
    (host, port)
}
