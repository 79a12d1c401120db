//! The headings that mean something to the reader. Each counts only if it is the whole heading, so
//! "Deferred rendering" is work like any other.

/// What the boxes under a heading or a caption are.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Topic {
    OutOfScope,
    DefinitionOfDone,
    /// What some work has to achieve.
    Acceptance,
    /// How to tell that some work is done.
    Verification,
    /// The same, for a person to do.
    Manual,
}

const NAMES: [(Topic, &str); 5] = [
    (
        Topic::OutOfScope,
        "out of scope, not in scope, non goals, won't do, will not do, what we're not doing, deferred, \
         future work, future enhancements, future improvements, 范围外, 范围之外, 不在范围, 不在范围内, \
         不在本次范围, 不在本次范围内, 超出范围, 非目标, 暂不, 暂不实现, 暂不支持, 범위 외, 범위 밖, 범위에서 제외, \
         제외 범위, 제외 사항, 비목표, 향후 과제, スコープ外, 対象外, やらないこと, fuera de alcance, \
         fora do escopo, fora de escopo, hors périmètre, nicht im umfang, вне рамок",
    ),
    (
        Topic::DefinitionOfDone,
        "definition of done, done when, 完成标准, 完成定义, 完成的定义, 完成条件, 완료 정의, 완료의 정의, 완료 조건, \
         완료 기준, 完了条件, 完了の定義, 完了基準, definición de hecho, definição de pronto, критерии готовности",
    ),
    (
        Topic::Acceptance,
        "acceptance criteria, acceptance, 验收标准, 验收条件, 인수 조건, 인수 기준, 수용 기준, 受け入れ条件, \
         受け入れ基準, 受入条件, criterios de aceptación, critérios de aceitação, critérios de aceite, \
         critères d'acceptation, akzeptanzkriterien, критерии приемки, критерии приёмки",
    ),
    (
        Topic::Verification,
        "success criteria, exit criteria, verification, automated verification, validation, 成功标准, 验证, \
         自动化验证, 自动验证, 성공 기준, 검증, 자동 검증, 成功基準, 検証, 自動検証, criterios de éxito, verificación, \
         critérios de sucesso, verificação, critères de succès, vérification, erfolgskriterien, \
         критерии успеха, проверка",
    ),
    (
        Topic::Manual,
        "manual verification, manual testing, manual tests, manual checks, 手动验证, 手动测试, 人工验证, 수동 검증, \
         수동 테스트, 手動検証, 手動テスト, 手動確認, verificación manual, verificação manual, \
         vérification manuelle, manuelle tests, ручная проверка",
    ),
];

impl Topic {
    /// Numbers, signs and a remark in brackets do not count, and "A / B" is A if B is the same topic.
    pub(super) fn of(heading: &str) -> Option<Self> {
        let line = heading.lines().next()?;
        // Chinese headings are numbered as "三、".
        let line =
            line.split_once('、').filter(|(number, _)| number.len() <= 6).map_or(line, |it| it.1);
        let line = line.trim_start_matches(|c: char| !c.is_alphabetic());
        let line = line.split(['(', '（']).next()?;
        let mut topics = line.split(['/', '&']).map(Self::named);
        let first = topics.next()??;
        topics.all(|other| other == Some(first)).then_some(first)
    }

    fn named(name: &str) -> Option<Self> {
        let name = name.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
        let name = name.replace(['_', '-', '\u{a0}'], " ").replace('’', "'");
        let (topic, _) = NAMES.iter().find(|(_, names)| names.split(", ").any(|it| it == name))?;
        Some(*topic)
    }
}
