//! Decides by host name what a run may reach, for its proxy and for the web tools alike.

use std::io;
use std::sync::{Arc, Mutex, Weak};

use codeauto_sys::lock;
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::Url;

use super::authority::{Authority, users_certificates};
use super::refusals::{Refusal, Refusals};
use super::registries::{Login, Registries};
use crate::base::{Host, HostRule, is_loopback};
use crate::settings::Settings;

const REGISTRIES: &str = "registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com nodejs.org jsr.io npm.jsr.io \
    pypi.org files.pythonhosted.org conda.anaconda.org crates.io index.crates.io static.crates.io static.rust-lang.org \
    proxy.golang.org sum.golang.org repo.maven.apache.org repo1.maven.org plugins.gradle.org plugins-artifacts.gradle.org \
    services.gradle.org maven.google.com rubygems.org index.rubygems.org repo.packagist.org api.nuget.org pub.dev repo.hex.pm";
const DOCUMENTATION: &str = "developer.mozilla.org docs.python.org peps.python.org doc.rust-lang.org docs.rs go.dev pkg.go.dev \
    docs.oracle.com javadoc.io kotlinlang.org learn.microsoft.com en.cppreference.com www.typescriptlang.org docs.npmjs.com \
    react.dev vuejs.org nextjs.org docs.djangoproject.com docs.pytest.org docs.spring.io ruby-doc.org www.php.net \
    www.postgresql.org www.sqlite.org git-scm.com docs.github.com *.readthedocs.io";

/// Its hosts may be reached until it is dropped.
pub struct Grant {
    _rules: Arc<Vec<HostRule>>,
}

pub(super) struct Network {
    rules: Vec<HostRule>,
    granted: Mutex<Vec<Weak<Vec<HostRule>>>>,
    logins: Vec<Login>,
    /// `None` unless a login has to be added to requests that are encrypted.
    pub(super) authority: Option<Authority>,
    /// What the user trusts, if there is an authority. The proxy then checks a registry in their place.
    pub(super) certificates: String,
    pub(super) users_proxy: Matcher,
    /// Those that the model has not been told of.
    refused: Mutex<Vec<Refusal>>,
    refusals: Refusals,
}

impl Network {
    pub(super) fn new(
        host: &Host,
        settings: &Settings,
        registries: &Registries,
        refusals: &Refusals,
    ) -> io::Result<Self> {
        let usual = REGISTRIES
            .split(' ')
            .chain(DOCUMENTATION.split(' '))
            .filter_map(|name| name.parse().ok());
        let mut rules =
            Vec::from_iter(usual.chain(registries.hosts()).chain(settings.sandbox_hosts.clone()));
        rules.retain(|_| settings.network);
        let variable = |name: &str| {
            host.variable(name)
                .or(host.variable(&name.to_lowercase()))
                .unwrap_or_default()
                .to_owned()
        };
        let users_proxy = Matcher::builder()
            .all(variable("ALL_PROXY"))
            .http(variable("HTTP_PROXY"))
            .https(variable("HTTPS_PROXY"))
            .no(format!("localhost,127.0.0.0/8,::1,{}", variable("NO_PROXY")))
            .build();
        let logins = registries.logins().to_vec();
        let is_encrypted = logins.iter().any(|login| login.prefix.scheme() == "https");
        let authority = is_encrypted.then(Authority::new).transpose().map_err(|error| {
            io::Error::other(format!("the proxy's certificate cannot be made: {error}"))
        })?;
        Ok(Self {
            rules,
            granted: Mutex::default(),
            authority,
            certificates: if is_encrypted {
                users_certificates(host, &registries.certificates)
            } else {
                String::new()
            },
            logins,
            users_proxy,
            refused: Mutex::default(),
            refusals: refusals.clone(),
        })
    }

    pub(super) fn rules(&self) -> Vec<HostRule> {
        let mut rules = self.rules.clone();
        for granted in lock(&self.granted).iter().filter_map(Weak::upgrade) {
            rules.extend(granted.iter().cloned());
        }
        rules
    }

    pub(super) fn grant(&self, rules: Vec<HostRule>) -> Grant {
        let rules = Arc::new(rules);
        let mut granted = lock(&self.granted);
        granted.retain(|earlier| earlier.strong_count() > 0);
        granted.push(Arc::downgrade(&rules));
        Grant { _rules: rules }
    }

    pub(super) fn allows(&self, host: &str, port: Option<u16>) -> bool {
        self.rules().iter().any(|rule| rule.matches(host, port))
    }

    /// `is_private` says that the name leads to this machine or its network. The error is for the model.
    pub(super) fn check(
        &self,
        host: &str,
        port: Option<u16>,
        is_private: bool,
    ) -> Result<(), String> {
        let allows =
            |rule: &HostRule| rule.matches(host, port) && !(is_private && rule.is_wildcard());
        // On the loopback only the port decides, and that is asked about next.
        if self.rules().iter().any(allows) || (port.is_none() && is_loopback(host)) {
            return Ok(());
        }
        let name = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
        let refusal = Refusal::Host(match port {
            None => name,
            Some(80 | 443) if !is_loopback(host) => name,
            Some(port) => format!("{name}:{port}"),
        });
        self.refusals.add(refusal.clone());
        let message = format!("{refusal} is not among the hosts that this run may reach");
        let mut refused = lock(&self.refused);
        if !refused.contains(&refusal) && refused.len() < Refusals::LIMIT {
            refused.push(refusal);
        }
        Err(message)
    }

    pub(super) fn take_refused(&self) -> Vec<Refusal> {
        std::mem::take(&mut lock(&self.refused))
    }

    /// The address of a registry there for which the user has a login.
    pub(super) fn registry_at(&self, host: &str, port: u16) -> Option<&Url> {
        let mut prefixes = self.logins.iter().map(|login| &login.prefix);
        prefixes.find(|prefix| HostRule::of_url(prefix).matches(host, Some(port)))
    }

    /// The header with which to download from `url`. npm manages an account below `/-/`, which gets none.
    pub(super) fn login_for(&self, url: &Url) -> Option<&str> {
        let covers = |login: &&Login| {
            let rest = url.path().strip_prefix(login.prefix.path());
            let is_account = |rest: &str| {
                rest.trim_start_matches('/').starts_with("-/") || rest.starts_with('%')
            };
            url.origin() == login.prefix.origin() && rest.is_some_and(|rest| !is_account(rest))
        };
        let login = self.logins.iter().filter(covers).max_by_key(|login| login.prefix.path().len());
        login.map(|login| login.header.as_str())
    }
}
