//! HTML as Markdown, and DuckDuckGo's result page as results.

use std::collections::HashMap;

use htmd::HtmlToMarkdown;
use htmd::node::{Node, Tree};
use reqwest::Url;

use crate::base::text::one_line;

/// The converter recurses, so a page nested deeper than any real one could overflow the stack.
const MAX_DEPTH: usize = 300;
/// Parsing takes time by the square of the depth, so the worst pages are refused before that.
const MAX_UNCLOSED_TAGS: usize = 30_000;

fn parse(converter: &HtmlToMarkdown, html: &str) -> Option<Tree> {
    fn is_within(depth: usize, node: &Node<'_>) -> bool {
        depth > 0 && node.children().iter().all(|child| is_within(depth - 1, &child))
    }
    (unclosed_tags(html) < MAX_UNCLOSED_TAGS)
        .then(|| converter.html_to_tree(html).ok())?
        .filter(|tree| is_within(MAX_DEPTH, &tree.root()))
}

/// The most that are open at once. An end tag counts only against one of its own name.
fn unclosed_tags(html: &str) -> usize {
    let (mut by_name, mut open, mut most) = (HashMap::<&str, usize>::new(), 0, 0);
    for tag in html.split('<').skip(1) {
        let name = tag.trim_start_matches('/').split(|c: char| !c.is_ascii_alphanumeric()).next();
        let count = by_name.entry(name.unwrap_or_default()).or_default();
        match tag.starts_with('/') {
            true if *count > 0 => (*count, open) = (*count - 1, open - 1),
            true => {}
            false => (*count, open) = (*count + 1, open + 1),
        }
        most = most.max(open);
    }
    most
}

pub(crate) fn to_markdown(html: &str) -> Result<String, String> {
    let converter = HtmlToMarkdown::builder()
        .skip_tags(vec!["script", "style", "noscript", "svg", "template"])
        .build();
    let tree = parse(&converter, html).ok_or("The page is nested too deeply to read.")?;
    converter.convert(&tree).map_err(|error| error.to_string())
}

pub(crate) enum Results {
    /// Title, address and snippet.
    Found(Vec<[String; 3]>),
    None,
    /// A challenge for bots.
    Blocked,
    /// Not a page of DuckDuckGo's.
    Unknown,
}

pub(crate) fn search_results(html: &str) -> Results {
    let Some(tree) = parse(&HtmlToMarkdown::new(), html) else { return Results::Unknown };
    let page = tree.root();
    let has = |mark: &str| !select(&page, &|node| is_marked(node, mark).then_some(())).is_empty();
    let found = select(&page, &|node| {
        (is_marked(node, "result") || is_marked(node, "web-result")).then(|| search_result(node))?
    });
    // The page repeats the query, so only attributes can be trusted to mark a challenge.
    if !found.is_empty() {
        Results::Found(found)
    } else if has("challenge-form") || has("anomaly-modal__modal") || has("anomaly-modal") {
        Results::Blocked
    } else if has("links") || has("no-results") {
        Results::None
    } else {
        Results::Unknown
    }
}

fn search_result(result: &Node<'_>) -> Option<[String; 3]> {
    let (title, href) = select(result, &|node| {
        is_marked(node, "result__a").then(|| (text(node), attribute(node, "href")))
    })
    .pop()?;
    let href = Url::parse("https://duckduckgo.com/").ok()?.join(&href).ok()?;
    let target = href
        .query_pairs()
        .find(|(name, _)| name == "uddg")
        .map_or(href.to_string(), |(_, target)| target.into_owned());
    let snippet =
        select(result, &|node| is_marked(node, "result__snippet").then(|| text(node))).concat();
    (!is_marked(result, "result--ad") && href.path() != "/y.js").then_some([title, target, snippet])
}

/// What `pick` makes of the outermost nodes that it takes.
fn select<T>(node: &Node<'_>, pick: &dyn Fn(&Node<'_>) -> Option<T>) -> Vec<T> {
    pick(node).map_or_else(
        || node.children().iter().flat_map(|child| select(&child, pick)).collect(),
        |picked| vec![picked],
    )
}

/// Whether `mark` is its id, or one of its classes.
fn is_marked(node: &Node<'_>, mark: &str) -> bool {
    attribute(node, "id") == mark
        || attribute(node, "class").split_whitespace().any(|class| class == mark)
}

fn attribute(node: &Node<'_>, name: &str) -> String {
    node.attrs().get(name).unwrap_or_default().to_owned()
}

fn text(node: &Node<'_>) -> String {
    one_line(&select(node, &|node| node.text().map(|text| text.to_string())).concat(), 500)
}

#[cfg(test)]
mod tests {
    use codeauto_testkit::fuzz;

    use super::*;

    #[test]
    fn stray_end_tags_do_not_hide_the_depth() {
        assert_eq!(unclosed_tags("</div><div></x><div></x><p></p></div>"), 3);
    }

    #[test]
    fn fuzz_pages() {
        let page = r#"<title>t</title><div class="result"><a class="result__a" href="//x/l/?uddg=http%3A%2F%2Fa">a</a><p class="result__snippet">中</p></div><table><tr><td><ol start="2"><li><pre><code>x</table>"#;
        fuzz(&[page], |html| {
            assert!(to_markdown(html).is_ok());
            search_results(html);
        });
    }
}
