//! A crate's modules, with the names that each defines and imports, and the paths that it uses.
//!
//! Working on tokens leaves out comments and strings, and takes in the arguments of macros.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};

const DEFINING_KEYWORDS: [&str; 8] =
    ["const", "enum", "fn", "static", "struct", "trait", "type", "union"];

/// The names that `::` joins. A module is known by those that lead to it from the crate's root.
pub(super) type Segments = Vec<String>;

#[derive(Default)]
pub(super) struct Module {
    /// Relative to the folder of the crate's root, with `/`.
    pub(super) file: String,
    /// Every path in its code and its imports, as it is written.
    pub(super) used: BTreeSet<Segments>,
    defined: BTreeSet<String>,
    /// The path that each imported name stands for.
    imported: BTreeMap<String, Segments>,
    /// The paths before each `::*`.
    globs: Vec<Segments>,
}

pub(super) enum Target {
    Module(Segments),
    /// An item, by the module that defines it.
    Item(Segments),
}

/// The names that are being looked up, each with its module. Imports can lead in a circle.
type Lookups = Vec<(Segments, String)>;

/// Those that only tests have are left out.
pub(super) struct Modules(pub(super) BTreeMap<Segments, Module>);

impl Modules {
    pub(super) fn read(src: &Path) -> Self {
        let mut modules = Self(BTreeMap::new());
        modules.read_file(src, &[], ["lib.rs".to_owned(), "main.rs".to_owned()]);
        modules
    }

    /// What `path` names in `module`. It is `None` for a local name, and for another crate's.
    pub(super) fn resolve(&self, module: &[String], path: &[String]) -> Option<Target> {
        self.follow(module, path, &mut Lookups::new())
    }

    fn follow(&self, start: &[String], path: &[String], lookups: &mut Lookups) -> Option<Target> {
        let mut module = start.to_vec();
        for (index, name) in path.iter().enumerate() {
            match name.as_str() {
                "crate" => module.clear(),
                "self" => {}
                "super" => _ = module.pop(),
                _ => match self.look_up(&module, name, index + 1 == path.len(), lookups) {
                    Some(Target::Module(inner)) => module = inner,
                    Some(item) => return Some(item),
                    None if index == 0 || self.0[&module].imported.contains_key(name) => {
                        return None;
                    }
                    // The code compiles, so this is a `*`, or a name that a macro has defined.
                    None => return Some(Target::Item(module)),
                },
            }
        }
        Some(Target::Module(module))
    }

    /// A module and a function may share a name, and only the last name of a path can be the function.
    fn look_up(
        &self,
        module: &[String],
        name: &str,
        is_last: bool,
        lookups: &mut Lookups,
    ) -> Option<Target> {
        let child = joined(module, name);
        let child = self.0.contains_key(&child).then_some(Target::Module(child));
        if child.is_some() && !is_last {
            return child;
        }
        let names = &self.0[module];
        let lookup = (module.to_vec(), name.to_owned());
        if lookups.contains(&lookup) {
            return child;
        }
        lookups.push(lookup);
        let target = if let Some(path) = names.imported.get(name) {
            self.follow(module, path, lookups)
        } else if child.is_some() {
            child
        } else if names.defined.contains(name) {
            Some(Target::Item(module.to_vec()))
        } else {
            names.globs.iter().find_map(|glob| match self.follow(module, glob, lookups)? {
                Target::Module(source) => self.look_up(&source, name, is_last, lookups),
                Target::Item(_) => None,
            })
        };
        lookups.pop();
        target
    }

    fn read_file(&mut self, src: &Path, module: &[String], candidates: [String; 2]) {
        let Some(file) = candidates.iter().find(|file| src.join(file).exists()) else {
            panic!("{} has none of {candidates:?}", src.display());
        };
        let code = fs::read_to_string(src.join(file)).unwrap();
        self.read_module(src, module, file, code.parse().unwrap());
    }

    fn read_module(&mut self, src: &Path, path: &[String], file: &str, code: TokenStream) {
        let mut module = Module { file: file.to_owned(), ..Module::default() };
        let tokens = Vec::from_iter(code);
        for item in tokens.split_inclusive(ends_item) {
            if item.iter().any(is_test_attribute) {
                continue;
            }
            let Some(keyword) = item.iter().position(|token| is_word(token, "mod")) else {
                module.defined.extend(defined_name(item));
                module.scan(item);
                continue;
            };
            let name = item[keyword + 1].to_string();
            let child = joined(path, &name);
            if let TokenTree::Group(body) = &item[keyword + 2] {
                self.read_module(src, &child, file, body.stream());
            } else if name != "tests" {
                let stem = child.join("/");
                self.read_file(src, &child, [format!("{stem}.rs"), format!("{stem}/mod.rs")]);
            }
        }
        self.0.insert(path.to_vec(), module);
    }
}

