//! A server's form, put to the user one field at a time.

use serde_json::{Map, Number, Value};

use crate::base::Events;

/// `None` if the user declines, or nobody is there.
pub(super) async fn fill_in(
    server: &str,
    request: &Value,
    events: &Events,
) -> Option<Map<String, Value>> {
    let opening = format!("The MCP server {server} asks: {}", request["message"].as_str()?);
    let schema = request.get("requestedSchema")?;
    let fields = schema["properties"].as_object().cloned().unwrap_or_default();
    if fields.is_empty() {
        let answer = events.ask(format!("{opening}\n(y or n)")).await?;
        return is_yes(&answer).then(Map::new);
    }
    let mut content = Map::new();
    for (name, field) in fields {
        let hints = ["description", "enum", "default"]
            .iter()
            .filter_map(|key| Some(format!("; {key}: {}", field.get(key)?)));
        let kind = field["type"].as_str().unwrap_or("text");
        let question = format!("{opening}\n{name} ({kind}{})", hints.collect::<String>());
        let mut answer = events.ask(question.clone()).await?;
        while matches!(kind, "integer" | "number")
            && !answer.trim().is_empty()
            && answer.trim().parse::<Number>().is_err()
        {
            answer = events.ask(format!("That is not a number. {question}")).await?;
        }
        let is_required = schema["required"]
            .as_array()
            .is_some_and(|required| required.iter().any(|required| *required == *name));
        let value = match (answer.trim(), field["type"].as_str()) {
            ("", _) if field.get("default").is_none() && !is_required => continue,
            ("", _) => field.get("default")?.clone(),
            (answer, Some("boolean")) => is_yes(answer).into(),
            (answer, Some("integer" | "number")) => Value::Number(answer.parse().ok()?),
            (answer, Some("array")) => answer.split(',').map(str::trim).collect(),
            (answer, _) => answer.into(),
        };
        content.insert(name, value);
    }
    Some(content)
}

fn is_yes(answer: &str) -> bool {
    ["y", "yes", "true"].contains(&answer.trim().to_lowercase().as_str())
}
