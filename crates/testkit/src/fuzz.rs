//! Property tests and fuzzing. They try the same few cases in every run, unless `PROPTEST_CASES`
//! and `PROPTEST_RNG_SEED` ask for more or for others.

use std::ops::Range;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// What parsers stumble over: wide and invisible characters, line ends, openings and huge numbers.
#[rustfmt::skip]
const TRAPS: &[&str] = &[
    "\n", "\r", "\r\n", "\t", " ", "\0", "\x1b[", "\u{feff}", "\u{a0}", "\u{3000}", "\u{2028}", "\u{301}",
    "é", "İ", "中", "한", "：", "👩‍💻", "\\", "\"", "'", "`", "(", ")", "[", "]", "{", "}", "<", ">", "#",
    "*", "/", "$", "-", "|", ",", ":", "0", "-1", "4294967296", "18446744073709551615", "1e999", "null",
];

#[derive(Debug, Clone)]
enum Mutation {
    Delete,
    CutOff,
    Repeat,
    Insert(String),
    Replace(String),
}

pub fn seeded() -> Config {
    let usual = Config::default();
    let is_chosen = usual.rng_seed != RngSeed::Random;
    let rng_seed = if is_chosen { usual.rng_seed } else { RngSeed::Fixed(1) };
    Config { rng_seed, failure_persistence: None, ..usual }
}

/// Gives `check` damaged copies of the samples. A panic fails the test, with the least damage that causes it.
pub fn fuzz(samples: &[&str], check: impl Fn(&str)) {
    let result = TestRunner::new(seeded()).run(&damaged(samples), |text| {
        check(&text);
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
}

fn damaged(samples: &[&str]) -> impl Strategy<Value = String> + use<> {
    let sample = select(samples.iter().map(|sample| sample.to_string()).collect::<Vec<_>>());
    let place = || (any::<Index>(), prop_oneof![0..4usize, 0..40usize]);
    let piece = prop_oneof![
        select(TRAPS).prop_map(str::to_owned),
        (sample.clone(), place())
            .prop_map(|(sample, place)| sample[span(&sample, place)].to_owned()),
    ];
    let mutation = prop_oneof![
        3 => Just(Mutation::Delete),
        1 => Just(Mutation::CutOff),
        1 => Just(Mutation::Repeat),
        4 => piece.clone().prop_map(Mutation::Insert),
        4 => piece.prop_map(Mutation::Replace),
    ];
    (sample, prop::collection::vec((place(), mutation), 0..8)).prop_map(|(mut text, mutations)| {
        for (place, mutation) in mutations {
            let span = span(&text, place);
            match mutation {
                Mutation::Delete => text.replace_range(span, ""),
                Mutation::CutOff => text.truncate(span.start),
                Mutation::Repeat => text.insert_str(span.start, &text[span].repeat(3)),
                Mutation::Insert(piece) => text.insert_str(span.start, &piece),
                Mutation::Replace(piece) => text.replace_range(span, &piece),
            }
        }
        text
    })
}

fn span(text: &str, (start, length): (Index, usize)) -> Range<usize> {
    let start = text.floor_char_boundary(start.index(text.len() + 1));
    start..text.ceil_char_boundary(start + length)
}
