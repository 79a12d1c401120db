//! Works out changes to a file's text, without touching a byte that the change is not about.

mod envelope;
mod hunks;
mod nearest;
pub(crate) mod notebook;
mod patch;
mod replace;
mod syntax;
mod text_file;

pub(crate) use self::envelope::BEGIN as BEGIN_PATCH;
pub(crate) use self::hunks::apply_hunks;
pub(crate) use self::patch::{FilePatch, parse_patch};
pub(crate) use self::replace::{Hits, replace};
pub use self::syntax::grammar;
pub(crate) use self::syntax::new_syntax_error;
pub use self::text_file::TextFile;
pub(crate) use self::text_file::{MAX_FILE_BYTES, read_regular_file};
