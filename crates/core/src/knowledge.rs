//! What the model is told about the user and the project, from files that outlast a conversation.

pub(crate) mod instructions;
pub(crate) mod memory;
pub mod skills;
pub mod todos;
