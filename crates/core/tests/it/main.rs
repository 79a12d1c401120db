//! What holds the crate to its promises.

mod layers;
mod public_api;
