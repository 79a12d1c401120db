//! Chooses the forge that a checkout's remotes are on.

use super::api::Forge;
use super::client::{Client, Program};
use super::github::GitHub;
use super::gitlab::GitLab;
use super::remote::Remotes;
use crate::error::Result;
use crate::git::Git;

pub(super) fn connect(git: &Git, remotes: &Remotes) -> Result<Box<dyn Forge>> {
    let client = Client::find(git.host(), &remotes.target.host)?;
    let project = remotes.target.project.clone();
    let source = remotes.source.project.clone();
    Ok(match client.program {
        Program::Gh => Box::new(GitHub { client, project, source }),
        Program::Glab => Box::new(GitLab { client, project, source }),
    })
}
