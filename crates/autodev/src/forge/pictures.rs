//! Fetches the pictures that were uploaded with an issue.
//!
//! One on another server is left there. It may have changed since the issue was read, and its address
//! may lead into the user's own network.

use std::sync::LazyLock;

use codeauto_core::internal::host::write_unlisted;
use codeauto_core::internal::text::one_line;
use imagesize::ImageType;
use regex::Regex;
use url::Url;

use super::api::Forge;
use crate::disk;
use crate::error::Result;
use crate::git::Origin;
use crate::reporter::Reporter;

const MAX_PICTURES: usize = 20;
const MAX_ADDRESS_CHARS: usize = 200;

/// The form in which [`super::visible`] writes each.
static PICTURE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"!\[\]\(([^\s)]+)\)").ok());

pub(super) struct Saved {
    pub(super) address: String,
    /// From the repository's root, as `folder` is.
    pub(super) path: String,
}

/// `text` is what the issue at `page` shows.
pub(super) fn save(
    forge: &dyn Forge,
    page: &str,
    text: &str,
    origin: &Origin,
    folder: &str,
    reporter: &Reporter,
) -> Result<Vec<Saved>> {
    let mut saved = Vec::new();
    let page = Url::parse(page).ok();
    for (index, found) in PICTURE.iter().flat_map(|it| it.captures_iter(text)).enumerate() {
        let address = &found[1];
        let mut bytes = Vec::new();
        if let Some(page) = page.as_ref().filter(|_| index < MAX_PICTURES)
            && let Ok(url) = page.join(address)
        {
            bytes = forge.upload(page, &url)?.unwrap_or_default();
        }
        let Some(extension) = extension_of(&bytes) else {
            reporter.warn(format!(
                "The coder gets only the address of {}. It gets the first {MAX_PICTURES} pictures that were uploaded to the forge.",
                one_line(address, MAX_ADDRESS_CHARS)
            ));
            continue;
        };
        let path = format!("{folder}/picture-{}.{extension}", index + 1);
        let file = origin.file(&path);
        disk::naming(&file, write_unlisted(&file, &bytes))?;
        saved.push(Saved { address: address.to_owned(), path });
    }
    Ok(saved)
}

/// `None` if no model could look at it.
fn extension_of(bytes: &[u8]) -> Option<&'static str> {
    match imagesize::image_type(bytes).ok()? {
        ImageType::Png => Some("png"),
        ImageType::Jpeg => Some("jpg"),
        ImageType::Gif => Some("gif"),
        ImageType::Webp => Some("webp"),
        _ => None,
    }
}
