//! `write_file`, `modify_file`, `edit_file` and `patch_file`.

use codeauto_testkit::{assert_has, call, json, say};

use crate::{BYPASS, project, results_of};

#[test]
fn the_java_names_of_arguments_work() {
    let mut project = project();
    let [wrote, modified, edited, _, misspelt, wiped] = results_of(
        &mut project,
        [
            ("write_file", json!({"filePath": "d/a", "content": "x"})),
            ("modify_file", json!({"filepath": "d/a", "content": "a a b\n"})),
            (
                "edit_file",
                json!({"file_path": "d/a", "old_text": "a", "new_text": "c", "replace_all": true}),
            ),
            ("edit_file", json!({"path": "d/a", "oldText": " b"})),
            ("edit_file", json!({"path": "d/a", "oldText": "c c", "replacement": "d"})),
            ("write_file", json!({"path": "d/a", "content": ""})),
        ],
    );
    assert_eq!(project.read("d/a"), "c c\n");
    assert_has(&wrote, &[&format!("Wrote {}\n", project.path("d/a").display())]);
    assert_has(&modified, &["Modified /"]);
    assert_has(&edited, &["Edited /", "-a a b\n+c c b\n"]);
    assert_has(&misspelt, &["goes in newText"]);
    assert_has(&wiped, &["would wipe"]);
}

#[test]
fn links_modes_and_line_ends_stay() {
    let mut project = project();
    project
        .write("bin/run.sh", "\u{feff}one\r\ntwo\r\n")
        .write("solo", "a\r\n")
        .sh("chmod 755 bin/run.sh solo; ln bin/run.sh twin; ln -s bin/run.sh run");
    results_of(
        &mut project,
        [
            ("edit_file", json!({"path": "run", "oldText": "one\ntwo", "newText": "1\n2"})),
            ("read_file", json!({"path": "solo"})),
            ("write_file", json!({"path": "solo", "content": "b\nc\n"})),
        ],
    );
    assert_eq!([project.read("twin"), project.read("solo")], ["\u{feff}1\r\n2\r\n", "b\r\nc\r\n"]);
    project.sh("test -L run; test -x bin/run.sh; test -x solo");
}

#[test]
fn a_file_that_changed_since_it_was_read_is_not_overwritten_even_after_a_resume() {
    for (meanwhile, expected) in
        [("echo mine >> a", "old\nmine\n"), ("touch -t 203001010000 a", "new\n")]
    {
        let mut project = project();
        project.write("a", "old\n");
        let _server = project.serve([
            call("read_file", json!({"path": "a"})),
            say("read"),
            call("write_file", json!({"path": "a", "content": "new\n"})),
            say("ok"),
        ]);
        project.run(BYPASS).succeeded();
        project.sh(meanwhile);
        project.run(&[BYPASS, &["--resume"]].concat()).succeeded();
        assert_eq!(project.read("a"), expected);
    }
}

#[test]
fn real_git_diff_output_applies() {
    let mut project = project();
    project
        .write("crlf", "a\r\nb\r\n")
        .write("gone", "x\n")
        .write("no newline", "a")
        .write("tool", "t\n");
    project.sh("seq 40 > numbers; seq 100 130 > moved");
    project.commit_all();
    project.sh("printf 'a\\r\\nc\\r\\n' > crlf; rm gone; printf b > 'no newline'; chmod +x tool; mv moved 'new name'; echo 131 >> 'new name'
        seq 40 | grep -v -e '^3$' -e '^30$' > numbers; mkdir 文档; printf '新\\r\\n' > 文档/说明.md; : > empty; git add -A");
    let wanted = project.sh("git diff --cached -M > ~/patch; git write-tree");
    let patch = project.read("~/patch");
    project.sh("git reset -q --hard");

    let [result] = results_of(&mut project, [("patch_file", json!({"patch": patch}))]);
    assert_eq!(project.sh("git add -A; git write-tree"), wanted, "{result}");
}

#[test]
fn a_patch_applies_whole_or_not_at_all() {
    let mut project = project();
    project.write("a", "1\n").write("b", "the second line\n");
    let first =
        "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+2\n--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+n\n";
    let [misfit, unwritable] = results_of(
        &mut project,
        [
            (
                "patch_file",
                json!({"patch": format!("{first}--- a/b\n+++ b/b\n@@ -1 +1 @@\n-the second lime\n+x\n")}),
            ),
            (
                "patch_file",
                json!({"patch": format!("{first}--- /dev/null\n+++ b/new/below-a-file\n@@ -0,0 +1 @@\n+n\n")}),
            ),
        ],
    );
    assert_has(&misfit, &["hunk 1 does not fit", "1|the second line"]);
    assert_has(&unwritable, &["Nothing was changed"]);
    assert_eq!((project.read("a").as_str(), project.has("new")), ("1\n", false));
}

#[test]
fn a_file_is_replaced_only_once_all_of_it_has_been_read() {
    let mut project = project();
    project.write("long", "line\n".repeat(2_001) + "end\n");
    let write = || ("write_file", json!({"path": "long", "content": "new\n"}));
    let read = |offset| ("read_file", json!({"path": "long", "offset": offset}));
    let edit = ("edit_file", json!({"path": "long", "oldText": "end", "newText": "End"}));
    let [unread, _, edited, _, first_page, _, whole] =
        results_of(&mut project, [write(), edit, write(), read(1), write(), read(2_001), write()]);
    for refusal in [unread, edited, first_page] {
        assert_has(&refusal, &["you have not read all of it"]);
    }
    assert_eq!((&whole[..5], project.read("long").as_str()), ("Wrote", "new\n"));
}
