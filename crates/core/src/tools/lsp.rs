use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Tool, ToolContext, ToolError, ToolOutput};
use crate::base::text::one_line;
use crate::lsp::{path_of, read, uri_of};
use crate::permissions::{Effect, Verdict};

const MAX_RESULTS: usize = 200;
const MAX_LINE_CHARS: usize = 200;

pub(super) struct Lsp;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    operation: Operation,
    #[serde(alias = "file_path", alias = "filePath")]
    path: String,
    #[serde(default, alias = "symbol", alias = "query")]
    name: String,
    line: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Definition,
    References,
    Symbols,
}

impl Tool for Lsp {
    type Args = Args;

    fn name(&self) -> &str {
        "lsp"
    }

    fn description(&self) -> &str {
        "Ask the language server for the definition or references of a name in a file, on a line if given. symbols lists the file's, or with a name searches the project's."
    }

    fn effects(&self, args: &Args) -> Vec<Effect> {
        vec![Effect::Read(args.path.clone().into())]
    }

    async fn run(&self, args: Args, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        let path = context.resolve(&args.path)?;
        let text = read(&path).ok_or_else(|| format!("{} is no text file.", args.path))?;
        let document = json!({"uri": uri_of(&path)});
        let at_name = || -> Result<Value, String> {
            Ok(
                json!({"textDocument": document, "position": position(&text, &args)?, "context": {"includeDeclaration": true}}),
            )
        };
        let (method, params) = match args.operation {
            Operation::Definition => ("textDocument/definition", at_name()?),
            Operation::References => ("textDocument/references", at_name()?),
            Operation::Symbols if args.name.is_empty() => {
                ("textDocument/documentSymbol", json!({"textDocument": document}))
            }
            Operation::Symbols => ("workspace/symbol", json!({"query": args.name})),
        };
        let ToolContext { language_servers, env, policy, .. } = context;
        let answer = language_servers.ask(env, policy, &path, method, params).await;
        let answer = answer.map_err(|problem| format!("{problem} grep_files finds names too."))?;
        let mut lines = Vec::new();
        list(&answer, &path, context, &mut lines);
        if lines.len() > MAX_RESULTS {
            lines[MAX_RESULTS] = "[There are more.]".to_owned();
        }
        Ok(if lines.is_empty() {
            "The language server has found nothing.".into()
        } else {
            lines.join("\n").into()
        })
    }
}

/// Of the name as a whole word. Of `a.b` or `a::b` it is that of the last part.
fn position(text: &str, args: &Args) -> Result<Value, String> {
    let is_part = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    let name = args
        .name
        .split(|c| !is_part(c))
        .rfind(|part| !part.is_empty())
        .ok_or("That operation needs a name.")?;
    for (index, line) in
        text.lines().enumerate().filter(|(index, _)| args.line.is_none_or(|line| line == index + 1))
    {
        for (start, _) in line.match_indices(name) {
            if !line[..start].ends_with(is_part) && !line[start + name.len()..].starts_with(is_part)
            {
                return Ok(
                    json!({"line": index, "character": line[..start].encode_utf16().count()}),
                );
            }
        }
    }
    let place = args.line.map(|line| format!("line {line} of ")).unwrap_or_default();
    Err(format!("{name} is not in {place}{}.", args.path))
}

/// Takes locations and symbols, alone or in a list. A symbol without a file is in `asked`.
fn list(answer: &Value, asked: &Path, context: &ToolContext, lines: &mut Vec<String>) {
    for found in answer.as_array().map_or(std::slice::from_ref(answer), Vec::as_slice) {
        let place = found.get("location").unwrap_or(found);
        let range = place.get("selectionRange").unwrap_or(&place["range"]);
        let Some(index) = range["start"]["line"].as_u64().filter(|_| lines.len() <= MAX_RESULTS)
        else {
            continue;
        };
        let path = path_of(&place["uri"]).unwrap_or_else(|| asked.to_owned());
        let may_read = context.policy.judge("read_file", &[Effect::Read(path.clone())]).verdict
            == Verdict::Allow;
        let text = may_read.then(|| read(&path)).flatten().unwrap_or_default();
        let line = text.lines().nth(index as usize).unwrap_or_default();
        lines.push(format!(
            "{}:{}: {}",
            context.env.host.show(&path),
            index.saturating_add(1),
            one_line(line, MAX_LINE_CHARS)
        ));
        list(&found["children"], asked, context, lines);
    }
}
