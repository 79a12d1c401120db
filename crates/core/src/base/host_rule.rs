//! An entry in the list of hosts that a run may reach.

use std::net::IpAddr;
use std::str::FromStr;

use reqwest::Url;
use serde::Deserialize;

use super::address::host_of;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub struct HostRule {
    /// In lower case. `*.example.com` is every host below that one, and `*` is any public host.
    name: String,
    /// Without one, it is the web's two.
    port: Option<u16>,
}

impl HostRule {
    pub(crate) fn of_url(url: &Url) -> Self {
        Self { name: host_of(url), port: url.port_or_known_default() }
    }

    /// Without a `port`, any will do.
    pub(crate) fn matches(&self, host: &str, port: Option<u16>) -> bool {
        let is_same_host = match self.name.strip_prefix('*') {
            Some(ending) => host.ends_with(ending) && !is_loopback(host),
            None => self.name == host || (is_loopback(&self.name) && is_loopback(host)),
        };
        is_same_host
            && port
                .is_none_or(|port| self.port.map_or(port == 80 || port == 443, |own| own == port))
    }

    /// A name that a wildcard covers may be anybody's, and lead anywhere.
    pub(crate) fn is_wildcard(&self) -> bool {
        self.name.starts_with('*')
    }

    /// The port, if it is one of this machine's loopback.
    pub(crate) fn local_port(&self) -> Option<u16> {
        self.port.filter(|_| is_loopback(&self.name))
    }
}

pub(crate) fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

impl FromStr for HostRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if let Ok(port) = text.parse() {
            return Ok(Self { name: "localhost".to_owned(), port: Some(port) });
        }
        if text.contains("://")
            && let Ok(url) = Url::parse(text)
        {
            return Ok(Self::of_url(&url));
        }
        // This scheme has no usual port, which the parser would drop.
        let url = Url::parse(&format!("host://{}", text.to_lowercase())).ok();
        let rule = url.filter(|url| url.path().is_empty()).map(|url| Self::of_url(&url));
        let is_plain = |rule: &Self| {
            let name = rule.name.strip_prefix("*.").unwrap_or(&rule.name);
            rule.name == "*" || (!name.is_empty() && !name.contains('*'))
        };
        match rule.filter(is_plain) {
            Some(rule) if is_loopback(&rule.name) && rule.port.is_none() => {
                Err(format!("\"{text}\" needs a port, as in localhost:5432"))
            }
            Some(rule) => Ok(rule),
            None => Err(format!(
                "\"{text}\" is no host. Write one such as example.com, *.example.com or localhost:5432"
            )),
        }
    }
}

impl TryFrom<serde_json::Value> for HostRule {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_covers_only_its_own_host_and_port() {
        for (rule, host, port, expected) in [
            ("Example.COM", "example.com", 443, true),
            ("example.com", "example.com", 22, false),
            ("example.com", "a.example.com", 443, false),
            ("*.example.com", "a.b.example.com", 80, true),
            ("*.example.com", "badexample.com", 80, false),
            ("https://example.com:8443/simple", "example.com", 8443, true),
            ("5432", "127.0.0.1", 5432, true),
            ("localhost:5432", "::1", 6379, false),
            ("*", "localhost", 80, false),
        ] {
            assert_eq!(
                rule.parse::<HostRule>().unwrap().matches(host, Some(port)),
                expected,
                "{rule}"
            );
        }
        for text in ["", "localhost", "a b", "ex*.com", "a.com/path", "a.com:http"] {
            assert!(text.parse::<HostRule>().is_err(), "{text}");
        }
    }
}
