use super::*;

/// As on a machine that has these programs.
fn reading() -> Reading {
    let words = |words: &str| words.split(' ').map(str::to_owned).collect();
    Reading {
        grouping: Grouping::Auto,
        programs: words("cargo go grep make mytool npm pytest sh test users"),
        paths: words("src tests"),
        ..Reading::default()
    }
}

fn parse(text: &str) -> Checklist {
    Checklist::parse(text, &reading()).unwrap()
}

/// "kind title <- the first word of each title that it waits for", an item a line.
fn outline_of(checklist: &Checklist) -> String {
    let line = |item: &Item| {
        let awaited = checklist.awaited_by(item).filter_map(|other| other.text.split(' ').next());
        let awaited: String = awaited.map(|word| format!(" <{word}")).collect();
        let kind = if item.done { "done".to_owned() } else { item.kind.to_string() };
        format!("{kind} {}{awaited}\n", item.text)
    };
    checklist.items.iter().map(line).collect()
}

fn all_ticked(checklist: &Checklist) -> Checklist {
    let ids: Vec<_> = checklist.open_items().map(|item| &item.id).collect();
    checklist.with_ticks(&ids).unwrap()
}

fn lines_of(remarks: &[Remark]) -> Vec<usize> {
    remarks.iter().map(|remark| remark.line).collect()
}

const PLAN: &str = "\
---
todo:
- [ ] front matter
---
# Plan

* [ ] B2.4 login
  Use the old form.
  - [ ] nested
  - Verify: `make login`
  id: login

  ```
  verify: in a fence
  ```
