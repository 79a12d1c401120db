use super::*;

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
    let checklist = Checklist::parse(PLAN).unwrap();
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
    assert_eq!(Vec::from_iter(checklist.done_when()), ["all green", "reviewed"]);
    let [login, _, billing, ..] = &checklist.items[..] else { panic!() };
    assert_eq!((login.id.as_str(), login.verify.as_deref()), ("login", Some("make login")));
    assert!(
        login.details.contains("old form")
            && login.details.contains("[ ] nested")
            && login.details.contains("in a fence")
    );
    assert_eq!(
        (&billing.after[..], &billing.scope[..], billing.tests_may_change),
        (&["login".to_owned()][..], &["src/**".to_owned(), "docs".to_owned()][..], true)
    );
}

#[test]
fn a_tick_changes_only_its_box_and_no_id() {
    let before = Checklist::parse(PLAN).unwrap();
    let after = before.with_box(&before.items[4].id, true).unwrap();
    assert_eq!(after.text, PLAN.replace("[] twice", "[x] twice"));
    let moved = Checklist::parse(&PLAN.replace("# Plan\n", "# Plan\n- [ ] new\n")).unwrap();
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
        assert!(Checklist::parse(text).unwrap_err().to_string().contains(problem), "{text}");
    }
}

#[test]
fn fuzz_checklists() {
    codeauto_testkit::fuzz(
        &[PLAN, "## Definition of done\n- [ ] a\n\n# 任务\n1) [ ] **b** <!-- c -->\n> - [ ] d"],
        |text| {
            let Ok(before) = Checklist::parse(text) else { return };
            for item in before.open_items() {
                let after = before.with_box(&item.id, true).unwrap();
                let boxes = |list: &Checklist, ticked: &str| -> Vec<_> {
                    list.items
                        .iter()
                        .map(|item| (item.id.clone(), item.done || item.id == ticked))
                        .collect()
                };
                assert_eq!(boxes(&after, ""), boxes(&before, &item.id), "one tick changes one box");
            }
        },
    );
}

#[test]
fn ticks_that_nobody_earned_are_cleared_in_the_definition_of_done_too() {
    let text = "## Done when\n- [ ] a\n- [x] b\n## Items\n- [x] c\n- [ ] d\n";
    let ticked = Checklist::parse(&format!("{}- [x] new\n", text.replace("[ ]", "[X]"))).unwrap();
    let cleared = ticked.without_ticks_beyond(&Checklist::parse(text).unwrap()).unwrap();
    assert_eq!(cleared.text, format!("{text}- [x] new\n"));
}
