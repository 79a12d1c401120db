//! The mirrors and private registries that the user's package managers are set to.
//!
//! A workspace gets their settings without the logins. The proxy adds a login to each download, so that no
//! install script can read one.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};
use reqwest::Url;

use crate::base::mask::names_secret;
use crate::base::user_file::read_text;
use crate::base::{Host, HostRule};

/// From the home folder. Each has the variable that moves it, and its place below that.
const FILES: [(&str, &str, &str); 13] = [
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
    (MAVEN, "", ""),
];
const MAVEN: &str = ".m2/settings.xml";
/// Each with the file of a home folder that can take its place.
const SYSTEM_FILES: [(&str, &str); 5] = [
    ("/etc/npmrc", ".npmrc"),
    ("/usr/etc/npmrc", ".npmrc"),
    ("/usr/local/etc/npmrc", ".npmrc"),
    ("/etc/pip.conf", ".pip/pip.conf"),
    ("/etc/uv/uv.toml", ".config/uv/uv.toml"),
];
const CERTIFICATE_KEYS: [&str; 3] = ["cafile", "cainfo", "cert"];
const PROJECT_FILES: [&str; 4] = [".cargo/config.toml", ".npmrc", ".yarnrc.yml", "uv.toml"];
const VARIABLE_ENDINGS: [&str; 7] =
    ["GOPROXY", "INDEX", "INDEX_URL", "FIND_LINKS", "MIRROR", "REGISTRY", "REGISTRY_SERVER"];
const VARIABLE_STARTS: [&str; 8] =
    ["CARGO_", "COREPACK_", "GO", "NPM_CONFIG_", "PIP_", "PNPM_", "UV_", "YARN_"];

static URL: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"https?://[^\s"'<>,|]+"#).ok());
static LOGIN_IN_URL: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"://[^\s/"']+@"#).ok());
static VARIABLE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\$\{(\w+)\}").ok());
/// What of Maven's settings holds logins, or is replaced by ours.
static MAVENS_OWN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let parts = ["servers", "proxies", "localRepository", "properties"]
        .map(|it| format!("<{it}>.*?</{it}>|<{it} ?/>"));
    Regex::new(&format!("(?s)<!--.*?-->|{}", parts.join("|"))).ok()
});

#[derive(Clone)]
pub(super) struct Login {
    /// It holds for the addresses that begin so.
    pub(super) prefix: Url,
    /// The value of the header `Authorization`.
    pub(super) header: String,
}

#[derive(Default)]
pub(super) struct Registries {
    urls: Vec<Url>,
    pub(super) logins: Vec<Login>,
    /// The files of certificates that the settings name.
    pub(super) certificates: Vec<PathBuf>,
    /// The system's settings that hold a login.
    pub(super) hidden: Vec<PathBuf>,
    /// Each with its path from the home folder.
    files: Vec<(&'static str, String)>,
}

impl Registries {
    /// A project's own files count only if it `is_trusted`.
    pub(super) fn of(host: &Host, is_trusted: bool) -> io::Result<Self> {
        let read = |path: &Path| read_text(path).map_err(io::Error::other);
        let mut registries = Self::default();
        for (name, variable, below) in FILES {
            let moved = host.variable(variable).or(host.variable(&variable.to_lowercase()));
            let moved = moved.map(|path| host.absolute(path).join(below).components().collect());
            let path = moved.unwrap_or_else(|| host.absolute(format!("~/{name}")));
            if path.is_file()
                && let Some(mut text) = read(&path)?
            {
                if name == MAVEN {
                    text = replace(&MAVENS_OWN, &text, |_| String::new());
                }
                registries.add(&text, host);
                registries.files.push((name, text));
            }
        }
        for (path, name) in SYSTEM_FILES {
            let earlier = registries.logins.len();
            // One that we may not read, a command may not either.
            let text = read(path.as_ref()).ok().flatten().unwrap_or_default();
            registries.add(&text, host);
            if registries.logins.len() > earlier {
                registries.hidden.push(path.into());
                registries.files.push((name, text));
            }
        }
        for name in PROJECT_FILES.iter().filter(|_| is_trusted) {
            registries.add(&read(&host.project.join(name))?.unwrap_or_default(), host);
        }
        for (name, value) in &host.variables {
            let name = name.to_string_lossy().to_uppercase();
            if VARIABLE_STARTS.iter().any(|start| name.starts_with(start))
                && VARIABLE_ENDINGS.iter().any(|ending| name.ends_with(ending))
            {
                urls_in(&value.to_string_lossy()).for_each(|url| registries.add_url(url));
            }
        }
        registries.add_netrc(&read(&host.absolute("~/.netrc"))?.unwrap_or_default());
        Ok(registries)
    }

    pub(super) fn hosts(&self) -> impl Iterator<Item = HostRule> {
        self.urls.iter().map(HostRule::of_url)
    }

