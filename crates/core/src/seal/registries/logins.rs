//! The addresses of the user's registries, and their logins in the forms in which package managers keep them.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use reqwest::Url;
use serde::Deserialize;

#[derive(Clone)]
pub(in crate::seal) struct Login {
    /// It holds for the addresses that begin so.
    pub(in crate::seal) prefix: Url,
    /// The value of the header `Authorization`.
    pub(in crate::seal) header: String,
}

#[derive(Default)]
pub(super) struct Logins {
    /// Of all registries, also those that need no login.
    pub(super) urls: Vec<Url>,
    pub(super) known: Vec<Login>,
}

/// `.yarnrc.yml`, and each scope or registry in it.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Yarn {
    npm_registry_server: Option<String>,
    npm_auth_token: Option<String>,
    npm_auth_ident: Option<String>,
    npm_scopes: BTreeMap<String, Yarn>,
    npm_registries: BTreeMap<String, Yarn>,
}

impl Logins {
    pub(super) fn add_url(&mut self, url: Url) {
        if !url.username().is_empty() || url.password().is_some() {
            let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            self.add_for_host(&url, basic(Vec::from_iter(percent_decode_str(&pair))));
        }
        self.urls.push(url);
    }

    /// It holds for the whole host, because an index has its packages under other paths.
    pub(super) fn add_for_host(&mut self, url: &Url, header: String) {
        if let Ok(prefix) = Url::parse(&url.origin().ascii_serialization()) {
            self.urls.push(prefix.clone());
            self.known.push(Login { prefix, header });
        }
    }

    /// From the keys and values of an `.npmrc`, such as `//npm.example.com/path/:_authToken`.
    pub(super) fn add_npm(&mut self, settings: &BTreeMap<&str, &str>) {
        for (key, value) in settings.iter().filter(|(_, value)| !value.is_empty()) {
            let Some((place, kind)) = key.rsplit_once(':') else { continue };
            let header = match kind {
                "_authToken" => format!("Bearer {value}"),
                "_auth" => format!("Basic {value}"),
                "_password" => {
                    let name = settings.get(&*format!("{place}:username")).unwrap_or(&"");
                    let Ok(password) = STANDARD.decode(value) else { continue };
                    basic([name.as_bytes(), b":", &password].concat())
                }
                _ => continue,
            };
            self.add_for_place(place, header);
        }
    }

    /// `place` is an address, which may lack its scheme.
    fn add_for_place(&mut self, place: &str, header: String) {
        let with = |scheme| Url::parse(&format!("{scheme}:{place}")).ok();
        let is_named = |plain: &Url| self.urls.iter().any(|url| url.origin() == plain.origin());
        let prefix = if place.starts_with("//") {
            with("http").filter(is_named).or_else(|| with("https"))
        } else {
            Url::parse(place).ok()
        };
        if let Some(prefix) = prefix {
            self.urls.push(prefix.clone());
            self.known.push(Login { prefix, header });
        }
    }

    /// Yarn itself says what is wrong with a file that cannot be read.
    pub(super) fn add_yarn(&mut self, text: &str) {
        let all: Yarn = serde_saphyr::from_str(text).unwrap_or_default();
        let usual = all.npm_registry_server.as_deref().unwrap_or("https://registry.yarnpkg.com");
        let mut entries = vec![(usual, &all)];
        for scope in all.npm_scopes.values() {
            entries.push((scope.npm_registry_server.as_deref().unwrap_or(usual), scope));
        }
        entries.extend(all.npm_registries.iter().map(|(place, entry)| (place.as_str(), entry)));
        for (place, entry) in entries {
            let header = match (&entry.npm_auth_token, &entry.npm_auth_ident) {
                (Some(token), _) => format!("Bearer {token}"),
                (None, Some(pair)) if pair.contains(':') => basic(pair),
                (None, Some(encoded)) => format!("Basic {encoded}"),
                (None, None) => continue,
            };
            self.add_for_place(place, header);
        }
    }

    /// Only the entries of registries count, and not those of GitHub or a mail server.
    pub(super) fn add_netrc(&mut self, text: &str) {
        for entry in text.split("machine").skip(1) {
            let words =
                Vec::from_iter(entry.split_whitespace().take_while(|word| *word != "default"));
            let after =
                |key: &str| words.windows(2).find(|pair| pair[0] == key).map(|pair| pair[1]);
            let url =
                self.urls.iter().find(|url| url.host_str() == words.first().copied()).cloned();
            if let (Some(url), Some(password)) = (url, after("password")) {
                let name = after("login").unwrap_or_default();
                self.add_for_host(&url, basic(format!("{name}:{password}")));
            }
        }
    }
}

pub(super) fn basic(name_and_password: impl AsRef<[u8]>) -> String {
    format!("Basic {}", STANDARD.encode(name_and_password))
}
