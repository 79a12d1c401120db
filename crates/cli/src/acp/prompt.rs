//! An editor's prompt, which comes in blocks, as the text that an agent takes.

use agent_client_protocol::Error;
use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResource, EmbeddedResourceResource};
use url::Url;

use super::invalid;

#[derive(Default)]
pub(super) struct Prompt {
    /// What the user typed, with each linked file as a mention.
    pub(super) words: String,
    /// The text that the editor has sent along. An `@` or a `/` in it means nothing.
    pub(super) context: String,
}

impl Prompt {
    pub(super) fn of(blocks: Vec<ContentBlock>) -> Result<Self, Error> {
        let mut prompt = Self::default();
        for block in blocks {
            match block {
                ContentBlock::Text(text) => prompt.add_words(&text.text),
                ContentBlock::ResourceLink(link) => prompt.add_words(&mention(&link.uri)),
                ContentBlock::Resource(EmbeddedResource {
                    resource: EmbeddedResourceResource::TextResourceContents(file),
                    ..
                }) => {
                    prompt.context +=
                        &format!("\n\n<context from={:?}>\n{}\n</context>", file.uri, file.text)
                }
                _ => {
                    let advice =
                        "codeauto takes text and links to files. Save this, and link to it.";
                    return Err(invalid(advice));
                }
            }
        }
        Ok(prompt)
    }

    fn add_words(&mut self, words: &str) {
        if self.words.ends_with(|c: char| !c.is_whitespace()) && !words.starts_with(' ') {
            self.words.push(' ');
        }
        self.words.push_str(words);
    }
}

fn mention(uri: &str) -> String {
    let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file");
    let path = url.and_then(|url| url.to_file_path().ok());
    path.map_or(uri.to_owned(), |path| format!("@\"{}\"", path.display()))
}
