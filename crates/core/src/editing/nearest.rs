//! Tells the model what the file really says where an edit did not fit.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use crate::base::text::clip;

const MAX_SHOWN_LINES: usize = 40;
const MAX_LINE_CHARS: usize = 300;

/// A sentence and the numbered lines of `text` that are most like `wanted`.
pub(super) fn nearest(text: &[u8], wanted: &[&str]) -> String {
    let text = String::from_utf8_lossy(text);
    let lines: Vec<_> = text.lines().collect();
    let Some(start) = by_equal_lines(&lines, wanted).or_else(|| by_similar_line(&lines, wanted))
    else {
        return "Nothing in the file is like it. Read the file again.".to_owned();
    };
    let length = (wanted.len() + 2).min(MAX_SHOWN_LINES);
    let shown = lines.iter().enumerate().skip(start.saturating_sub(1)).take(length);
    let shown: Vec<_> = shown
        .map(|(index, line)| format!("{}|{}", index + 1, clip(line, MAX_LINE_CHARS)))
        .collect();
    format!("The nearest text is:\n{}", shown.join("\n"))
}

/// Each line that occurs in both votes, by its length, for the start that it implies.
fn by_equal_lines(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let offsets: HashMap<_, _> =
        wanted.iter().enumerate().map(|(offset, line)| (line.trim(), offset)).collect();
    let mut votes = BTreeMap::new();
    for (index, line) in
        lines.iter().map(|line| line.trim()).enumerate().filter(|(_, line)| line.len() > 3)
    {
        if let Some(offset) = offsets.get(line) {
            *votes.entry(index.saturating_sub(*offset)).or_insert(0) += line.len();
        }
    }
    votes.into_iter().min_by_key(|(_, votes)| Reverse(*votes)).map(|(start, _)| start)
}

/// Looks for the line that shares the most pairs of adjacent bytes with the longest wanted one.
fn by_similar_line(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let (offset, longest) = wanted.iter().enumerate().max_by_key(|(_, line)| line.trim().len())?;
    let pairs = |line: &str| {
        let pairs = line.trim().as_bytes().windows(2).take(MAX_LINE_CHARS);
        pairs.map(|pair| [pair[0], pair[1]]).collect::<Vec<_>>()
    };
    let mut sought = pairs(longest);
    sought.sort_unstable();
    let likeness = |line: &str| {
        let pairs = pairs(line);
        200 * pairs.iter().filter(|pair| sought.binary_search(pair).is_ok()).count()
            / (pairs.len() + sought.len()).max(1)
    };
    let percents = lines.iter().map(|line| likeness(line)).enumerate();
    let (index, percent) = percents.min_by_key(|(_, percent)| Reverse(*percent))?;
    (percent >= 30).then(|| index.saturating_sub(offset))
}

/// "lines 1, 3" for the indices 0 and 2.
pub(super) fn list_lines(indices: impl Iterator<Item = usize>) -> String {
    let mut numbers: Vec<_> = indices.take(10).map(|index| (index + 1).to_string()).collect();
    numbers.dedup();
    format!("line{} {}", if numbers.len() == 1 { "" } else { "s" }, numbers.join(", "))
}
