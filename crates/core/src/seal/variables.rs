//! The variables that a sealed command gets: those that builds need, and those that the user lists.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use super::registries::without_logins;
use crate::base::mask::names_secret;

/// In any letter case. None of these passes if its name is that of a secret.
const FOR_BUILDS: &str = "PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_* TZ CI NO_COLOR TMPDIR SOURCE_DATE_EPOCH \
    SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT TEMP TMP USERPROFILE APPDATA LOCALAPPDATA PROGRAMFILES PROGRAMDATA \
    SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE NIX_CC* NIX_CFLAGS* NIX_LDFLAGS* CURL_CA_BUNDLE REQUESTS_CA_BUNDLE GIT_SSL_CAINFO GIT_CONFIG_NOSYSTEM \
    AR CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS MAKEFLAGS LD_LIBRARY_PATH LIBRARY_PATH CPATH PKG_CONFIG_* CMAKE_* \
    SDKROOT DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET ASDF_* MISE_* CONDA_* \
    CARGO_* RUSTFLAGS RUSTDOCFLAGS RUST_* RUSTUP_* \
    NODE_* NPM_CONFIG_* PNPM_* YARN_* COREPACK_* NVM_* VOLTA_* BUN_* \
    PYTHON* PYTEST_* PYENV_* PIP_* UV_* POETRY_* VIRTUAL_ENV PRE_COMMIT_HOME \
    GO111MODULE GOARCH GOOS GOFLAGS GOPROXY GOPRIVATE GONOPROXY GONOSUMDB GOSUMDB GOINSECURE GOROOT GOTOOLCHAIN CGO_* \
    JAVA_HOME MAVEN_HOME ANDROID_HOME DOTNET_* RBENV_* GEM_PATH";
/// These would lead a tool out of its workspace's home, to a folder that it cannot write or read.
const PLACES_IN_HOME: &str = "CARGO_HOME NPM_CONFIG_CACHE NPM_CONFIG_USERCONFIG COREPACK_HOME YARN_CACHE_FOLDER \
    PIP_CACHE_DIR PIP_CONFIG_FILE UV_CACHE_DIR UV_CONFIG_FILE POETRY_CACHE_DIR PYTHONPYCACHEPREFIX";
/// The user's proxy is for ours to use, unless there is none.
const PROXIES: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY";

/// Whether a variable has one of these names, in any letter case. One may end in `*`.
pub(crate) fn is_among<'a>(name: &str, patterns: impl IntoIterator<Item = &'a str>) -> bool {
    let name = name.to_uppercase();
    patterns.into_iter().any(|pattern| {
        let pattern = pattern.trim().to_uppercase();
        pattern.strip_suffix('*').map_or(name == pattern, |start| name.starts_with(start))
    })
}

/// `is_enclosed` says that the command has a home and a proxy of ours.
pub(super) fn allowed(
    all: &BTreeMap<OsString, OsString>,
    listed: &[String],
    is_enclosed: bool,
) -> BTreeMap<OsString, OsString> {
    let mut allowed = BTreeMap::new();
    for (key, value) in all {
        let name = key.to_string_lossy();
        let is_replaced =
            is_among(&name, PLACES_IN_HOME.split(' ')) || name.to_uppercase().ends_with("_PROXY");
        let is_for_builds = is_among(&name, FOR_BUILDS.split(' ').chain(PROXIES.split(' ')))
            && !names_secret(&name)
            && !(is_enclosed && is_replaced);
        if is_among(&name, listed.iter().map(String::as_str)) {
            allowed.insert(key.clone(), value.clone());
        } else if is_for_builds {
            let plain = value.to_str().filter(|_| is_enclosed).map(without_logins);
            allowed.insert(key.clone(), plain.map_or_else(|| value.clone(), OsString::from));
        }
    }
    allowed
}

pub(super) fn of_proxy(port: u16, home: &Path) -> BTreeMap<OsString, OsString> {
    let address = format!("http://127.0.0.1:{port}");
    let mut variables = BTreeMap::new();
    for name in PROXIES.split(' ') {
        let value = if name == "NO_PROXY" { "localhost,127.0.0.1,::1" } else { &address };
        variables.insert(name.into(), value.into());
        variables.insert(name.to_lowercase().into(), value.into());
    }
    for name in ["YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"] {
        variables.insert(name.into(), address.clone().into());
    }
    // Java goes by neither these variables nor `HOME`.
    let mut options = format!("-Duser.home={}", home.display());
    for scheme in ["http", "https"] {
        options.push_str(&format!(" -D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}"));
    }
    for name in ["GRADLE_OPTS", "MAVEN_OPTS"] {
        variables.insert(name.into(), options.clone().into());
    }
    variables
}
