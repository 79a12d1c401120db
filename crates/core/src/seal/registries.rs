//! The mirrors and private registries that the user's package managers are set to.
//!
//! A workspace gets their settings without the logins. The proxy adds a login to each download, so that no
//! install script can read one.

mod cargo;
mod logins;
mod maven;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use reqwest::Url;

pub(super) use self::logins::Login;
use self::logins::Logins;
use self::maven::Maven;
use crate::base::mask::names_secret;
use crate::base::user_file::read_text;
use crate::base::{Host, HostRule};

/// From the home folder. Each has the variable that moves it, and its place below that.
const FILES: [(&str, &str, &str); 12] = [
    (".npmrc", "NPM_CONFIG_USERCONFIG", ""),
    (".yarnrc", "", ""),
    (".yarnrc.yml", "", ""),
    (".bunfig.toml", "", ""),
    (".pip/pip.conf", "", ""),
    (".config/pip/pip.conf", "PIP_CONFIG_FILE", ""),
    (".config/uv/uv.toml", "UV_CONFIG_FILE", ""),
    (".cargo/config.toml", "CARGO_HOME", "config.toml"),
    (".cargo/config", "CARGO_HOME", "config"),
    (".config/go/env", "GOENV", ""),
    (".gemrc", "", ""),
    (".condarc", "", ""),
];
/// Each with the file of a home folder that can take its place.
const SYSTEM_FILES: [(&str, &str); 5] = [
    ("/etc/npmrc", ".npmrc"),
    ("/usr/etc/npmrc", ".npmrc"),
    ("/usr/local/etc/npmrc", ".npmrc"),
    ("/etc/pip.conf", ".pip/pip.conf"),
    ("/etc/uv/uv.toml", ".config/uv/uv.toml"),
];
const CARGOS_CREDENTIALS: (&str, &str, &str) =
    (".cargo/credentials.toml", "CARGO_HOME", "credentials.toml");
/// How the lines begin that are comments, name a folder of the user's, or are about a login.
const LEFT_OUT: [&str; 7] =
    ["#", ";", "cache", "store-dir", "target-dir", "npmAlwaysAuth", "npmAuth"];
const CERTIFICATE_KEYS: [&str; 3] = ["cafile", "cainfo", "cert"];
const PROJECT_FILES: [&str; 4] = [".cargo/config.toml", ".npmrc", ".yarnrc.yml", "uv.toml"];
const VARIABLE_ENDINGS: [&str; 7] =
    ["GOPROXY", "INDEX", "INDEX_URL", "FIND_LINKS", "MIRROR", "REGISTRY", "REGISTRY_SERVER"];
const VARIABLE_STARTS: [&str; 8] =
    ["CARGO_", "COREPACK_", "GO", "NPM_CONFIG_", "PIP_", "PNPM_", "UV_", "YARN_"];

static URL: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"https?://[^\s"'<>,|]+"#).ok());
static LOGIN_IN_URL: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"://[^\s/"']+@"#).ok());
static VARIABLE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\$\{(?:env\.)?(\w+)\}").ok());

pub(super) struct Registries {
    logins: Logins,
    /// The files of certificates that the settings name.
    pub(super) certificates: Vec<PathBuf>,
    /// The system's settings that hold a login.
    pub(super) hidden: Vec<PathBuf>,
    /// What commands need to use the registries without their logins.
    pub(super) variables: Vec<(String, String)>,
    /// Each with its path from the home folder.
    files: Vec<(&'static str, String)>,
    maven: Maven,
    mavens_settings: String,
    /// The settings of Maven's installation, with their text without logins.
    pub(super) mavens_global: Option<(PathBuf, String)>,
}

impl Registries {
    /// A project's own files count only if it `is_trusted`.
    pub(super) fn of(host: &Host, is_trusted: bool) -> io::Result<Self> {
        let of_project =
            |name| if is_trusted { read(&host.project.join(name)) } else { Ok(String::new()) };
        let mut logins = Logins::default();
        let mavens_settings = read(&in_home(host, (maven::USERS_FILE, "", "")))?;
        let global_file = maven::global_file(host);
        // One that we may not read, a command may not either.
        let global = global_file.as_deref().and_then(|file| read(file).ok()).unwrap_or_default();
        let maven =
            Maven::read(&[&mavens_settings, &global, &of_project("pom.xml")?], host, &mut logins);
        let mavens_global = global_file.map(|file| (file, maven.copy(&global, None)));
        let mut registries = Self {
            logins,
            certificates: Vec::new(),
            hidden: Vec::new(),
            variables: Vec::new(),
            files: Vec::new(),
            mavens_global: mavens_global.filter(|_| maven::has_secrets(&global)),
            maven,
            mavens_settings,
        };
        for file in FILES {
            let text = read(&in_home(host, file))?;
            if !text.is_empty() {
                registries.add(file.0, &text, host);
                registries.files.push((file.0, text));
            }
        }
        for (path, name) in SYSTEM_FILES {
            let earlier = registries.logins.known.len();
            let text = read(path.as_ref()).unwrap_or_default();
            registries.add(name, &text, host);
            if registries.logins.known.len() > earlier {
                registries.hidden.push(path.into());
                registries.files.push((name, text));
            }
        }
        for name in PROJECT_FILES {
            registries.add(name, &of_project(name)?, host);
        }
        registries.add_variables(host);
        let credentials = read(&in_home(host, CARGOS_CREDENTIALS))?;
        let projects = of_project(".cargo/config.toml")?;
        let cargos = registries.files.iter().filter(|(name, _)| name.starts_with(".cargo"));
        let mut cargos = Vec::from_iter(cargos.map(|(_, text)| text.as_str()));
        cargos.extend([&*projects, &*credentials]);
        registries.variables = cargo::add_logins(&cargos, host, &mut registries.logins);
        registries.logins.add_netrc(&read(&host.absolute("~/.netrc"))?);
        Ok(registries)
    }

