//! `list_files`, `grep_files` and `read_file`.

use codeauto_testkit::{Reply, assert_has, assert_lacks, call, json, say};

use crate::{project, results_of};

pub const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x02\0\0\0\x03\x08\x06\0\0\0";

#[test]
fn lists_and_searches_honour_ignore_files() {
    let mut project = project();
    project
        .write(".gitignore", "out/\nmade.rs")
        .write("src/a.rs", "one\nfn two()\nthree\n")
        .write("src/b.md", "Two");
    project.write("out/c.rs", "two").write("src/made.rs", "two");
    let [top, by_glob, literal, regex, mistaken] = results_of(
        &mut project,
        [
            ("list_files", json!({})),
            ("list_files", json!({"glob": "*.rs"})),
            ("grep_files", json!({"pattern": "two(", "context": 1})),
            (
                "grep_files",
                json!({"pattern": "^t.o$", "regex": true, "ignore_case": true, "glob": "*.{md,rs}"}),
            ),
            ("grep_files", json!({"pattern": "one|two"})),
        ],
    );
    assert_eq!(top, ".gitignore\nout/\nsrc/");
    assert_eq!(by_glob, "src/a.rs");
    assert_eq!(literal, "src/a.rs-1- one\nsrc/a.rs:2: fn two()\nsrc/a.rs-3- three\n");
    assert_eq!(regex, "src/b.md:1: Two\n");
    assert_has(&mistaken, &["set regex to true"]);
}

#[test]
fn a_cut_result_says_how_to_get_the_rest() {
    let mut project = project();
    project.sh("seq 5000 > long; mkdir many; for n in $(seq 1100); do echo hit > many/$n; done; head -c 70000000 /dev/zero | tr '\\0' x > huge");
    let [start, range, list, search, huge] = results_of(
        &mut project,
        [
            ("read_file", json!({"path": "long"})),
            ("read_file", json!({"file_path": "long", "start_line": 4998, "end_line": 4999})),
            ("list_files", json!({"path": "many"})),
            ("grep_files", json!({"pattern": "hit", "path": "many"})),
            ("read_file", json!({"path": "huge"})),
        ],
    );
    assert_has(&start, &["2000|2000\n[Lines 1-2000 of 5000. For more, pass offset 2001.]"]);
    assert_eq!(
        range,
        "4998|4998\n4999|4999\n[Lines 4998-4999 of 5000. For more, pass offset 5000.]\n"
    );
    assert_has(&list, &["Cut after 1000 entries"]);
    assert_has(&search, &["1100 lines match in all"]);
    assert_has(&huge, &["line cut, 69996000 bytes more"]);
}

#[test]
fn a_file_is_taken_for_what_it_holds() {
    let mut project = project();
    project
        .write("logo.png", "plain text")
        .write("photo.dat", PNG)
        .write("program", b"\x7fELF\0\0")
        .sh("mkfifo pipe");
    let [text, image, binary, pipe] = results_of(
        &mut project,
        ["logo.png", "photo.dat", "program", "pipe"]
            .map(|path| ("read_file", json!({"path": path}))),
    );
    assert_eq!(text, "1|plain text\n");
    assert_has(&image, &["image/png, 2x3", "[image]"]);
    assert_has(&binary, &["binary file of 6 bytes"]);
    assert_has(&pipe, &["not a regular file"]);
}

#[test]
fn a_refused_image_is_replaced_by_a_note() {
    let mut project = project();
    project.write("a.png", PNG);
    let server = project.serve([
        call("read_file", json!({"path": "a.png"})),
        Reply::error(400, "invalid_request_error", "Could not process image"),
        say("ok"),
    ]);
    project.run(&["-p", "go"]).succeeded();
    assert_has(&server.last_request().last_result(), &["left out"]);
    assert_lacks(&server.last_request().last_result(), &["[image]"]);
}

#[test]
fn the_reads_of_one_reply_overlap() {
    let mut project = project();
    // Opening either end of a named pipe waits for the other, so the first call needs the second.
    project.sh("mkfifo first second");
    let cat = |file: &str| json!({"command": format!("cat {file}"), "timeout": 20});
    let server = project
        .serve([call("run_command", cat("first")).and("run_command", cat("second")), say("ok")]);
    let mut feeder =
        project.command_of("sh").args(["-c", "echo 2 > second; echo 1 > first"]).spawn().unwrap();
    project.run(&["-p", "go"]).succeeded();
    feeder.kill().and(feeder.wait()).unwrap();
    assert_eq!(server.last_request().results(), ["1\n", "2\n"]);
}
