//! A page as a screen reader has it: one line for each element that means something.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use serde_json::Value;

use crate::base::text::one_line;

pub(super) const FIELDS: &[&str] = &[
    "colorwell",
    "combobox",
    "date",
    "datetime",
    "inputtime",
    "listbox",
    "searchbox",
    "slider",
    "spinbutton",
    "textbox",
];
pub(super) const CLICKABLE: &[&str] = &[
    "button",
    "checkbox",
    "disclosuretriangle",
    "link",
    "menuitem",
    "option",
    "radio",
    "switch",
    "tab",
];
/// These only group or lay out other elements.
const WITHOUT_MEANING: &[&str] = &[
    "generic",
    "inlinetextbox",
    "labeltext",
    "linebreak",
    "listmarker",
    "menulistpopup",
    "none",
    "paragraph",
    "rowgroup",
];
const STATES: &[&str] = &["checked", "disabled", "expanded", "invalid", "pressed", "selected"];
const MAX_NAME_CHARS: usize = 2_000;
const MAX_INDENT: usize = 20;

pub struct Tree {
    address: String,
    elements: Vec<Element>,
    /// What a person reads on the page, in lower case and on one line.
    text: String,
}

pub(super) struct Element {
    depth: usize,
    role: String,
    pub(super) name: String,
    /// Which of the elements with this role and name it is, from 1.
    number: usize,
    value: String,
    states: Vec<&'static str>,
    pub(super) node: i64,
}

impl Tree {
    /// `answer` is that of `Accessibility.getFullAXTree`.
    pub(super) fn new(address: &str, answer: &Value, text: &str) -> Self {
        let nodes = answer["nodes"].as_array().map_or(&[][..], Vec::as_slice);
        let by_id: HashMap<_, _> =
            nodes.iter().map(|node| (node["nodeId"].as_str(), node)).collect();
        let mut elements = Vec::new();
        let mut counts = HashMap::new();
        // Each has its depth, and the name that has been shown above it.
        let mut pending = Vec::from_iter(nodes.first().map(|root| (root, 0, String::new())));
        while let Some((node, mut depth, mut shown)) = pending.pop() {
            let mut element = Element::of(node, depth);
            let is_repeated = element.role == "text" && shown.contains(&element.name);
            if node["ignored"] != true && !is_repeated && !WITHOUT_MEANING.contains(&&*element.role)
            {
                let count = counts.entry((element.role.clone(), element.name.clone())).or_insert(0);
                *count += 1;
                element.number = *count;
                shown = if depth == 0 {
                    String::new()
                } else {
                    format!("{} {}", element.name, element.value)
                };
                depth += 1;
                elements.push(element);
            }
            let children = node["childIds"].as_array().into_iter().flatten().rev();
            for child in children.filter_map(|id| by_id.get(&id.as_str())) {
                pending.push((child, depth, shown.clone()));
            }
        }
        Self { address: address.to_owned(), elements, text: plain(text) }
    }

    /// The names of the buttons that can be pressed.
    pub fn buttons(&self) -> impl Iterator<Item = &str> {
        let is_ready = |it: &&Element| it.role == "button" && !it.states.contains(&"disabled");
        self.elements.iter().filter(is_ready).map(|it| it.name.as_str())
    }

    /// Whether the page has these words, or a line such as `checkbox "Done" checked`. What is typed in a
    /// field counts only as a part of such a line.
    pub(super) fn shows(&self, wanted: &str) -> bool {
        let wanted = plain(wanted);
        let is_in_line =
            |it: &Element| wanted.contains('"') && has_words(&plain(&it.to_string()), &wanted);
        let is_in_name = |it: &Element| {
            !["page", "text"].contains(&&*it.role) && has_words(&plain(&it.name), &wanted)
        };
        has_words(&self.text, &wanted)
            || self.elements.iter().any(|it| is_in_line(it) || is_in_name(it))
    }

    /// `target` is `Save`, `button "Save"` or `button "Save" 2`. An element with one of these `roles` goes
    /// before any other, and one with just that name before one with a longer.
    pub(super) fn find(&self, target: &str, roles: &[&str]) -> Option<&Element> {
        let target = plain(target);
        let parts = target
            .split_once('"')
            .and_then(|(role, rest)| Some((role.trim(), rest.rsplit_once('"')?)));
        let (role, (name, rest)) =
            parts.filter(|(role, _)| !role.contains(' ')).unwrap_or(("", (&target, "")));
        let number: usize =
            rest.split_whitespace().next().and_then(|it| it.parse().ok()).unwrap_or(1);
        let rank = |it: &Element| {
            let own = plain(&it.name);
            let fits = it.role != "page" && (role.is_empty() || it.role == role);
            (fits && (own == name || has_words(&own, name)))
                .then(|| (!roles.contains(&&*it.role), own != name))
        };
        let best = self.elements.iter().filter_map(rank).min()?;
        self.elements.iter().filter(|it| rank(it) == Some(best)).nth(number.saturating_sub(1))
    }
}

