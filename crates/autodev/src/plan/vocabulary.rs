//! The words by which a box is understood, in English, Chinese and Korean.
//!
//! A title becomes a list of [`Word`]s, and the rules in [`role`](super::role) look only at those.
//! To teach autodev a phrase or a language, add to the table.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::reading::Tool;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Word {
    /// A verb that asks for a change.
    Change,
    Run,
    /// "Verify": find out whether something is so.
    Verify,
    /// "Ensure": the same, or else make it so.
    Ensure,
    /// "Review": a verb that may or may not lead to a change.
    Review,
    Pass,
    Fail,
    Tool(Tool),
    Commit,
    /// It needs a person's eyes or hands, if it goes with a verb of checking.
    ByHand,
    /// "Manual": the same, but only right before such a word, as it also describes features.
    Manual,
    /// Something that autodev never does, such as pushing.
    Handover,
    /// It shows that a statement follows, as in "verify that it works".
    Clause,
    /// Something that an exit status does not tell.
    Measure,
    /// It joins two things.
    Link,
    /// What follows explains what came before.
    Break,
    /// It adds nothing to a check.
    Filler,
    /// A command, in the place of its text.
    Command,
    /// A path, or code that is no command.
    Code,
    Other,
}

/// These stand for commands and other code in the text that is given to [`words_of`].
pub(super) const COMMAND_SIGN: &str = " \u{e000} ";
pub(super) const CODE_SIGN: &str = " \u{e001} ";

/// Phrases in lower case, between commas. The longest that fits is taken.
const PHRASES: &[(Word, &str)] = &[
    (
        Word::Change,
        "add, adjust, allow, change, configure, convert, create, define, delete, disable, document, \
         drop, enable, expose, extend, extract, fix, generate, handle, implement, improve, install, \
         integrate, introduce, keep, make, migrate, modify, move, optimize, refactor, register, remove, \
         rename, replace, rewrite, set up, setup, support, update, upgrade, wire, write, \
         实现, 添加, 新增, 增加, 创建, 新建, 编写, 写, 修改, 修复, 更新, 删除, 移除, 重构, 支持, 改为, \
         补充, 生成, 优化, 替换, 接入, 引入, 定义, 开发, \
         구현, 작성, 추가, 생성, 수정, 삭제, 제거, 변경, 업데이트, 갱신, 리팩토링, 리팩터링, 도입, 정의, \
         반영, 개선, 강화, 적용, 지원",
    ),
    (Word::Run, "run, re-run, rerun, running, execute, 运行, 执行, 跑, 실행, 수행, 돌리기"),
    (
        Word::Verify,
        "verify, verification, confirm, double-check, to see, and watch, to watch, 验证, 确认, 验收, 확인, 재확인",
    ),
    (
        Word::Ensure,
        "ensure, make sure, check, checks, checkpoint, 确保, 检查, 检查点, 검증, 점검, 체크포인트",
    ),
    (
        Word::Review,
        "review, self-review, validate, validation, audit, inspect, inspection, look, try, qa, testing, smoke, \
         acceptance, success criteria, 审查, 评审, 查看, 校验, 检验, 검토, 리뷰",
    ),
    (
        Word::Pass,
        "pass, passes, passed, passing, green, succeed, succeeds, successful, successfully, clean, \
         cleanly, no errors, no error, no new errors, no issues, no failures, no regression, \
         no regressions, no warnings, zero errors, zero issues, zero warnings, 0 errors, 0 failed, \
         0 failures, without errors, exit 0, exits 0, 通过, 成功, 无错误, 无报错, 无回归, 全绿, 통과, 성공",
    ),
    (Word::Fail, "fail, fails, failed, failing, red, 失败, 실패"),
    (
        Word::Tool(Tool::Test),
        "test, tests, test suite, test suites, suite, suites, unit test, unit tests, 测试, 单元测试, \
         测试套件, 测试用例, 单测, 테스트, 단위 테스트, 테스트 스위트",
    ),
    (
        Word::Tool(Tool::IntegrationTest),
        "integration test, integration tests, 集成测试, 통합 테스트",
    ),
    (Word::Tool(Tool::EndToEndTest), "e2e, end-to-end, 端到端"),
    (Word::Tool(Tool::Lint), "lint, lints, linter, linters, linting, 代码检查, 린트, 린터"),
    (
        Word::Tool(Tool::Typecheck),
        "typecheck, typechecks, typechecking, type check, type checks, type-check, type checking, \
         type checker, 类型检查, 타입 체크, 타입체크, 타입 검사",
    ),
    (
        Word::Tool(Tool::Build),
        "build, builds, compile, compiles, compilation, 构建, 编译, 빌드, 컴파일",
    ),
    (Word::Tool(Tool::Format), "format check, formatting, 格式检查, 포맷 검사"),
    (Word::Commit, "commit, git commit, 提交, 提交代码, 提交更改, 커밋"),
    (
        Word::ByHand,
        "manually, by hand, by eye, visually, in browser, in a browser, in the browser, in chrome, \
         in firefox, in safari, in the ui, from the ui, on device, on a device, on a phone, \
         real device, real devices, physical device, in the simulator, on the emulator, on staging, \
         in staging, screen reader, looks right, looks good, looks correct, \
         with real users, 手动, 手工, 人工, 浏览器, 真机, 肉眼, 目视, 수동, 브라우저, 육안, 눈으로, 실기기",
    ),
    (Word::Manual, "manual, visual, browser, cross-browser, usability, user acceptance"),
    (
        Word::Handover,
        "push to, push the branch, push branch, push changes, push the changes, and push, git push, \
         create pr, create a pr, open pr, open a pr, submit pr, submit a pr, create pull request, \
         create a pull request, open a pull request, merge pr, merge the pr, merge to main, \
         merge into main, create branch, create a branch, create feature branch, create a feature branch, \
         deploy to, publish to, publish the release, publish a release, publish the package, 发布到, \
         ask a maintainer, ask the maintainer, ask the user, ask someone, have a human, have someone, \
         tag the release, get approval, get sign-off, request review, \
         request a review, ask the team, notify the team, move this plan, move plan to, move the plan, \
         archive this change, archive the change, post-completion, open the browser, open a browser, \
         open browser and, open the app and, click through, eyeball, 打开浏览器, 创建 pr, 创建pr, 提交 pr, \
         提交pr, 推送到, 部署到, 브라우저를 열, 브라우저 열, pr 생성, pr 작성, pr 올리기",
    ),
    (
        Word::Clause,
        "that, whether, is, are, was, has, have, can, cannot, does, do, not, no, should, still, work, \
         works, correct, correctly, properly, as expected, 是否, 正常, 正确, 符合, 能够, 는지, 정상, 동작",
    ),
    (
        Word::Measure,
        "coverage, performance, benchmark, benchmarks, load test, load tests, security, accessibility, \
         output, outputs, shows, show, shown, prints, displays, displayed, appears, appear, renders, \
         render, loads, returns, contains, matches, match, meets, exists, exist, each, every, times, %, \
         覆盖率, 性能, 输出, 显示, 展示, 渲染, 返回, 包含, 存在, 커버리지, 성능, 출력, 표시, 렌더링, 반환",
    ),
    (
        Word::Link,
        "and, then, with, to, in, on, of, from, at, by, after, before, if, 并, 和, 与, 及, 然后, 및, 와, 과",
    ),
    (Word::Break, "for, because, (, （, :, ：, —, –, - "),
    (
        Word::Filler,
        "a, an, the, all, any, it, they, them, this, these, your, everything, full, whole, entire, \
         complete, existing, new, final, finally, again, now, once, locally, must, stay, stays, remain, \
         project, repo, root, code, changes, unit, related, relevant, next, task, step, phase, criteria, \
         checklist, message, errors, warnings, issues, failures, expected, fix any, fix all, and fix, \
         in order, ask the user if questions arise, 所有, 全部, 全量, 完整, 现有, 相关, 最终, 项目, 代码, 标准, 均, \
         都, 的, 了, 仍, 必须, 如有问题请询问用户, 모든, 모두, 전체, 기존, 관련, 최종, 기준, 변경 사항, \
         변경사항, 한다, 하기, 하고, 하, 되, 을, 를, 이, 가",
    ),
    (Word::Other, "人工智能"),
    (Word::Command, "\u{e000}"),
    (Word::Code, "\u{e001}"),
];

