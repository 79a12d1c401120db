//! What a start says of settings that have no effect.

use std::io::{self, Write};

use codeauto_sys::fs::append_private;

use super::{FileReport, Settings};
use crate::base::text::digest;
use crate::base::{Events, Host};

/// It has a line for each unused key that has been named. It is a cache: without it they are named again.
const NAMED_FILE: &str = "named-keys";

/// A guard that does not hold is named at every start, and any other key once.
pub(crate) fn warn_of_unused(settings: &Settings, host: &Host, events: &Events) {
    for FileReport { path, held_back, unused, unenforced } in settings.files() {
        let file = host.show(path);
        if !held_back.is_empty() {
            let keys = held_back.join(", ");
            events.warn(format!(
                "{file} sets {keys}, which takes effect only after `codeauto trust`."
            ));
        }
        let mut keys = unused.clone();
        // If the cache cannot be written, the key is only named too often.
        keys.retain(|key| {
            unenforced.contains(key)
                || is_new(host, &format!("{} {key}", path.display())).unwrap_or(true)
        });
        if !keys.is_empty() {
            events.warn(format!("Of {file}, these are not used: {}.", keys.join(", ")));
        }
    }
    if !settings.hooks.unsupported.is_empty() {
        let hooks = settings.hooks.unsupported.join(", ");
        events.warn(format!("These hooks are not supported, and never run: {hooks}."));
    }
}

fn is_new(host: &Host, name: &str) -> io::Result<bool> {
    let file = host.home.join(NAMED_FILE);
    let line = format!("{}\n", digest(name.as_bytes()));
    if std::fs::read_to_string(&file).is_ok_and(|named| named.contains(&line)) {
        return Ok(false);
    }
    append_private(&file)?.write_all(line.as_bytes())?;
    Ok(true)
}