    pub(super) fn hosts(&self) -> impl Iterator<Item = HostRule> {
        self.logins.urls.iter().map(HostRule::of_url)
    }

    pub(super) fn logins(&self) -> &[Login] {
        &self.logins.known
    }

    fn add(&mut self, name: &str, text: &str, host: &Host) {
        let text = with_variables(text, host);
        let mut settings = BTreeMap::new();
        for line in text.lines().map(str::trim) {
            if line.starts_with(['#', ';']) || sets_proxy(line) {
                continue;
            }
            urls_in(line).for_each(|url| self.logins.add_url(url));
            if let Some((key, value)) = line.split_once('=') {
                settings.insert(key.trim(), value.trim().trim_matches('"'));
            }
        }
        self.logins.add_npm(&settings);
        if name == ".yarnrc.yml" {
            self.logins.add_yarn(&text);
        }
        for path in CERTIFICATE_KEYS.iter().filter_map(|key| settings.get(key)) {
            self.certificates.extend(Some(host.absolute(path)).filter(|it| it.is_file()));
        }
    }

    fn add_variables(&mut self, host: &Host) {
        for (name, value) in &host.variables {
            let name = name.to_string_lossy().to_uppercase();
            if VARIABLE_STARTS.iter().any(|start| name.starts_with(start))
                && VARIABLE_ENDINGS.iter().any(|ending| name.ends_with(ending))
            {
                urls_in(&value.to_string_lossy()).for_each(|url| self.logins.add_url(url));
            }
        }
    }