/// The phrases by their first character, the longest first.
static INDEX: LazyLock<HashMap<char, Vec<(&str, Word)>>> = LazyLock::new(|| {
    let mut index = HashMap::<_, Vec<_>>::new();
    for (word, phrases) in PHRASES {
        for phrase in phrases.split(',').map(str::trim_start) {
            if let Some(first) = phrase.chars().next() {
                index.entry(first).or_default().push((phrase, *word));
            }
        }
    }
    for phrases in index.values_mut() {
        phrases.sort_by_key(|(phrase, _)| std::cmp::Reverse(phrase.len()));
    }
    index
});

/// The words of a text in lower case, each with its letters. Numbers and punctuation are left out.
pub(super) fn words_of(text: &str) -> Vec<(Word, &str)> {
    let mut words = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let length = match phrase_at(rest) {
            Some((phrase, word)) => {
                words.push((word, phrase));
                phrase.len()
            }
            None if first.is_alphanumeric() => {
                let unknown = unknown_word_at(rest);
                if unknown.contains(char::is_alphabetic) {
                    words.push((Word::Other, unknown));
                }
                unknown.len()
            }
            None => first.len_utf8(),
        };
        rest = &rest[length..];
    }
    words
}

fn phrase_at(text: &str) -> Option<(&'static str, Word)> {
    let fits = |phrase: &str| {
        let Some(rest) = text.strip_prefix(phrase) else { return false };
        !(phrase.ends_with(is_in_latin_word) && rest.starts_with(is_in_latin_word))
    };
    INDEX.get(&text.chars().next()?)?.iter().find(|(phrase, _)| fits(phrase)).copied()
}

/// Chinese has no spaces, so there a word lasts until the next phrase that we know.
fn unknown_word_at(text: &str) -> &str {
    let is_latin = text.starts_with(is_in_latin_word);
    let ends_word = |&(index, c): &(usize, char)| {
        if is_latin {
            !is_in_latin_word(c)
        } else {
            c.is_ascii() || !c.is_alphanumeric() || phrase_at(&text[index..]).is_some()
        }
    };
    let end = text.char_indices().skip(1).find(ends_word);
    end.map_or(text, |(end, _)| &text[..end])
}

fn is_in_latin_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whether `word` is one of the words in `list`, which has spaces between them.
pub(super) fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Whether the text, from its first letter on and in any case, begins with one of `phrases`.
pub(super) fn begins_with(text: &str, phrases: &[&str]) -> bool {
    let text = text.trim_start_matches(|c: char| !c.is_alphabetic());
    // Chinese headings are numbered as "三、".
    let text =
        text.split_once('、').filter(|(number, _)| number.len() <= 6).map_or(text, |it| it.1);
    let text = text.to_lowercase().replace(['_', '-', '\u{a0}'], " ");
    phrases.iter().any(|phrase| text.starts_with(phrase))
}