3. [X] schema
+ [~] 计费
  after：login
  scope: src/**, docs
  tests: may-change
- [2031-04-02] note
- [x](guide.md)
- A group
  - [ ] twice
  - [] twice

```
- [ ] fenced
```
<!--
- [ ] commented
-->
> - [ ] quoted

## Definition of Done
- [ ] all green
### More
- [x] reviewed
## Later
- [ ]마지막
";

#[test]
fn only_real_boxes_are_items() {
    let checklist = parse(PLAN);
    let items: Vec<_> =
        checklist.items.iter().map(|item| (item.text.as_str(), item.done)).collect();
    assert_eq!(
        items,
        [
            ("B2.4 login", false),
            ("schema", true),
            ("计费", false),
            ("twice", false),
            ("twice", false),
            ("마지막", false)
        ]
    );
    assert_eq!(
        Vec::from_iter(checklist.criteria.iter().map(|step| &step.text)),
        ["all green", "reviewed"]
    );
    let [login, _, billing, ..] = &checklist.items[..] else { panic!() };
    assert_eq!((&*login.id, login.verify.as_deref()), ("login", Some("make login")));
    assert!(
        login.details.contains("old form")
            && login.details.contains("[ ] nested")
            && login.details.contains("in a fence")
    );
    assert_eq!(
        (&billing.after[..], &billing.scope[..], &billing.may_change),
        (
            &[ItemId::new("login")][..],
            &["src/**".to_owned(), "docs".to_owned()][..],
            &MayChange::Tests(Vec::new())
        )
    );
}

#[test]
fn an_item_names_the_tests_that_it_may_change_and_the_evidence_that_it_needs() {
    let tests =
        |globs: &[&str]| MayChange::Tests(globs.iter().map(|glob| glob.to_string()).collect());
    for (lines, may_change, require, remarks) in [
        ("tests: may-change tests/a.py, *.snap", tests(&["tests/a.py", "*.snap"]), None, 0),
        ("Tests: May Change: `tests/**`", tests(&["tests/**"]), None, 0),
        ("tests: may-change a.py\n  tests: may-change b.py", tests(&["a.py", "b.py"]), None, 0),
        ("tests: may change if the API does", MayChange::Nothing, None, 1),
        ("tests: may-change tests/[z-a].py", MayChange::Nothing, None, 1),
        ("Require: Proven", MayChange::Nothing, Some(Evidence::Proven), 0),
        ("require: provn", MayChange::Nothing, None, 1),
        ("requires: proven", MayChange::Nothing, None, 1),
        ("Require: a login first", MayChange::Nothing, None, 0),
    ] {
        let plan = parse(&format!("- [ ] one\n  {lines}\n"));
        let item = &plan.items[0];
        assert_eq!(
            (&item.may_change, item.require, plan.warnings.len()),
            (&may_change, require, remarks),
            "{lines}"
        );
    }
}

#[test]
fn a_tick_changes_only_its_box_and_no_id() {
    let before = parse(PLAN);
    let after = before.with_ticks(&[&before.items[4].id]).unwrap();
    assert_eq!(after.text, PLAN.replace("[] twice", "[x] twice"));
    let moved = parse(&PLAN.replace("# Plan\n", "# Plan\n- [ ] new\n"));
    let ids = |checklist: &Checklist| {
        checklist.items.iter().map(|item| item.id.clone()).collect::<Vec<_>>()
    };
    assert_eq!((ids(&after), ids(&moved)[1..].to_vec()), (ids(&before), ids(&before)));
    assert!(before.is_kept_by(&moved) && !before.is_kept_by(&after) && !moved.is_kept_by(&before));
}

#[test]
fn an_impossible_order_is_refused() {
    for (text, problem) in [
        ("- [ ] a\n  after: b", "none has that id"),
        ("- [ ] a\n  id: a\n  after: a", "circle"),
        ("- [ ] a\n  id: x\n- [ ] b\n  id: x", "two items"),
    ] {
        assert!(
            Checklist::parse(text, &reading()).unwrap_err().to_string().contains(problem),
            "{text}"
        );
    }
}

#[test]
fn fuzz_checklists() {
    codeauto_testkit::fuzz(
        &[
            PLAN,
            TASKS,
            PHASES,
            SUBTASKS,
            STORIES,
            TASKMASTER,
            PROSE,
            GSD,
            BACKLOG,
            CURSOR,
            BEADS,
            "## Definition of done\n- [ ] a\n\n# 任务\n1) [ ] **b** <!-- c -->\n> - [ ] d",
        ],
        |text| {
            let Ok(before) = Checklist::parse(text, &reading()) else { return };
            for item in before.open_items() {
                let after = before.with_ticks(&[&item.id]).unwrap();
                let boxes = |list: &Checklist, ticked: &str| -> Vec<_> {
                    list.items
                        .iter()
                        .map(|item| (item.id.clone(), item.done || &*item.id == ticked))
                        .collect()
                };
                assert_eq!(boxes(&after, ""), boxes(&before, &item.id), "one tick changes one box");
            }
        },
    );
}

#[test]
fn only_a_tag_or_a_whole_heading_keeps_a_box_from_the_coder() {
    for (text, outline, passed_over) in [
        ("- [ ] Do NOT run `make wipe`", "work Do NOT run `make wipe`\n", 0),
        (
            "- [ ] Type checker\n- [ ] Create PR template",
            "work Type checker\nwork Create PR template\n",
            0,
        ),
        ("- [ ] テストを実行する", "work テストを実行する\n", 0),
        ("- [ ] T009 [Manual] Add the key", "manual T009 [Manual] Add the key\n", 0),
        ("- [ ] 更新证书（手动）", "manual 更新证书（手动）\n", 0),
        ("## Manual testing\n- [ ] a", "manual a\n", 0),
        ("## Manual testing tools\n- [ ] a", "work a\n", 0),
        ("## Deferred rendering\n- [ ] a\n## Done when-clauses\n- [ ] b", "work a\nwork b\n", 0),
        ("## 7. 🚫 OUT-OF-SCOPE (v2):\n- [ ] a\n## Non-goals / Future work\n- [ ] b", "", 2),
        ("## 三、范围外\n- [ ] a\n## B\n**Deferred**\n- [ ] b", "", 2),
    ] {
        let plan = parse(text);
        assert_eq!(
            (outline_of(&plan).as_str(), plan.passed_over.len()),
            (outline, passed_over),
            "{text}"
        );
        assert!(plan.items.iter().all(|item| item.verify.is_none()));
    }
}

#[test]
fn a_title_or_a_long_list_is_not_one_item() {
    let boxes = |count: usize, indent: &str| {
        String::from_iter((0..count).map(|it| format!("{indent}- [ ] box {it}\n")))
    };
    for (text, items) in [
        (format!("# SHOP-12: Checkout plan\n{}", boxes(40, "")), 40),
        (format!("## SHOP-12: Checkout plan\n{}## Notes\n", boxes(3, "")), 3),
        (format!("# Story 1.2: Login\n{}", boxes(3, "")), 3),
        (format!("## SHOP-12: a\n{}## SHOP-13: b\n{}", boxes(3, ""), boxes(21, "")), 22),
        (format!("- [ ] All\n{}", boxes(21, "  ")), 21),
        (format!("- [ ] All\n{}", boxes(20, "  ")), 1),
    ] {
        assert_eq!(parse(&text).items.len(), items, "{text}");
    }
}

const PROSE: &str = "\
# Plan
## Phase 1: Store
### Changes
Add a table.
### Success Criteria:
#### Automated Verification:
- [ ] `make test` passes
#### Manual Verification:
- [ ] It looks right
## Phase 2: Docs
Say how.
## Testing Strategy
Be thorough.
";

#[test]
fn prose_whose_boxes_are_only_its_criteria_is_the_item() {
    let plan = parse(PROSE);
    assert_eq!(outline_of(&plan), "work Phase 1: Store\nwork Phase 2: Docs <Phase\n");
    assert!(plan.items[0].details.contains("Add a table."));
    assert_eq!(
        all_ticked(&plan).text,
        PROSE.replacen("[ ]", "[x]", 1).replace("Phase 2", "[x] Phase 2")
    );
    for (text, outline) in [
        ("## 第1阶段\n写。\n\n**验收标准：**\n- [ ] a\n## 其他\n- [ ] b", "work 第1阶段\nwork b\n"),
        (
            "## Step 1\nx\n## Step 2\ny\n## Verification\n- [ ] a",
            "work Step 1\nwork Step 2 <Step\nwork a <Step <Step\n",
        ),
        (
            "## End state\nx\n### Success criteria\n- [ ] a\n## Phase 1\ny\n### Success criteria\n- [ ] b",
            "work End state <Phase\nwork Phase 1\n",
        ),
        ("# Fix it\nx\n## Success criteria\n- [ ] a\n- [ ] b", "work Fix it\n"),
        ("# Shop\nx\n## Acceptance criteria\n- [ ] a\n- [ ] b", "work a\nwork b\n"),
    ] {
        assert_eq!(outline_of(&parse(text)), outline, "{text}");
    }
}

#[test]
fn text_under_a_heading_without_items_is_named() {
    let plan = parse(
        "# Shop\nHi.\n## Cart\n- [ ] a\n### Later\n- b\n## Tax\n### VAT\nAdd it.\n## Empty\n## Out of scope\n- c\n",
    );
    assert_eq!(lines_of(&plan.background), [5, 7]);
    assert_eq!(lines_of(&parse(PROSE).background), [12]);
}

#[test]
fn what_a_run_has_left_for_a_person_stays_open_and_is_done() {
    for text in ["- [ ] a\n  - [ ] b\n  - [ ] look\n", "### Task 1: a\nDo it.\n- [ ] look\n"] {
        let plan = parse(text);
        let id = &plan.items[0].id;
        let left = [("look".to_owned(), "why".to_owned())].into();
        let plan =
            plan.read_with(|reading| drop(reading.for_person.insert(id.clone(), left))).unwrap();
        let ticked = all_ticked(&plan);
        assert_eq!(
            (ticked.items.len(), ticked.items[0].done, ticked.for_person().len()),
            (1, true, 1)
        );
        assert_eq!(
            Vec::from_iter(parse(text).steps_left_open_in(&ticked.text, id).into_keys()),
            ["look"]
        );
        assert!(!ticked.with_persons_ticks(id).unwrap().text.contains("[ ]"));
    }
}

const GSD: &str = r#"---
phase: 01-login
---
<objective>Log in.</objective>
<tasks>
<task type="auto">
  <name>Task 1: Form</name>
  <action>Show it if a < b && c.</action>
  <verify><automated>./deploy.sh</automated></verify>
</task>
<task type="checkpoint:human-verify" gate="blocking">
  <what-built>The form</what-built>
</task>
<task type="auto"><name>Task 2: 会话</name></task>
</tasks>
<verification>
- [ ] All is well
</verification>
"#;
const BACKLOG: &str = "\
---
id: task-7
title: 'Log: all'
status: To Do
created_date: '2026-01-01'
---
## Description
Log it.
## Acceptance Criteria
<!-- AC:BEGIN -->
- [ ] #1 Requests
- [x] #2 Replies
<!-- AC:END -->
## Definition of Done
- [ ] #1 Tests pass
";
const CURSOR: &str = "\
---
name: Shop
overview: Sell: things
todos:
  - id: cart
    content: Phase 1: Cart
    status: pending
  - id: pay
    content: \"Pay \\\"now\\\"\"
    status: in_progress
    dependencies:
      - cart
  - id: old
    content: Old
    status: cancelled
  - content: >-
      Long
      title
isProject: false
---
Use tabs.
";
const BEADS: &str = r#"{"id":"s-3","title":"Ship","status":"open","priority":0,"dependencies":[{"depends_on_id":"s-1","type":"blocks"}]}
{"id":"s-1","title":"Epic","description":"All of it.","status":"open","priority":1,"issue_type":"epic"}
{"id":"s-2","title":"Part","status":"open","priority":2,"updated_at":"then","dependencies":[{"depends_on_id":"s-1","type":"parent-child"}]}
{"id":"s-4","title":"Gone","status":"tombstone"}
{"id":"s-5","title":"Later","status":"deferred","priority":4}
"#;

#[test]
fn the_layouts_of_other_tools_are_read_and_ticked_in_place() {
    for (text, outline, ticked) in [
        (
            GSD,
            "work Task 1: Form\nmanual The form <Task\nwork Task 2: 会话 <Task\n",
            GSD.replace("\"auto\"", "\"auto\" status=\"done\""),
        ),
        (BACKLOG, "work Log: all\n", BACKLOG.replace("[ ]", "[x]").replace("To Do", "Done")),
        (
            CURSOR,
            "work Phase 1: Cart\nwork Pay \"now\" <Phase\nwork Long title\n",
            CURSOR
                .replace("pending", "completed")
                .replace("in_progress", "completed")
                .replace("- content", "- status: completed\n    content"),
        ),
    ] {
        let plan = parse(text);
        assert_eq!(outline_of(&plan), outline);
        assert!(plan.items.iter().all(|item| item.verify.is_none()));
        assert_eq!(all_ticked(&plan).text, ticked);
    }
    assert_eq!((parse(GSD).criteria.len(), parse(BACKLOG).items[0].steps.len()), (1, 4));
    assert_eq!(parse(&format!("- [ ] a\n```xml\n{GSD}```\n")).items.len(), 1);
}

#[test]
fn beads_go_by_priority_and_an_epic_is_closed_with_its_last_child() {
    let plan = parse(BEADS);
    assert_eq!(outline_of(&plan), "work Ship <Part\nwork Part\nmanual Later\n");
    assert!(plan.items[1].details.contains("All of it."));
    let closed = |plan: &Checklist| -> Vec<bool> {
        let issues =
            plan.text.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
        issues.map(|it| it["status"] == "closed" && it["closed_at"].is_string()).collect()
    };
    let ticked = all_ticked(&plan);
    assert_eq!(closed(&ticked), [true, true, true, false, false]);
    let cleared = ticked.without_ticks(&[&plan.items[1].id]).unwrap();
    assert_eq!(
        (closed(&cleared), cleared.text.matches("closed_at").count()),
        (vec![true, false, false, false, false], 1)
    );
}

#[test]
fn any_priority_counts_or_gets_a_warning() {
    let story = |priority: &str| {
        format!(r#"{{"title": {:?}, "priority": {priority}}}"#, priority.trim_matches('"'))
    };
    let plan =
        parse(&format!("[{}]", ["\"soon\"", "2", "1.5", "\"P1\"", "-1"].map(story).join(",")));
    assert_eq!(outline_of(&plan), "work -1\nwork P1\nwork 1.5\nwork 2\nwork soon\n");
    assert_eq!(plan.warnings.len(), 1);
}

#[test]
fn a_sentence_is_never_an_attribute() {
    for (line, verify, scope) in [
        ("Verify: cargo test header", Some("cargo test header"), ""),
        ("verify: test -e src/a", Some("test -e src/a"), ""),
        ("verify: mytool check", Some("mytool check"), ""),
        ("verify: . ./a.sh && [ \"$(add 1)\" = 1 ]", Some(". ./a.sh && [ \"$(add 1)\" = 1 ]"), ""),
        ("verify: grep -q 'is the' a", Some("grep -q 'is the' a"), ""),
        ("**Verify:** `absent --all`", Some("absent --all"), ""),
        ("verify: true", Some("true"), ""),
        ("Verify: test manually", None, ""),
        ("Verify: the banner is shown", None, ""),
        ("Verify: make sure it works", None, ""),
        ("Verify: users listed", None, ""),
        ("Verify: banner shown", None, ""),
        ("Verify: `README.md`", None, ""),
        ("Verify: 页面正常显示", None, ""),
        ("scope: src tests", None, "src tests"),
        ("scope: docs, *.md, Makefile", None, "docs *.md Makefile"),
        ("Scope: Small (1-2 files)", None, ""),
        ("Scope: small", None, ""),
        ("Scope: backend only", None, ""),
        ("Scope: user authentication", None, ""),
        ("Scope: 仅后端", None, ""),
        ("After: under 200 ms", None, ""),
        ("After: 200ms", None, ""),
        ("verfy: make test", None, ""),
        ("tests: may-chnage", None, ""),
        ("ID: the primary key", None, ""),
    ] {
        let checklist = parse(&format!("- [ ] a\n  {line}\n"));
        let item = &checklist.items[0];
        assert_eq!(
            (item.verify.as_deref(), item.scope.join(" ").as_str()),
            (verify, scope),
            "{line}"
        );
        let is_text = verify.is_none() && scope.is_empty();
        assert_eq!(
            (item.details.contains(line), checklist.warnings.len()),
            (is_text, usize::from(is_text)),
            "{line}"
        );
    }
}

const TASKS: &str = "\
# Plan
Use tabs.

---
### Task 1: Parse
- [ ] **Step 1: Run it to see it fail**

Run: `pytest a.py`
Expected: FAIL

- [ ] **Step 2: Run the parser's tests**

```bash
pytest b.py
```
- [ ] Verify in browser (manual)

---
### 任务 2：缓存
依赖: 任务 1
- [ ] 测试通过

### Task 3: Document it
Say how.

### Task 4: Final verification
- [ ] run the linter
- [ ] verify that all of it works

## Out of scope
- [ ] Windows
";

#[test]
fn a_heading_that_names_a_task_is_the_item() {
    let checklist = parse(TASKS);
    assert_eq!(
        outline_of(&checklist),
        "work Task 1: Parse\nwork 任务 2：缓存 <Task\nwork Task 3: Document it\n\
         work Task 4: Final verification\n"
    );
    assert!(
        checklist.shared_prose().concat().contains("Use tabs.")
            && checklist.shared_prose().concat().contains("Windows")
    );
    let ticked = all_ticked(&checklist);
    assert!(
        ticked.items.iter().all(|item| item.done)
            && ticked.text.contains("### [x] Task 3: Document it")
    );
    assert_eq!(
        (
            ticked.text.matches("[ ]").count(),
            lines_of(&ticked.for_person()),
            lines_of(&ticked.passed_over)
        ),
        (2, vec![16], vec![31])
    );

    let count = |grouping, text| {
        Checklist::parse(text, &Reading { grouping, ..reading() }).unwrap().items.len()
    };
    assert_eq!([count(Grouping::Boxes, TASKS), count(Grouping::Flat, TASKS)], [6, 7]);
    assert_eq!(count(Grouping::Headings, "## A\n- [ ] a\n- [ ] b\n## B\n- [ ] c\n"), 2);
}

const PHASES: &str = "\
## Phase 1: Setup
- [ ] T001 Init
- [ ] T002 [P] Logging
- [ ] T003 [P] Config
## Phase 2: User Story 1
- [ ] T004 [P] [US1] Write tests for login
- [ ] T005 [US1] Implement login in src/login.py
- [ ] T006 Run the tests
## Phase 3: User Story 2
- [ ] T007 [P] [US2] Export
- [ ] T008 [P] [US2] Import (depends on T007, T099)
## Phase 4: Polish
- [ ] T009 Docs
";

#[test]
fn phases_block_and_only_marked_tasks_go_side_by_side() {
    let checklist = parse(PHASES);
    assert_eq!(
        outline_of(&checklist),
        "work T001 Init\nwork T002 [P] Logging <T001\nwork T003 [P] Config <T001\n\
         work T004 [P] [US1] Write tests for login <T002 <T003\n\
         work T005 [US1] Implement login in src/login.py <T004\n\
         work T006 Run the tests <T005\n\
         work T007 [P] [US2] Export <T002 <T003\n\
         work T008 [P] [US2] Import (depends on T007, T099) <T007 <T002 <T003\n\
         work T009 Docs <T002 <T003 <T006 <T007 <T008\n"
    );
    assert_eq!(lines_of(&checklist.warnings), [11]);
    assert_eq!(
        outline_of(&parse("## Phase 1\n- [ ] a\n## Phase 2\n- [ ] b\n")),
        "work a\nwork b\n"
    );
    assert_eq!(
        outline_of(&parse("- [ ] T1 a (depends on T3)\n- [ ] T2 b\n- [ ] T3 c (依赖 T1-T2)\n")),
        "work T1 a (depends on T3)\nwork T2 b\nwork T3 c (依赖 T1-T2) <T1 <T2\n"
    );
}

const SUBTASKS: &str = "\
- [ ] 1. Models
  - [ ] 1.1 User
  - [ ]* 1.2 Property test
  - [ ] 1.3 Order
- [ ] 2. Cache
  - Keep it small
  - [ ] 2.1 Expiry
- [x] Search
  - [ ] Ranking
- [ ] ~~Themes~~ (dropped)
- [ ] ~~Redis~~ SQLite store
";

#[test]
fn numbered_subtasks_are_items_and_their_parent_is_ticked_with_the_last() {
    let checklist = parse(SUBTASKS);
    assert_eq!(
        outline_of(&checklist),
        "work 1.1 User\nwork 1.3 Order\nwork 2. Cache\ndone Search\nwork Ranking\nwork ~~Redis~~ SQLite store\n"
    );
    assert!(
        checklist
            .with_ticks(&[&checklist.items[0].id])
            .unwrap()
            .text
            .starts_with("- [ ] 1. Models\n  - [x] 1.1")
    );
    let ticked = all_ticked(&checklist);
    assert_eq!(
        (ticked.items.len(), ticked.text.matches("[ ]").count(), lines_of(&ticked.passed_over)),
        (6, 2, vec![3, 10])
    );
}

#[test]
fn no_box_vanishes() {
    for (text, items, warned) in [
        ("- [ ] a\n\n---\n## B\n- [ ] b\n\n---\n- [ ] c\n", 3, &[][..]),
        ("---\n## A\n- [ ] a\n---\n", 1, &[]),
        ("- [ ] a\n\n```sh\nls\n\n- [ ] b\n", 1, &[6]),
        ("```sh\nls\n- [ ] a\n```py\n```\n- [ ] b\n", 1, &[3]),
        ("```md\n```sh\n```\n- [ ] example\n```\n- [ ] a\n", 1, &[1]),
        ("-[ ] a\n\n[ ] b\n\n- [?] c\n\n| [ ] | d |\n\n<details>\n- [ ] e\n", 0, &[1, 3, 5, 7, 10]),
    ] {
        let checklist = parse(text);
        assert_eq!(
            (checklist.items.len(), &lines_of(&checklist.warnings)[..]),
            (items, warned),
            "{text}"
        );
        assert_eq!(
            checklist.items.len() + checklist.passed_over.len(),
            text.matches("] ").count(),
            "{text}"
        );
    }
}

#[test]
fn a_definition_of_done_may_be_bullets_and_a_tasks_own_is_its_criteria() {
    let checklist = parse(
        "### Task 1: a\n**完成标准**\n- [ ] b\n## Definition of done\n- It is fast\n- [ ] Lint passes\n  verify: make lint\n",
    );
    assert_eq!(outline_of(&checklist), "work Task 1: a\nwork Lint passes <Task\n");
    assert_eq!(
        (checklist.items[0].steps.len(), checklist.criteria[0].text.as_str()),
        (2, "It is fast")
    );
}

const STORIES: &str = r#"{"project": "P", "userStories": [
  {"id": "US-2", "title": "둘", "priority": 2, "dependsOn": ["US-1"]},
  {"id": "US-1", "title": "one", "priority": 1, "passes":  false,
   "acceptanceCriteria": ["It counts", "Lint passes", "Look (manual)"]}]}"#;
const TASKMASTER: &str = r#"{"master": {"tasks": [
  {"id": 1, "title": "a", "status": "pending", "subtasks": [
    {"id": 1, "title": "b", "status": "in-progress"}, {"id": 2, "title": "c", "status": "pending", "dependencies": [1]}]},
  {"id": 2, "title": "d", "status": "cancelled"},
  {"id": 3, "title": "e", "status": "pending", "dependencies": [1]}]},
 "other": {"tasks": [{"id": 1, "title": "f", "status": "pending"}]}}"#;

#[test]
fn json_plans_are_ticked_in_place() {
    let stories = parse(STORIES);
    assert_eq!(outline_of(&stories), "work one\nwork 둘 <one\n");
    let ticked = all_ticked(&stories);
    assert_eq!(
        ticked.text,
        STORIES
            .replace("false", "true")
            .replace(r#"{"id": "US-2""#, r#"{"passes": true, "id": "US-2""#)
    );
    assert_eq!(lines_of(&ticked.for_person()), [4]);

    let tasks = parse(TASKMASTER);
    assert_eq!(
        (outline_of(&tasks).as_str(), lines_of(&tasks.passed_over)),
        ("work b\nwork c <b\nwork e <b <c\n", vec![4, 6])
    );
    assert_eq!(
        all_ticked(&tasks).text,
        TASKMASTER.replace("in-progress", "done").replacen("pending", "done", 3)
    );
}

#[test]
fn the_last_of_a_repeated_key_counts() {
    let plan = parse(r#"[{"title": "Add it", "passes": true, "passes": false}]"#);
    assert_eq!(all_ticked(&plan).text, plan.text.replace("false", "true"));
}

#[test]
fn a_finished_plan_has_no_circle() {
    let plan = parse(
        "- [ ] Add it\n\n## Definition of done\n- [ ] Tests pass\n  verify: true\n- [ ] Lint passes\n  verify: true\n",
    );
    assert_eq!(lines_of(&all_ticked(&plan).warnings), [0; 0]);
}

#[test]
fn any_space_may_stand_in_a_label() {
    for space in [" ", "\u{a0}", "\u{3000}"] {
        assert_eq!(parse(&format!("### Task{space}1: a\n- [ ] b\n- [ ] c\n")).items.len(), 1);
    }
}
