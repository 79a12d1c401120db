//! Warnings about a plan, and the reasons why its boxes are not ticked.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

/// Something to tell the user about a line of the plan.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Remark {
    pub(crate) line: usize,
    pub(crate) text: String,
    /// If `text` is the title of a box: why that is not ticked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
}

impl Remark {
    pub(super) fn new(line: usize, text: impl Into<String>) -> Self {
        Self { line, text: text.into(), reason: None }
    }

    pub(crate) fn about(line: usize, title: &str, reason: impl Into<String>) -> Self {
        Self { line, text: title.to_owned(), reason: Some(reason.into()) }
    }
}

impl Display for Remark {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.text)?;
        self.reason.as_ref().map_or(Ok(()), |reason| write!(f, " ({reason})"))
    }
}
