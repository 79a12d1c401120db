use std::collections::HashMap;
use std::path::{Path, PathBuf};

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

struct Place {
    path: PathBuf,
    /// The first line has 0.
    line: usize,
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
        let mut places = Vec::new();
        find_places(&answer, &path, &mut places);
        let mut lines = quote(&places[..places.len().min(MAX_RESULTS)], context);
        if places.len() > MAX_RESULTS {
            lines.push("[There are more.]".to_owned());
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
fn find_places(answer: &Value, asked: &Path, places: &mut Vec<Place>) {
    for found in answer.as_array().map_or(std::slice::from_ref(answer), Vec::as_slice) {
        let location = found.get("location").unwrap_or(found);
        let range = location.get("selectionRange").unwrap_or(&location["range"]);
        let Some(line) = range["start"]["line"].as_u64() else { continue };
        let path = path_of(&location["uri"]).unwrap_or_else(|| asked.to_owned());
        places.push(Place { path, line: line as usize });
        find_places(&found["children"], asked, places);
    }
}

/// Each place with its line, unless the model may not read that file.
fn quote(places: &[Place], context: &ToolContext) -> Vec<String> {
    let mut texts = HashMap::new();
    let mut lines = Vec::new();
    for Place { path, line } in places {
        let text = texts.entry(path).or_insert_with(|| {
            let judgement = context.policy.judge("read_file", &[Effect::Read(path.clone())]);
            if judgement.verdict == Verdict::Allow { read(path) } else { None }
        });
        let quoted = text.as_ref().and_then(|text| text.lines().nth(*line)).unwrap_or_default();
        lines.push(format!(
            "{}:{}: {}",
            context.env.host.show(path),
            line.saturating_add(1),
            one_line(quoted, MAX_LINE_CHARS)
        ));
    }
    lines
}