    /// The files for a workspace's home, whose proxy is at `port`.
    pub(super) fn settings_without_logins(&self, port: u16) -> Vec<(&'static str, String)> {
        let mut files =
            vec![(maven::USERS_FILE, self.maven.copy(&self.mavens_settings, Some(port)))];
        for (name, text) in &self.files {
            let lines = Vec::from_iter(text.lines().filter(|line| is_copied(line.trim_start())));
            files.push((name, without_logins(&lines.join("\n")) + "\n"));
        }
        files
    }
}

/// Empty if there is no such file.
fn read(path: &Path) -> io::Result<String> {
    if !path.is_file() {
        return Ok(String::new());
    }
    Ok(read_text(path).map_err(io::Error::other)?.unwrap_or_default())
}

/// Where the user has a file such as those of [`FILES`].
fn in_home(host: &Host, (name, variable, below): (&str, &str, &str)) -> PathBuf {
    match host.variable(variable).or(host.variable(&variable.to_lowercase())) {
        Some(path) => host.absolute(path).join(below).components().collect(),
        None => host.absolute(format!("~/{name}")),
    }
}

/// Whether a line of settings is of use in a workspace, and holds no login.
fn is_copied(line: &str) -> bool {
    let mut keys = line.rsplit(['=', ',']).skip(1).chain(line.split([' ', ':']).next());
    let is_left_out = LEFT_OUT.iter().any(|start| line.starts_with(start));
    !is_left_out && !sets_proxy(line) && !keys.any(names_secret)
}

fn with_variables(text: &str, host: &Host) -> String {
    replace(&VARIABLE, text, |name| host.variable(&name[1]).unwrap_or_default().to_owned())
}

/// `GOPROXY` names a mirror.
fn sets_proxy(line: &str) -> bool {
    let key = line.split(['=', ' ', ':']).next().unwrap_or_default().to_lowercase();
    key.ends_with("proxy") && !key.starts_with("go")
}

pub(crate) fn urls_in(text: &str) -> impl Iterator<Item = Url> {
    URL.iter()
        .flat_map(|url| url.find_iter(text))
        .filter_map(|found| Url::parse(found.as_str()).ok())
}

/// `text` without the names and passwords in its addresses.
pub fn without_logins(text: &str) -> String {
    replace(&LOGIN_IN_URL, text, |_| "://".to_owned())
}

fn replace(pattern: &Option<Regex>, text: &str, with: impl Fn(&Captures<'_>) -> String) -> String {
    pattern.as_ref().map(|it| it.replace_all(text, with).into_owned()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workspace_gets_the_mirrors_and_none_of_the_logins() {
        let home = tempfile::tempdir().unwrap();
        for (name, text) in [
            (
                ".npmrc",
                "\u{feff}@a:registry=https://npm.test/a/\r\n//npm.test/a/:_authToken=${T}\r\nproxy=http://proxy.test\r\n; _auth=dummy1\r\n\
                 //azure.test/:username=me\r\n//azure.test/:_password=ZHVtbXk=\r\n",
            ),
            (
                ".yarnrc.yml",
                "npmRegistryServer: https://yarn.test\nnpmAuthToken: dummy2\nnpmScopes:\n  a:\n    npmRegistryServer: https://scope.test\n    npmAuthIdent: me:dummy\n",
            ),
            (
                ".bunfig.toml",
                "[install]\nregistry = { url = \"https://bun.test\", token = \"dummy3\" }\n",
            ),
            (".pip/pip.conf", "[global]\nindex-url = http://me:dummy%404@pip.test:81/simple\n"),
            (
                ".m2/settings.xml",
                "<settings xmlns='http://schema.test'><!-- dummy0 --><servers><server><id>m</id><username>me</username><password>${env.T}</password></server></servers>\
                 <mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>https://maven.test/all</url></mirror></mirrors>\
                 <profiles><profile><properties><gpg.passphrase>dummy5</gpg.passphrase></properties></profile></profiles></settings>",
            ),
            (
                ".cargo/config.toml",
                "[registries.our-own]\nindex = 'sparse+https://cargo.test/index/'\n",
            ),
            (
                ".cargo/credentials.toml",
                "[registry]\ntoken = 'dummy9'\n[registries]\nour-own = { token = 'dummy10' }\n",
            ),
            (
                ".netrc",
                "machine go.test login me password dummy6\nmachine github.com login me password dummy7",
            ),
        ] {
            let path = home.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let variables = [
            ("HOME", home.path().to_str().unwrap()),
            ("T", "dummy8"),
            ("GOPROXY", "https://go.test,direct"),
        ];
        let host =
            Host::new(home.path(), variables.map(|(name, value)| (name.into(), value.into())))
                .unwrap();
        let registries = Registries::of(&host, false).unwrap();
        let allows = |name, port| registries.hosts().any(|rule| rule.matches(name, Some(port)));
        assert!(
            ["npm.test", "yarn.test", "bun.test", "maven.test", "go.test"]
                .iter()
                .all(|it| allows(it, 443))
        );
        assert!(allows("pip.test", 81) && !allows("proxy.test", 80) && !allows("github.com", 443));
        let logins = Vec::from_iter(
            registries.logins().iter().map(|it| format!("{} {}", it.prefix, it.header)),
        );
        let expected = [
            "https://maven.test/ Basic bWU6ZHVtbXk4",
            "https://azure.test/ Basic bWU6ZHVtbXk=",
            "https://npm.test/a/ Bearer dummy8",
            "https://yarn.test/ Bearer dummy2",
            "https://scope.test/ Basic bWU6ZHVtbXk=",
            "http://pip.test:81/ Basic bWU6ZHVtbXlANA==",
            "https://cargo.test/ dummy10",
            "https://go.test/ Basic bWU6ZHVtbXk2",
        ];
        assert_eq!(logins, expected);
        let copies =
            format!("{:?} {:?}", registries.settings_without_logins(1), registries.variables);
        assert!(
            copies.contains("http://pip.test:81/simple")
                && copies.contains("http://maven.test:443/all")
        );
        assert!(
            !copies.contains("dummy") && !copies.contains("T}") && !copies.contains("ZHVt"),
            "{copies}"
        );
    }
}
