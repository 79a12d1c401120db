//! Maven keeps a repository's address and its login apart, under an id, in the user's settings and in those
//! of its installation.

use std::path::PathBuf;

use codeauto_sys::fs::resolve;
use codeauto_sys::process::find_program;
use reqwest::Url;
use roxmltree::{Document, Node};

use super::logins::{Logins, basic};
use super::{with_variables, without_logins};
use crate::base::Host;
use crate::base::mask::names_secret;

pub(super) const USERS_FILE: &str = ".m2/settings.xml";
/// What holds logins, or is replaced by ours.
const LEFT_OUT: [&str; 3] = ["servers", "proxies", "localRepository"];

/// The settings of the Maven that `PATH` leads to.
pub(super) fn global_file(host: &Host) -> Option<PathBuf> {
    let program = find_program("mvn", host.variable("PATH")?.as_ref())?;
    let program = resolve(&program).ok()?;
    let installation = program.parent()?.parent()?;
    let places = ["conf/settings.xml", "libexec/conf/settings.xml"];
    let file = places.iter().map(|place| installation.join(place)).find(|file| file.is_file())?;
    resolve(&file).ok()
}

/// The file that Maven comes with has its examples of logins in comments.
pub(super) fn has_secrets(text: &str) -> bool {
    let Ok(document) = Document::parse(text) else { return !text.is_empty() };
    let is_secret = |node: Node<'_, '_>| {
        let text = node.text().filter(|_| node.is_element()).unwrap_or_default();
        node.has_tag_name("server")
            || names_secret(node.tag_name().name())
            || without_logins(text) != text
    };
    document.descendants().any(is_secret)
}

pub(super) struct Maven {
    /// The ids that have a login, each with its address.
    private: Vec<(String, Url)>,
    /// What the user's mirrors stand for.
    mirrored: Vec<String>,
}

impl Maven {
    /// `files` are the texts of settings, and of a project's `pom.xml`. Maven itself says what is wrong with
    /// one that cannot be read.
    pub(super) fn read(files: &[&str], host: &Host, logins: &mut Logins) -> Self {
        let documents = Vec::from_iter(files.iter().filter_map(|text| Document::parse(text).ok()));
        let all = || documents.iter().flat_map(Document::descendants);
        let value = |node, name| child_text(node, name).map(|text| with_variables(text, host));
        let mut maven = Self { private: Vec::new(), mirrored: Vec::new() };
        for node in all().filter(is_repository) {
            let Some(url) = value(node, "url").and_then(|url| Url::parse(&url).ok()) else {
                continue;
            };
            logins.add_url(url.clone());
            let mirrored = child_text(node, "mirrorOf").unwrap_or_default().split(',');
            maven.mirrored.extend(mirrored.map(|id| id.trim().to_owned()));
            let Some(id) = child_text(node, "id") else { continue };
            let server =
                all().find(|it| it.has_tag_name("server") && child_text(*it, "id") == Some(id));
            if let Some(server) = server
                && let Some(password) = value(server, "password")
            {
                let name = value(server, "username").unwrap_or_default();
                logins.add_for_host(&url, basic(format!("{name}:{password}")));
                maven.private.push((id.to_owned(), url));
            }
        }
        maven
    }

    /// Settings without their logins. With a `proxy_port` they also lead Maven to the proxy.
    pub(super) fn copy(&self, text: &str, proxy_port: Option<u16>) -> String {
        let mut sections = String::new();
        let mut mirrors = String::new();
        if let Ok(document) = Document::parse(text) {
            for section in document.root_element().children() {
                if section.has_tag_name("mirrors") {
                    section.children().for_each(|mirror| self.write(mirror, &mut mirrors));
                } else {
                    self.write(section, &mut sections);
                }
            }
        }
        if let Some(port) = proxy_port {
            let is_mirrored = |id: &String| {
                self.mirrored.iter().any(|it| it == id || it == "*" || it == "external:*")
            };
            for (id, url) in self.private.iter().filter(|(id, _)| !is_mirrored(id)) {
                let id = escaped(id);
                let url = escaped(&unencrypted(url));
                mirrors.push_str(&format!(
                    "<mirror><id>{id}</id><mirrorOf>{id}</mirrorOf><url>{url}</url></mirror>"
                ));
            }
            sections.push_str(&format!(
                "<proxies><proxy><host>127.0.0.1</host><port>{port}</port></proxy></proxies>"
            ));
        }
        format!("<settings>{sections}<mirrors>{mirrors}</mirrors></settings>\n")
    }

    fn write(&self, node: Node<'_, '_>, xml: &mut String) {
        let name = node.tag_name().name();
        let is_property = node.parent().is_some_and(|parent| parent.has_tag_name("properties"));
        if !node.is_element() || LEFT_OUT.contains(&name) || (is_property && names_secret(name)) {
            return;
        }
        let mut text = node.text().unwrap_or_default().trim().to_owned();
        let mirror = node.parent().filter(|parent| name == "url" && parent.has_tag_name("mirror"));
        let id = mirror.and_then(|mirror| child_text(mirror, "id"));
        if let Some((_, url)) = self.private.iter().find(|(private, _)| Some(&**private) == id) {
            text = unencrypted(url);
        }
        xml.push_str(&format!("<{name}>{}", escaped(&without_logins(&text))));
        node.children().for_each(|child| self.write(child, xml));
        xml.push_str(&format!("</{name}>"));
    }
}

fn is_repository(node: &Node<'_, '_>) -> bool {
    let is_for_uploads = node.parent().is_some_and(|it| it.has_tag_name("distributionManagement"));
    ["mirror", "repository", "pluginRepository"].iter().any(|name| node.has_tag_name(*name))
        && !is_for_uploads
}

fn child_text<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    Some(node.children().find(|child| child.has_tag_name(name))?.text()?.trim())
}

/// Java would not trust the proxy's certificate. So Maven asks it in plain text, and the proxy encrypts.
fn unencrypted(url: &Url) -> String {
    let port = url.port_or_known_default().unwrap_or_default();
    format!("http://{}:{port}{}", url.host_str().unwrap_or_default(), url.path())
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
