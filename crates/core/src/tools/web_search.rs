use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;

use super::download::download;
use super::{Tool, ToolContext, ToolError, ToolOutput};
use crate::base::text::clip;
use crate::permissions::Effect;
use crate::web::html::{Results, search_results, to_markdown};
use crate::web::parse_url;

const DUCKDUCKGO: &str = "https://html.duckduckgo.com/html/";
const MAX_RESULTS: usize = 8;
const BLOCKED: &str = "The search is blocked: the engine takes us for a bot. Do not retry. The user can name another engine in CODEAUTO_SEARCH_URL.";

pub(super) struct WebSearch;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    #[serde(alias = "q")]
    query: String,
}

impl Tool for WebSearch {
    type Args = Args;

    fn name(&self) -> &str {
        "web_search"
    }

    fn description(&self) -> &str {
        "Search the web. Put nothing private in the query."
    }

    fn effects(&self, _: &Args) -> Vec<Effect> {
        Vec::new()
    }

    async fn run(&self, args: Args, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        let own_engine = context.env.host.variable("CODEAUTO_SEARCH_URL");
        let page =
            download(search_url(own_engine.unwrap_or(DUCKDUCKGO), &args.query)?, true, context)
                .await?;
        let (text, status) = (page.text(), page.status.as_u16());
        let html = text.clone();
        match context.in_thread(move |_, _| Ok(search_results(&html))).await? {
            Results::Found(results) => {
                let shown = results.iter().take(MAX_RESULTS).map(|result| result.join("\n"));
                Ok(shown.collect::<Vec<_>>().join("\n\n").into())
            }
            Results::None => Ok("(no results)".into()),
            Results::Blocked => Err(BLOCKED.into()),
            Results::Unknown if matches!(status, 202 | 403 | 429) => Err(BLOCKED.into()),
            Results::Unknown if own_engine.is_none() || !page.status.is_success() => {
                Err(format!("The search failed: status={status}, and no results could be read.")
                    .into())
            }
            Results::Unknown if page.is_html() => {
                let markdown = context.in_thread(move |_, _| Ok(to_markdown(&text)?)).await?;
                Ok(clip(&markdown, context.page_size).into())
            }
            Results::Unknown => Ok(clip(&text, context.page_size).into()),
        }
    }
}

fn search_url(template: &str, query: &str) -> Result<Url, String> {
    let mut url = parse_url(template)?;
    if !template.contains("{query}") {
        url.query_pairs_mut().append_pair("q", query);
        return Ok(url);
    }
    url.query_pairs_mut().clear().append_key_only(query);
    parse_url(&template.replace("{query}", &url.query().unwrap_or_default().replace('+', "%20")))
}