impl Module {
    fn scan(&mut self, mut tokens: &[TokenTree]) {
        while let [first, rest @ ..] = tokens {
            tokens = match first {
                TokenTree::Group(group) => {
                    self.scan(&Vec::from_iter(group.stream()));
                    rest
                }
                // In `impl Trait + use<>` the keyword imports nothing.
                // The path in `pub(in crate::a)` is no use of what it names.
                TokenTree::Ident(word) if word == "pub" && is_restriction(rest) => &rest[1..],
                TokenTree::Ident(word) if word == "use" && !starts_with(rest, '<') => {
                    self.read_import(&[], rest)
                }
                TokenTree::Ident(_) => {
                    let (path, rest) = split_path(tokens);
                    self.used.insert(path);
                    rest
                }
                _ => rest,
            };
        }
    }

    /// Reads one branch of a `use`, which stands below `prefix`. Returns the tokens after it.
    fn read_import<'a>(&mut self, prefix: &[String], tokens: &'a [TokenTree]) -> &'a [TokenTree] {
        let (segments, rest) = split_path(tokens);
        let mut path = [prefix, &segments].concat();
        if segments == ["self"] && !prefix.is_empty() {
            path.pop();
        }
        match rest {
            [TokenTree::Group(braces), ..] => {
                let tokens = Vec::from_iter(braces.stream());
                for branch in tokens.split_inclusive(|token| is_sign(token, ',')) {
                    self.read_import(&path, branch);
                }
            }
            [star, ..] if is_sign(star, '*') => {
                self.used.insert(joined(&path, "*"));
                self.globs.push(path);
            }
            [keyword, alias, ..] if is_word(keyword, "as") => self.import(alias.to_string(), path),
            _ => self.import(path.last().cloned().unwrap_or_default(), path),
        }
        rest.get(1..).unwrap_or_default()
    }

    fn import(&mut self, name: String, path: Segments) {
        self.used.insert(path.clone());
        // `pub(crate) use name;` only makes a macro of this module visible.
        if path != [name.as_str()] {
            self.imported.insert(name, path);
        }
    }
}

/// The path that `tokens` begin with, and what follows it and its last `::`.
fn split_path(mut tokens: &[TokenTree]) -> (Segments, &[TokenTree]) {
    let mut path = Segments::new();
    while let [TokenTree::Ident(name), rest @ ..] = tokens {
        path.push(name.to_string());
        match rest {
            [TokenTree::Punct(first), second, rest @ ..]
                if first.as_char() == ':'
                    && first.spacing() == Spacing::Joint
                    && is_sign(second, ':') =>
            {
                tokens = rest;
            }
            _ => return (path, rest),
        }
    }
    (path, tokens)
}

fn defined_name(item: &[TokenTree]) -> Option<String> {
    let is_keyword = |token| DEFINING_KEYWORDS.iter().any(|keyword| is_word(token, keyword));
    // In `const fn name`, the name follows the second keyword.
    let pair = item.windows(2).find(|pair| is_keyword(&pair[0]) && !is_keyword(&pair[1]))?;
    Some(pair[1].to_string())
}

fn ends_item(token: &TokenTree) -> bool {
    match token {
        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
        _ => is_sign(token, ';'),
    }
}

fn is_test_attribute(token: &TokenTree) -> bool {
    let TokenTree::Group(group) = token else { return false };
    if group.delimiter() != Delimiter::Bracket {
        return false;
    }
    let text = group.stream().to_string().replace(' ', "");
    text == "cfg(test)" || text.starts_with("cfg(all(test,")
}

fn joined(path: &[String], name: &str) -> Segments {
    [path, &[name.to_owned()]].concat()
}

fn starts_with(tokens: &[TokenTree], sign: char) -> bool {
    tokens.first().is_some_and(|token| is_sign(token, sign))
}

fn is_restriction(tokens: &[TokenTree]) -> bool {
    let Some(TokenTree::Group(group)) = tokens.first() else { return false };
    group.stream().into_iter().next().is_some_and(|token| is_word(&token, "in"))
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

fn is_sign(token: &TokenTree, sign: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == sign)
}
