//! What codeauto's own crates need beyond the stable API. Any of it may change.

pub use crate::agent::{Steering, ToolSupport, as_shown};
pub use crate::base::{FileChange, config_file, host, mask, text, user_file};
pub use crate::commands::overview;
pub use crate::editing::{TextFile, grammar};
pub use crate::knowledge::{skills, todos};
pub use crate::model::{Permit, Supervisor};
pub use crate::permissions::{Mode, PermissionFile, is_secret};
pub use crate::session::SessionChoice;
pub use crate::undo::{Restores, collect_garbage};

pub mod browser {
    pub use crate::browser::{
        APP_VARIABLE, Browser, Click, DESKTOP_WIDTH, Failure, HOW_TO_GET, PHONE_WIDTH, Step, find,
    };
}

pub mod commands {
    pub use crate::commands::{COMMANDS, Command, Outcome, after_turn, interpret};
}

pub mod mcp {
    pub use crate::mcp::{ServerState, ServerStatus, config, oauth};
}

pub mod seal {
    pub use crate::seal::{
        Grant, Needs, Refusal, Refusals, Seal, listed_secrets, secrets_in, without_logins,
    };
}

pub mod session {
    pub use crate::session::{Listing, list, list_all};
}

pub mod settings {
    pub use crate::settings::{
        FileReport, KEYS, NamedModel, NamedModels, Providers, Settings, unknown_keys,
    };
}

pub mod shell {
    pub use crate::permissions::simple_commands;
    pub use crate::shell::{AgentNeeds, Capture, Shell, describe, plain};
}