    fn add(&mut self, text: &str, host: &Host) {
        let text =
            replace(&VARIABLE, text, |name| host.variable(&name[1]).unwrap_or_default().to_owned());
        let lines = text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';']));
        // An XML file names its schema by an address.
        for line in lines
            .clone()
            .filter(|line| !sets_proxy(line) && !line.contains("xmlns") && !line.contains("xsd"))
        {
            urls_in(line).for_each(|url| self.add_url(url));
        }
        for (key, value) in lines.filter_map(|line| line.split_once('=')) {
            let value = value.trim().trim_matches('"');
            self.add_npm_login(key.trim(), value);
            if CERTIFICATE_KEYS.contains(&key.trim()) {
                self.certificates.extend(Some(host.absolute(value)).filter(|it| it.is_file()));
            }
        }
    }

    fn add_url(&mut self, url: Url) {
        if !url.username().is_empty() || url.password().is_some() {
            let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            self.add_login(&url, &Vec::from_iter(percent_decode_str(&pair)));
        }
        self.urls.push(url);
    }

    /// It holds for the whole host, because an index has its packages under other paths.
    fn add_login(&mut self, url: &Url, name_and_password: &[u8]) {
        if let Ok(prefix) = Url::parse(&url.origin().ascii_serialization()) {
            let header = format!("Basic {}", STANDARD.encode(name_and_password));
            self.logins.push(Login { prefix, header });
        }
    }

    /// As in `//npm.example.com/path/:_authToken=TOKEN`.
    fn add_npm_login(&mut self, key: &str, value: &str) {
        let Some((place, kind)) = key.rsplit_once(':').filter(|_| key.starts_with("//")) else {
            return;
        };
        let header = match kind {
            "_authToken" if !value.is_empty() => format!("Bearer {value}"),
            "_auth" if !value.is_empty() => format!("Basic {value}"),
            _ => return,
        };
        let plain = Url::parse(&format!("http:{place}")).ok();
        let plain =
            plain.filter(|plain| self.urls.iter().any(|url| url.origin() == plain.origin()));
        if let Some(prefix) = plain.or_else(|| Url::parse(&format!("https:{place}")).ok()) {
            self.urls.push(prefix.clone());
            self.logins.push(Login { prefix, header });
        }
    }

    /// Only the entries of registries count, and not those of GitHub or a mail server.
    fn add_netrc(&mut self, text: &str) {
        for entry in text.split("machine").skip(1) {
            let words =
                Vec::from_iter(entry.split_whitespace().take_while(|word| *word != "default"));
            let after =
                |key: &str| words.windows(2).find(|pair| pair[0] == key).map(|pair| pair[1]);
            let url =
                self.urls.iter().find(|url| url.host_str() == words.first().copied()).cloned();
            if let (Some(url), Some(password)) = (url, after("password")) {
                let pair = format!("{}:{password}", after("login").unwrap_or_default());
                self.add_login(&url, pair.as_bytes());
            }
        }
    }

    /// The files for a workspace's home, whose proxy is at `port`.
    pub(super) fn settings_without_logins(&self, port: u16) -> Vec<(String, String)> {
        let mut files = Vec::new();
        let mut maven = "<settings></settings>".to_owned();
        for (name, text) in &self.files {
            if *name == MAVEN {
                maven = without_logins(text);
                continue;
            }
            let is_kept = |line: &&str| {
                let line = line.trim_start();
                let mut keys = line.rsplit(['=', ',']).skip(1).chain(line.split([' ', ':']).next());
                let is_place = line.starts_with("cache")
                    || line.starts_with("store-dir")
                    || line.starts_with("target-dir");
                !line.starts_with(['#', ';'])
                    && !is_place
                    && !sets_proxy(line)
                    && !keys.any(names_secret)
            };
            let lines = Vec::from_iter(text.lines().filter(is_kept));
            files.push(((*name).to_owned(), without_logins(&lines.join("\n")) + "\n"));
        }
        let proxy = format!(
            "<proxies><proxy><host>127.0.0.1</host><port>{port}</port><nonProxyHosts>localhost|127.0.0.1</nonProxyHosts></proxy></proxies></settings>"
        );
        files.push((MAVEN.to_owned(), maven.replace("</settings>", &proxy)));
        files
    }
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
                "\u{feff}@a:registry=https://npm.test/a/\r\n//npm.test/a/:_authToken=${T}\r\nproxy=http://proxy.test\r\n; _auth=dummy1\r\n",
            ),
            (".yarnrc.yml", "npmRegistryServer: https://yarn.test\nnpmAuthToken: dummy2\n"),
            (
                ".bunfig.toml",
                "[install]\nregistry = { url = \"https://bun.test\", token = \"dummy3\" }\n",
            ),
            (".pip/pip.conf", "[global]\nindex-url = http://me:dummy%404@pip.test:81/simple\n"),
            (
                ".m2/settings.xml",
                "<settings><servers><password>dummy5</password></servers><mirrors><url>https://maven.test</url></mirrors></settings>",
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
            registries.logins.iter().map(|it| format!("{} {}", it.prefix, it.header)),
        );
        let expected = [
            "https://npm.test/a/ Bearer dummy8",
            "http://pip.test:81/ Basic bWU6ZHVtbXlANA==",
            "https://go.test/ Basic bWU6ZHVtbXk2",
        ];
        assert_eq!(logins, expected);
        let copies = format!("{:?}", registries.settings_without_logins(1));
        assert!(
            copies.contains("http://pip.test:81/simple") && copies.contains("https://maven.test")
        );
        assert!(!copies.contains("dummy") && !copies.contains("${T}"), "{copies}");
    }
}
