//! Comparing texts by their words. Chinese, Japanese and Korean count by pairs of characters,
//! because they have no spaces, or glue their particles on.

use std::collections::{BTreeMap, HashSet};
use std::hash::Hasher;

use serde::{Deserialize, Serialize};

/// BM25's usual constants: how soon a repeated word stops counting, and how much length weighs.
const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.75;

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

fn stem(word: &str) -> &str {
    ["ing", "ed", "es", "s", "e"]
        .iter()
        .find_map(|ending| word.strip_suffix(ending).filter(|stem| stem.len() > 2))
        .unwrap_or(word)
}

/// The share of words that two texts have in common: their Jaccard index.
pub(crate) fn likeness(a: &str, b: &str) -> f64 {
    let [first, second] = [a, b].map(|text| words(text).into_iter().collect::<HashSet<_>>());
    match first.union(&second).count() {
        0 => f64::from(a == b),
        all => first.intersection(&second).count() as f64 / all as f64,
    }
}

/// The stems of a text's words, as numbers. The index of memories stores these, so a change to how
/// they come about needs a new version of it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Terms(Vec<u32>);

impl Terms {
    pub(crate) fn of(text: &str) -> Self {
        let number = |word: &String| {
            let mut hasher = fnv::FnvHasher::default();
            hasher.write(stem(word).as_bytes());
            hasher.finish() as u32
        };
        let words = words(text);
        Self(words.iter().filter(|word| !FILLER.contains(&word.as_str())).map(number).collect())
    }

    /// How often it has each of the sorted `wanted`.
    fn count(&self, wanted: &[u32]) -> BTreeMap<u32, f32> {
        let mut counts = BTreeMap::new();
        for term in self.0.iter().filter(|term| wanted.binary_search(term).is_ok()) {
            *counts.entry(*term).or_default() += 1.0;
        }
        counts
    }
}

/// The BM25 score of each text, which is 0 if it shares no word with `query`.
pub(crate) fn relevance<'a>(texts: impl IntoIterator<Item = &'a Terms>, query: &str) -> Vec<f32> {
    let Terms(mut wanted) = Terms::of(query);
    wanted.sort_unstable();
    let texts: Vec<_> =
        texts.into_iter().map(|text| (text.0.len() as f32, text.count(&wanted))).collect();
    let mut texts_with = BTreeMap::<_, f32>::new();
    for term in texts.iter().flat_map(|(_, counts)| counts.keys()) {
        *texts_with.entry(term).or_default() += 1.0;
    }
    let all = texts.len() as f32;
    let usual_length = texts.iter().map(|(length, _)| length).sum::<f32>() / all;
    let scores = texts.iter().map(|(length, counts)| {
        let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length / usual_length);
        counts.iter().fold(0.0, |score, (term, count)| {
            let rarity = ((all + 1.0) / (texts_with[term] + 0.5)).ln();
            score + rarity * count * (SATURATION + 1.0) / (count + damping)
        })
    });
    scores.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_runs_of_letters_or_pairs_of_characters() {
        let found = words("a VPN2, 数据库x 先 é-café备份");
        assert_eq!(found, ["vpn2", "数据", "据库", "先", "café", "备份"]);
    }

    #[test]
    fn a_rare_word_and_a_short_text_weigh_more() {
        let texts =
            ["docker build", "docker tests", "docker build has several other things", "nothing"];
        let scores = relevance(&texts.map(Terms::of), "docker test");
        assert!(scores[1] > scores[0] && scores[0] > scores[2] && scores[2] > 0.0, "{scores:?}");
        // ln(5 / 3.5) * 2.2 / (1 + 1.2 * (0.25 + 0.75 * 2 / 2.75))
        assert!((scores[0] - 0.4015).abs() < 1e-3, "{scores:?}");
        assert_eq!(scores[3], 0.0);
    }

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
            let scores = relevance(&texts.map(Terms::of), query);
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
