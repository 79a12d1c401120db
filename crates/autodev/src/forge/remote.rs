//! Finds the project on a forge that a checkout belongs to.

use std::process::Command;

use url::Url;

use crate::error::{Result, refuse};
use crate::git::Git;

#[derive(Clone)]
pub(super) struct Remote {
    pub(super) name: String,
    pub(super) host: String,
    /// Such as `owner/name`.
    pub(super) project: String,
}

pub(super) struct Remotes {
    /// Where branches are pushed.
    pub(super) source: Remote,
    /// Where issues and requests are. If the source is a fork, this is `upstream`.
    pub(super) target: Remote,
}

impl Remotes {
    pub(super) fn find(git: &Git) -> Result<Self> {
        let listed = git.run(&["remote"])?;
        let names = Vec::from_iter(listed.lines());
        let chosen = git.try_run(&["config", "remote.pushDefault"]);
        let usual = if let [only] = names[..] { only } else { "origin" };
        let source = Remote::named(git, chosen.as_deref().unwrap_or(usual))?;
        let target = match ["upstream", "origin"].into_iter().find(|name| names.contains(name)) {
            Some(name) => Remote::named(git, name)?,
            None => source.clone(),
        };
        // No request leads from one server to another.
        let target = if target.host == source.host { target } else { source.clone() };
        Ok(Self { source, target })
    }
}

impl Remote {
    fn named(git: &Git, name: &str) -> Result<Self> {
        let Some(written) = git.try_run(&["config", &format!("remote.{name}.url")]) else {
            return refuse(format!(
                "this repository has no remote {name}. Add it with git remote add {name} URL."
            ));
        };
        // An address may be short for another, by `insteadOf`.
        let expanded = git.run(&["remote", "get-url", name])?;
        let Some(url) = parse(&expanded).or_else(|| parse(&written)) else {
            return refuse(format!(
                "the remote {name} is no project on GitHub or GitLab. Mend it with git remote set-url."
            ));
        };
        let mut host = url.host_str().unwrap_or_default().to_lowercase();
        if url.scheme() == "ssh" {
            host = real_ssh_host(git, &host).unwrap_or(host);
        }
        let project = url.path().trim_matches('/').trim_end_matches(".git").to_owned();
        Ok(Self { name: name.to_owned(), host, project })
    }
}

/// It also takes the short form `git@host:owner/name`.
fn parse(address: &str) -> Option<Url> {
    let url = if address.contains("://") {
        Url::parse(address).ok()?
    } else {
        let (host, path) = address.split_once(':')?;
        Url::parse(&format!("ssh://{host}/{path}")).ok()?
    };
    (url.has_host() && url.path().trim_matches('/').contains('/')).then_some(url)
}

/// People with two accounts give a server other names in their SSH settings.
fn real_ssh_host(git: &Git, name: &str) -> Option<String> {
    let mut command = Command::new("ssh");
    command.env_clear().envs(&git.host().variables).args(["-G", "--", name]);
    let settings = String::from_utf8(command.output().ok()?.stdout).ok()?;
    let host = settings.lines().find_map(|line| line.strip_prefix("hostname "))?;
    // These serve SSH on port 443.
    let host = host.strip_prefix("ssh.").or(host.strip_prefix("altssh.")).unwrap_or(host);
    Some(host.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_an_address_has_its_host_and_its_path() {
        for address in [
            "https://user:secret@forge.example/a/b.git",
            "git@forge.example:a/b.git",
            "ssh://git@forge.example:2222/a/b.git",
        ] {
            let url = parse(address).unwrap();
            assert_eq!((url.host_str(), url.path()), (Some("forge.example"), "/a/b.git"));
        }
        for address in ["/srv/a/b.git", "../b", "file:///srv/a/b.git"] {
            assert_eq!(parse(address), None);
        }
    }
}
