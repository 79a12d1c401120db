//! One thing that a person does with a page, or looks for on it.

use std::fmt::{self, Display, Formatter};

use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::web::parse_url;

const WIDTHS: std::ops::RangeInclusive<u32> = 200..=3840;

/// A target is written as [`Tree`](super::Tree) shows it, such as `button "Save"`, or is only its name.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "WrittenStep")]
pub enum Step {
    Open(String),
    Click(String),
    Type { text: String, into: String },
    Press(String),
    Expect(String),
    ExpectNo(String),
    Width(u32),
}

// A step in JSON. Some providers take no schema with alternatives, so it is one object.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(inline)]
pub struct WrittenStep {
    open: Option<String>,
    click: Option<String>,
    r#type: Option<String>,
    into: Option<String>,
    press: Option<String>,
    expect: Option<String>,
    #[serde(alias = "expectno", alias = "expect_no")]
    expect_no: Option<String>,
    width: Option<u32>,
}

impl TryFrom<WrittenStep> for Step {
    type Error = String;

    fn try_from(written: WrittenStep) -> Result<Self, String> {
        let mut steps = Vec::new();
        steps.extend(written.open.map(Self::Open));
        steps.extend(written.click.map(Self::Click));
        steps.extend(written.press.map(Self::Press));
        steps.extend(written.expect.map(Self::Expect));
        steps.extend(written.expect_no.map(Self::ExpectNo));
        steps.extend(written.width.map(Self::Width));
        match (written.r#type, written.into) {
            (Some(text), Some(into)) => steps.push(Self::Type { text, into }),
            (None, None) => {}
            _ => return Err("type and into go together".to_owned()),
        }
        match &steps[..] {
            [
                Self::Click(text)
                | Self::Expect(text)
                | Self::ExpectNo(text)
                | Self::Type { into: text, .. },
            ] if text.trim().is_empty() => Err("a step names nothing".to_owned()),
            [Self::Width(width)] if !WIDTHS.contains(width) => {
                Err(format!("a width is from {} to {}", WIDTHS.start(), WIDTHS.end()))
            }
            [_] => Ok(steps.remove(0)),
            _ => Err(
                "a step has exactly one of open, click, type, press, expect, expectNo and width"
                    .to_owned(),
            ),
        }
    }
}

impl Display for Step {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Open(address) => write!(f, "open {address}"),
            Self::Click(target) => write!(f, "click {target}"),
            Self::Type { text, into } => write!(f, "type \"{text}\" into {into}"),
            Self::Press(key) => write!(f, "press {key}"),
            Self::Expect(text) => write!(f, "expect {text}"),
            Self::ExpectNo(text) => write!(f, "expect no {text}"),
            Self::Width(width) => write!(f, "width {width}"),
        }
    }
}

/// Only the web is opened, and no file. A path starts from `base`.
pub(super) fn resolve(address: &str, base: Option<&Url>) -> Result<Url, String> {
    let address = address.trim();
    if address.starts_with('/') {
        let url = base.and_then(|base| base.join(address).ok());
        return url.ok_or_else(|| format!("No page is open, so {address} needs its host, as in http://localhost:3000{address}."));
    }
    let is_local = address.starts_with("localhost") || address.starts_with("127.");
    parse_url(&if is_local { format!("http://{address}") } else { address.to_owned() })
}
