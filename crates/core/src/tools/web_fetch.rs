use schemars::JsonSchema;
use serde::Deserialize;

use super::download::download;
use super::{Tool, ToolContext, ToolError, ToolOutput, as_image, pdf};
use crate::permissions::Effect;
use crate::web::{html, is_pdf, parse_url};

pub(super) struct WebFetch;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    url: String,
    /// Where to go on in a long page.
    #[serde(default)]
    offset: usize,
}

impl Tool for WebFetch {
    type Args = Args;

    fn name(&self) -> &str {
        "web_fetch"
    }

    fn description(&self) -> &str {
        "Fetch a web page, as Markdown, or a text file, PDF or image."
    }

    fn effects(&self, args: &Args) -> Vec<Effect> {
        parse_url(&args.url).iter().map(Effect::fetch).collect()
    }

    fn preview(&self, args: &Args, _: &ToolContext) -> Result<Option<String>, ToolError> {
        Ok(Some(args.url.clone()))
    }

    async fn run(&self, args: Args, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        let url = parse_url(&args.url)?;
        let page = download(url.clone(), false, context).await?;
        if let Some(image) = as_image(&page.bytes, context) {
            return image;
        }
        let mut shown = format!("status={}\n", page.status.as_u16());
        if page.url != url {
            shown.push_str(&format!("url={}\n", page.url));
        }
        if is_pdf(&page.bytes) {
            if page.is_cut {
                return Err(
                    "The PDF has over 32 MiB. Download it with a command, and read the file."
                        .into(),
                );
            }
            let read = move |context: &ToolContext, _: &_| {
                pdf::pages(&page.bytes, args.offset, usize::MAX, context.page_size)
            };
            return Ok((shown + &context.in_thread(read).await?).into());
        }
        let text = match page.text() {
            text if page.is_html() => {
                context.in_thread(move |_, _| Ok(html::to_markdown(&text)?)).await?
            }
            text if text.contains('\0') || page.content_type.contains("pdf") => {
                let kind = page.content_type;
                shown += &format!("This is binary ({kind}). Download it with a command.");
                return Err(shown.into());
            }
            text => text,
        };
        let start = text.floor_char_boundary(args.offset);
        let end = text.floor_char_boundary(start + context.page_size);
        shown.push_str(&text[start..end]);
        if end < text.len() {
            shown += &format!("\n[Cut at {end} of {}. For more, pass offset {end}.]", text.len());
        } else if page.is_cut {
            shown.push_str("\n[The download was cut at its limit of 5 MiB.]");
        }
        if page.status.is_success() { Ok(shown.into()) } else { Err(shown.into()) }
    }
}
