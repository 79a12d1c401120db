//! Applies changes to a playbook. No model has a say here, and no change rewrites the whole.

use std::path::Path;

use codeauto_sys::short_id;

use crate::base::text::one_line;
use crate::knowledge::memory::words::likeness;
use crate::knowledge::memory::{Entry, Kind};

/// From this likeness on, two lessons of a section are one.
const DUPLICATE: f64 = 0.55;
/// A bullet retires once it has harmed this much more often than it has helped.
const RETIRING_MARGIN: u32 = 3;

#[derive(Debug, Clone)]
pub(crate) enum Delta {
    Add { section: String, lesson: String },
    Update { id: String, lesson: String },
    Tag { id: String, helpful: bool },
    Remove { id: String },
}

/// A lesson with its record.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Bullet(pub(super) Entry);

impl Bullet {
    pub(crate) fn id(&self) -> String {
        let id = self.0.get("bulletId");
        if id.is_empty() { self.0.id() } else { id.to_owned() }
    }

    fn section(&self) -> &str {
        let section = self.0.get("section");
        if section.is_empty() { "common_mistakes" } else { section }
    }

    /// How often it has helped, and how often harmed.
    pub(super) fn record(&self) -> (u32, u32) {
        let count = |key| self.0.get(key).parse().unwrap_or(0);
        (count("helpfulCount"), count("harmfulCount"))
    }

    pub(crate) fn is_retired(&self) -> bool {
        let (helpful, harmful) = self.record();
        harmful >= helpful.saturating_add(RETIRING_MARGIN)
    }

    fn add_to_record(&mut self, (more_helpful, more_harmful): (u32, u32)) {
        let (helpful, harmful) = self.record();
        self.0.set("helpfulCount", &helpful.saturating_add(more_helpful).to_string());
        self.0.set("harmfulCount", &harmful.saturating_add(more_harmful).to_string());
        self.0.touch();
    }

    fn is_like(&self, section: &str, lesson: &str) -> bool {
        self.section() == section && likeness(&self.0.body, lesson) >= DUPLICATE
    }
}

impl std::fmt::Display for Bullet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let ((helpful, harmful), lesson) = (self.record(), one_line(&self.0.body, 300));
        let (id, section, stale) = (self.id(), self.section(), self.0.stale_mark());
        write!(f, "[bullet:{id}] [{section}] +{helpful}/-{harmful} {lesson}{stale}")
    }
}

/// Returns the index of the bullet that holds an added or updated lesson. A new one goes in `folder`.
pub(super) fn apply(bullets: &mut Vec<Bullet>, delta: Delta, folder: &Path) -> Option<usize> {
    let find = |bullets: &[Bullet], id: &str| bullets.iter().position(|bullet| bullet.id() == id);
    match delta {
        Delta::Add { section, lesson } => {
            if let Some(index) = bullets.iter().position(|bullet| bullet.is_like(&section, &lesson))
            {
                // Learning a lesson again speaks for it, but does not bring back one that has harmed.
                let credit = u32::from(!bullets[index].is_retired());
                bullets[index].add_to_record((credit, 0));
                return Some(index);
            }
            let mut entry = Entry::new(folder, Kind::Project, &one_line(&lesson, 57), &lesson);
            let id = std::iter::repeat_with(|| format!("ref-{}", &short_id()[..6]))
                .find(|id| find(bullets, id).is_none())?;
            entry.set("tags", "reflection,auto");
            entry.set("bulletId", &id);
            entry.set("section", &section);
            bullets.push(Bullet(entry));
            Some(bullets.len() - 1)
        }
        Delta::Update { id, lesson } => {
            let mut bullet = bullets.remove(find(bullets, &id)?);
            let section = bullet.section().to_owned();
            for duplicate in bullets.extract_if(.., |other| other.is_like(&section, &lesson)) {
                bullet.add_to_record(duplicate.record());
            }
            bullet.0.set("title", &one_line(&lesson, 57));
            bullet.0.body = lesson.trim().to_owned();
            bullet.0.touch();
            bullets.push(bullet);
            Some(bullets.len() - 1)
        }
        Delta::Tag { id, helpful } => {
            let index = find(bullets, &id)?;
            bullets[index].add_to_record((helpful.into(), (!helpful).into()));
            None
        }
        Delta::Remove { id } => {
            bullets.remove(find(bullets, &id)?);
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn add(bullets: &mut Vec<Bullet>, section: &str, lesson: &str) {
        apply(
            bullets,
            Delta::Add { section: section.to_owned(), lesson: lesson.to_owned() },
            Path::new(""),
        );
    }

    #[test]
    fn near_duplicates_merge_within_a_section_in_any_script() {
        for (first, second) in [
            ("Check the path before reading", "check the path before reading it"),
            ("读取文件之前先检查路径", "读取文件之前要先检查路径"),
            ("파일을 읽기 전에 경로를 확인한다", "파일을 읽기 전에 먼저 경로를 확인한다"),
        ] {
            let mut bullets = Vec::new();
            [("a", first), ("a", second), ("b", second), ("a", "另一条完全不同的教训")]
                .into_iter()
                .for_each(|(section, lesson)| add(&mut bullets, section, lesson));
            assert_eq!(
                bullets.iter().map(Bullet::record).collect::<Vec<_>>(),
                [(1, 0), (0, 0), (0, 0)],
                "{first}"
            );
        }
    }

    proptest! {
        #![proptest_config(codeauto_testkit::seeded())]
        #[test]
        fn no_changes_make_duplicates_or_lose_a_count(steps in prop::collection::vec((0..5u8, any::<prop::sample::Index>(), "((aa|bb|cc|dd|路径|检查) ){1,4}", "[xy]"), 0..30)) {
            let mut bullets: Vec<Bullet> = Vec::new();
            let mut harm = 0;
            for (kind, index, lesson, section) in steps {
                let target = (!bullets.is_empty()).then(|| index.get(&bullets).clone());
                let id = target.as_ref().map(Bullet::id).unwrap_or_default();
                let delta = match kind {
                    0 => Delta::Update { id, lesson },
                    1 => Delta::Remove { id },
                    2 => Delta::Tag { id, helpful: false },
                    _ => Delta::Add { section, lesson },
                };
                harm = harm + u32::from(kind == 2 && target.is_some()) - target.filter(|_| kind == 1).map_or(0, |bullet| bullet.record().1);
                apply(&mut bullets, delta, Path::new(""));

                prop_assert_eq!(bullets.iter().map(|bullet| bullet.record().1).sum::<u32>(), harm);
                for (index, bullet) in bullets.iter().enumerate() {
                    prop_assert!(bullets[..index].iter().all(|other| other.id() != bullet.id() && !other.is_like(bullet.section(), &bullet.0.body)));
                }
            }
        }
    }
}
