//! The labels that plans put before their titles, such as `T001`, "Task 2" and "US-3".

use std::sync::LazyLock;

use regex::Regex;

const TASK_WORDS: &str = "task tasks iteration 任务 任務 작업 태스크";
const STORY_WORDS: &str = "story stories userstory us 用户故事 故事 스토리 사용자스토리 유저스토리";
const STEP_WORDS: &str = "step 步骤 단계 스텝";
const PHASE_WORDS: &str = "phase stage step milestone 阶段 步骤 단계 페이즈 フェーズ ステップ fase etapa paso étape этап шаг";
/// With one of these in brackets, a user says that a box is theirs.
const PERSON_TAGS: &str = "manual human 手动 人工 수동 手動";

/// A word, or a pair such as "user story", and a number.
pub(super) static LABEL: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"((?:[Uu]ser |사용자 |유저 )?[A-Za-z一-龥가-힣]*)([\s#-]*)([0-9]+(?:[.-][0-9]+)*[a-z]?)",
    )
    .ok()
});

/// The name that a plan gives an item. `T002`, "Task 2" and "2." are the same one.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Label {
    pub(super) family: String,
    number: String,
}

impl Label {
    /// The label that a title begins with.
    pub(super) fn of(title: &str) -> Option<Self> {
        Some(Self::at_start(title)?.0)
    }

    /// The label of a heading that names a task or a story, which "2. Design" and "Step 2" do not.
    pub(super) fn of_heading(title: &str) -> Option<Self> {
        let title = split_box(title).map_or(title, |(_, _, title)| title);
        // It may come after the number of a chapter, or a sign.
        let title = title.trim_start_matches(|c: char| !c.is_alphabetic());
        let (label, rest) = Self::at_start(title)?;
        let is_id = title[..title.len() - rest.len()].contains('-') || Self::is_task_id(title);
        (label.is_named()
            || (is_id && label.family != "step" && rest.starts_with([':', '：', '*'])))
        .then_some(label)
    }

    /// Whether a title begins as Spec Kit's do, with `T001`.
    pub(super) fn is_task_id(title: &str) -> bool {
        let title = title.trim_start_matches(['*', '[']);
        title.strip_prefix('T').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    }

    /// Whether it says that it is a task or a story, and is not just an id.
    pub(super) fn is_named(&self) -> bool {
        ["task", "story"].contains(&self.family.as_str())
    }

    pub(super) fn is_task(&self) -> bool {
        self.family == "task"
    }

    pub(super) fn is_part_of(&self, whole: &Self) -> bool {
        self.family == whole.family
            && self.number.strip_prefix(&whole.number).is_some_and(|rest| rest.starts_with('.'))
    }

    fn at_start(title: &str) -> Option<(Self, &str)> {
        let title = title.trim_start_matches(['*', '[', ' ']);
        // A label is short, so the rest of a long title need not be searched.
        let found = LABEL.as_ref()?.captures(&title[..title.floor_char_boundary(48)])?;
        let (whole, [word, gap, number]) = found.extract();
        let rest = title.strip_prefix(whole)?;
        let label = Self::new(word, number);
        // "Add 3 buttons", "2FA" and "OAuth2" have none.
        let is_known = ["task", "story", "step"].contains(&label.family.as_str());
        let is_id = gap == "-" && word.chars().all(|c| c.is_ascii_uppercase());
        let is_count =
            word.is_empty() && !number.contains('.') && !rest.starts_with(['.', ')', '、']);
        let is_apart = !rest.starts_with(|c: char| c.is_ascii_alphanumeric());
        ((is_known || is_id) && is_apart && !is_count).then_some((label, rest))
    }

    pub(super) fn new(word: &str, number: &str) -> Self {
        let word = word.to_lowercase().replace(' ', "");
        let family = match word.as_str() {
            "" | "t" => "task",
            word if is_among(word, TASK_WORDS) => "task",
            word if is_among(word, STORY_WORDS) => "story",
            word if is_among(word, STEP_WORDS) => "step",
            word => word,
        };
        let parts: Vec<_> =
            number.split(['.', '-']).map(|part| part.trim_start_matches('0')).collect();
        Self { family: family.to_owned(), number: parts.join(".") }
    }
}

/// A title without its label and tags: "T012 [P] [US1] Add it" is "Add it".
pub(crate) fn without_label(title: &str) -> &str {
    let mut rest = Label::at_start(title).map_or(title, |(_, rest)| rest);
    loop {
        rest = rest.trim_start_matches(['*', ']', ':', '：', '.', ')', '、', '-', '—', ' ']);
        let tag = rest.strip_prefix('[').and_then(|tag| tag.split_once(']'));
        match tag.filter(|(tag, after)| tag.len() <= 12 && !after.starts_with('(')) {
            Some((_, after)) => rest = after,
            None if rest.is_empty() => return title,
            None => return rest,
        }
    }
}

/// The mark, whether that is a tick, and the title of `[x] title`.
pub(super) fn split_box(content: &str) -> Option<(&str, bool, &str)> {
    let (mark, title) = content.strip_prefix('[')?.split_once(']')?;
    let is_ticked = match mark.trim() {
        "x" | "X" | "✓" | "✔" | "√" => true,
        "" | "~" | "/" | "-" | ">" => false,
        _ => return None,
    };
    // `[x](url)` is a link.
    (!title.starts_with('(') && !title.trim().is_empty()).then_some((mark, is_ticked, title))
}

/// Whether a heading begins as "Phase 2" or "第二阶段" do.
pub(super) fn names_phase(title: &str) -> bool {
    let title = split_box(title).map_or(title, |(_, _, title)| title);
    let title = title.trim_start_matches(|c: char| !c.is_alphabetic()).to_lowercase();
    let first = title.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    let is_numbered_so = |word: &str| first.starts_with('第') && first.ends_with(word);
    PHASE_WORDS.split(' ').any(|word| first == word || is_numbered_so(word))
        || first.starts_with("阶段")
}

pub(super) fn has_person_tag(title: &str) -> bool {
    let title = title.to_lowercase().replace(['[', '（'], "(").replace([']', '）'], ")");
    PERSON_TAGS.split(' ').any(|tag| title.contains(&format!("({tag})")))
}

/// Whether `word` is one of the words in `list`, which has spaces between them.
pub(super) fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Whether the text, from its first letter on and in any case, begins with one of `keys`.
pub(super) fn begins_with(text: &str, keys: &[&str]) -> bool {
    let text = text.trim_start_matches(|c: char| !c.is_alphabetic());
    let text = text.to_lowercase().replace(['_', '-', '\u{a0}'], " ");
    keys.iter().any(|key| text.starts_with(key))
}
