//! The pictures of an item's walks, from before and after its change, as a part of the HTML report.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use maud::{Markup, html};

use crate::state::{Store, Walked};

/// The page has to stay one that a browser opens.
const MAX_BYTES: usize = 64 << 20;

pub(super) struct Gallery<'a> {
    store: &'a Store,
    bytes: usize,
}

impl<'a> Gallery<'a> {
    pub(super) fn new(store: &'a Store) -> Self {
        Self { store, bytes: 0 }
    }

    pub(super) fn of_walk(&mut self, walk: &Walked) -> Markup {
        let mut figures = Vec::new();
        for (index, device) in [(1, "desktop"), (0, "phone")] {
            for (moment, names) in [("Before", &walk.before), ("After", &walk.after)] {
                let caption = format!("{moment}, {device}");
                let picture = self.picture(names.as_ref().map(|names| &*names[index]), &caption);
                figures.push(html! { figure { figcaption.dim { (caption) } .frame tabindex="0" { (picture) } } });
            }
        }
        html! { .pictures { @for figure in figures { (figure) } } }
    }

    fn picture(&mut self, name: Option<&str>, caption: &str) -> Markup {
        let Some(name) = name else { return html! { p.dim { "No page could be shown." } } };
        let file = self.store.picture(name);
        match fs_err::read(&file) {
            Ok(_) if self.bytes > MAX_BYTES => html! { p.dim { "It is in " (file.display()) } },
            Ok(bytes) => {
                self.bytes += bytes.len();
                html! { img alt=(caption) src={ "data:image/jpeg;base64," (STANDARD.encode(bytes)) }; }
            }
            Err(_) => html! { p.dim { "The picture has been removed." } },
        }
    }
}
