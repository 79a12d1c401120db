//! The names of git's objects. Each kind has a type, so that one cannot be passed for another.

use std::ops::Deref;

use serde::{Deserialize, Serialize};

/// Defines a string that is stored and shown as it is, and can be read as a `str`.
macro_rules! id_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub(crate) struct $name(String);

        impl $name {
            pub(crate) fn new(id: impl Into<String>) -> Self {
                Self(id.into())
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}
pub(crate) use id_type;

id_type! {
    /// The hash of a commit.
    CommitId
}
id_type! {
    /// A version of the project's files: the hash of a tree, or a name that git takes for one.
    TreeId
}
id_type! {
    /// The name of a ref or the hash of a commit, whose difference from its parent is one change.
    Revision
}

impl CommitId {
    /// Git takes a commit for its tree. `Git::tree_of` gives the hash of that.
    pub(crate) fn tree(&self) -> TreeId {
        TreeId::new(&**self)
    }
}
