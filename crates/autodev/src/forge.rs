//! GitHub and GitLab: an issue becomes a plan, and a run becomes a pull request.
//!
//! The controller calls the user's own `gh` or `glab`, outside the sandbox. No coder gets their login.

mod api;
mod body;
mod client;
mod connect;
mod feedback;
mod follow;
mod github;
mod gitlab;
mod issue;
mod pictures;
mod publish;
mod push;
mod remote;
mod visible;

pub use self::follow::{Ending, follow};
pub use self::issue::{labelled_issues, take_issue};
pub use self::publish::{Proposal, check_publishing, propose, publish};
