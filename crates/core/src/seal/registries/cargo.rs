//! Cargo keeps a registry's address and its token apart, under the registry's name.

use std::collections::BTreeMap;

use toml_edit::DocumentMut;

use super::logins::Logins;
use super::urls_in;
use crate::base::Host;

/// Cargo does not ask a registry that wants a login, unless it has some token. The proxy replaces it.
const STAND_IN: &str = "added-by-the-proxy";

/// `files` are the texts of Cargo's settings and credentials, the weakest first. Returns the variables with
/// which Cargo uses those registries in a workspace.
pub(super) fn add_logins(
    files: &[&str],
    host: &Host,
    logins: &mut Logins,
) -> Vec<(String, String)> {
    let mut settings = BTreeMap::new();
    // Cargo itself says what is wrong with a file that cannot be read.
    for file in files.iter().filter_map(|text| text.parse::<DocumentMut>().ok()) {
        let registries = file.get("registries").and_then(|table| table.as_table_like());
        for (name, registry) in registries.iter().flat_map(|table| table.iter()) {
            for key in ["index", "token"] {
                let variable = format!("CARGO_REGISTRIES_{name}_{key}");
                if let Some(value) = registry.get(key).and_then(|value| value.as_str()) {
                    settings.insert(variable.to_uppercase().replace('-', "_"), value.to_owned());
                }
            }
        }
    }
    for (name, value) in &host.variables {
        let name = name.to_string_lossy();
        if name.starts_with("CARGO_REGISTRIES_") {
            settings.insert(name.into_owned(), value.to_string_lossy().into_owned());
        }
    }
    let mut variables = Vec::new();
    for (name, token) in &settings {
        let Some(registry) = name.strip_suffix("_TOKEN") else { continue };
        let index = settings.get(&format!("{registry}_INDEX"));
        if let Some(url) = index.and_then(|index| urls_in(index).next()) {
            logins.add_for_host(&url, token.clone());
            variables.push((name.clone(), STAND_IN.to_owned()));
            variables.push((format!("{registry}_CREDENTIAL_PROVIDER"), "cargo:token".to_owned()));
        }
    }
    variables
}
