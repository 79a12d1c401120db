//! Comparing texts by their words. Chinese, Japanese and Korean count by pairs of characters,
//! because they have no spaces, or glue their particles on.

use std::collections::HashSet;

use bm25::{SearchEngineBuilder, Tokenizer};

const FILLER: &[&str] = &[
    "an", "and", "are", "as", "at", "be", "by", "can", "do", "for", "from", "how", "in", "is",
    "it", "me", "my", "of", "on", "or", "please", "that", "the", "this", "to", "we", "what",
    "with", "you",
];

fn is_cjk(c: char) -> bool {
    matches!(c, '\u{1100}'..='\u{11ff}' | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

fn words(text: &str) -> Vec<String> {
    let characters: Vec<_> = text.to_lowercase().chars().collect();
    let runs = characters
        .chunk_by(|a, b| a.is_alphanumeric() && b.is_alphanumeric() && is_cjk(*a) == is_cjk(*b));
    let mut words = Vec::new();
    for run in runs.filter(|run| run[0].is_alphanumeric()) {
        match is_cjk(run[0]) {
            true => words.extend(run.windows(run.len().min(2)).map(String::from_iter)),
            false => words.extend((run.len() > 1).then(|| String::from_iter(run))),
        }
    }
    words
}

/// The share of words that two texts have in common: their Jaccard index.
pub(crate) fn likeness(a: &str, b: &str) -> f64 {
    let [first, second] = [a, b].map(|text| words(text).into_iter().collect::<HashSet<_>>());
    match first.union(&second).count() {
        0 => f64::from(a == b),
        all => first.intersection(&second).count() as f64 / all as f64,
    }
}

/// The BM25 score of each text, which is 0 if it shares no word with `query`.
pub(crate) fn relevance(texts: Vec<String>, query: &str) -> Vec<f32> {
    let mut scores = vec![0.0; texts.len()];
    let engine =
        SearchEngineBuilder::<u32, u32, _>::with_tokenizer_and_corpus(SearchTerms, texts).build();
    for hit in engine.search(query, None) {
        scores[hit.document.id as usize] = hit.score;
    }
    scores
}

struct SearchTerms;

impl Tokenizer for SearchTerms {
    fn tokenize(&self, text: &str) -> Vec<String> {
        let stem = |word: &str| {
            ["ing", "ed", "es", "s", "e"]
                .iter()
                .find_map(|ending| word.strip_suffix(ending).filter(|stem| stem.len() > 2))
                .unwrap_or(word)
                .to_owned()
        };
        words(text)
            .iter()
            .filter(|word| !FILLER.contains(&word.as_str()))
            .map(|word| stem(word))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_right_text_is_found_in_four_languages() {
        let texts = [
            "Deploying needs the VPN",
            "数据库迁移之前先备份",
            "테스트는 도커에서 실행한다",
            "ビルドにはメモリが必要です",
        ];
        for (expected, query) in
            ["how do we deploy?", "帮我迁移数据库", "테스트를 돌려줘", "ビルドして"]
                .into_iter()
                .enumerate()
        {
            let scores = relevance(texts.map(String::from).to_vec(), query);
            assert!(
                scores
                    .iter()
                    .enumerate()
                    .all(|(index, score)| (*score > 0.0) == (index == expected)),
                "{query}: {scores:?}"
            );
        }
    }
}