impl Element {
    fn of(node: &Value, depth: usize) -> Self {
        let text = |key: &str| match &node[key]["value"] {
            Value::Null => String::new(),
            Value::String(text) => one_line(text, MAX_NAME_CHARS),
            other => other.to_string(),
        };
        let role = match text("role").to_lowercase().as_str() {
            "rootwebarea" => "page".to_owned(),
            "statictext" => "text".to_owned(),
            other => other.to_owned(),
        };
        let properties = node["properties"].as_array().map_or(&[][..], Vec::as_slice);
        let holds = |state: &&str| {
            let value =
                properties.iter().find(|it| it["name"] == **state).map(|it| &it["value"]["value"]);
            value.is_some_and(|value| *value == true || *value == "true")
        };
        Self {
            depth,
            role,
            name: text("name"),
            number: 1,
            value: text("value"),
            states: STATES.iter().copied().filter(holds).collect(),
            node: node["backendDOMNodeId"].as_i64().unwrap_or_default(),
        }
    }
}

impl Display for Element {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.role)?;
        let is_control = CLICKABLE.contains(&&*self.role) || FIELDS.contains(&&*self.role);
        if is_control || !self.name.is_empty() {
            write!(f, " \"{}\"", self.name)?;
        }
        if is_control && self.number > 1 {
            write!(f, " {}", self.number)?;
        }
        if !self.value.is_empty() {
            write!(f, " = \"{}\"", self.value)?;
        }
        self.states.iter().try_for_each(|state| write!(f, " {state}"))
    }
}

impl Display for Tree {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address)?;
        for element in &self.elements {
            write!(f, "\n{}{element}", " ".repeat(element.depth.min(MAX_INDENT)))?;
        }
        Ok(())
    }
}

fn plain(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ").to_lowercase()
}

/// "1 item" is not in "11 items". Chinese has no spaces, and Korean adds endings, so only ASCII makes words.
fn has_words(text: &str, words: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_alphanumeric();
    !words.is_empty()
        && text.match_indices(words).any(|(start, _)| {
            let joins_earlier = words.starts_with(is_letter) && text[..start].ends_with(is_letter);
            let joins_later =
                words.ends_with(is_letter) && text[start + words.len()..].starts_with(is_letter);
            !joins_earlier && !joins_later
        })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn tree() -> Tree {
        let rows = [
            ("RootWebArea", "Notes", vec![1]),
            ("generic", "", vec![2, 3, 4, 5, 7, 8]),
            ("heading", "Save", vec![]),
            ("textbox", "Title", vec![]),
            ("button", "Save all", vec![]),
            ("button", "Delete", vec![6]),
            ("StaticText", "Delete", vec![]),
            ("button", "Delete", vec![]),
            ("StaticText", "11 items 已保存到列表", vec![]),
        ];
        let mut nodes = Vec::new();
        for (id, (role, name, children)) in rows.into_iter().enumerate() {
            let children = Vec::from_iter(children.iter().map(usize::to_string));
            nodes.push(json!({
                "nodeId": id.to_string(), "backendDOMNodeId": id, "childIds": children,
                "role": {"value": role}, "name": {"value": name},
            }));
        }
        nodes[3]["value"] = json!({"value": "milk"});
        nodes[7]["properties"] = json!([{"name": "disabled", "value": {"value": true}}]);
        Tree::new("http://a/", &json!({"nodes": nodes}), "Save\n11 items 已保存到列表")
    }

    #[test]
    fn each_line_can_be_used_as_a_target() {
        let expected = "http://a/\npage \"Notes\"\n heading \"Save\"\n textbox \"Title\" = \"milk\"\n button \"Save all\"\n \
            button \"Delete\"\n button \"Delete\" 2 disabled\n text \"11 items 已保存到列表\"";
        assert_eq!(tree().to_string(), expected);
        for (target, node) in [
            ("save", Some(4)),
            ("heading \"Save\"", Some(2)),
            ("Delete", Some(5)),
            ("button \"Delete\" 2 disabled", Some(7)),
            ("button \"Delete\" 3", None),
            ("Del", None),
        ] {
            assert_eq!(tree().find(target, CLICKABLE).map(|it| it.node), node, "{target}");
        }
    }

    #[test]
    fn only_whole_words_that_a_person_sees_are_shown() {
        for (text, expected) in [
            ("11  ITEMS", true),
            ("1 item", false),
            ("已保存", true),
            ("milk", false),
            ("textbox \"Title\" = \"milk\"", true),
            ("heading", false),
            ("Notes", false),
        ] {
            assert_eq!(tree().shows(text), expected, "{text}");
        }
    }
}
