use std::process::Stdio;

use codeauto_testkit::{Output, Server, assert_has, assert_lacks, call, json, say};

use crate::{install_home, project, results_of};

#[test]
fn a_new_conversation_gets_the_five_most_relevant_memories() {
    let mut project = project();
    install_home(&project, "java-home");
    project.write("~/.codeauto/memory/by-hand.MD", "\u{feff}---\r\nTitle: 배포\r\nUpdatedAt: 2020-01-01\r\n---\r\n배포는 금요일에 하지 않는다\r\n");
    project.write("~/.codeauto/memory/plain.md", "デプロイの前にタグを付ける");
    project.write(
        "~/.codeauto/memory/theirs.md",
        "---\nproject: /\ntype: project\n---\n构建命令 of another project",
    );
    project
        .pipe(
            &["--mock"],
            (0..8)
                .map(|number| format!("/memory add reference::Filler {number}::nothing much\n"))
                .collect::<String>(),
        )
        .succeeded();
    let server = project.use_server(Server::answering(|_| say("ok")));
    for (request, expected) in [
        ("项目的构建命令是什么", "build-command-581ebb63 [project]"),
        ("배포를 해줘", "by-hand [project] [stale] 배포"),
        ("デプロイして", "plain [project] plain"),
    ] {
        project.pipe(&[], format!("{request}\nagain\n")).succeeded();
        let text = server.last_request().text();
        let recalled: Vec<_> = text
            .split("Memories from earlier")
            .skip(1)
            .flat_map(|rest| rest.lines().skip(1).take_while(|line| line.starts_with("- ")))
            .collect();
        assert!(recalled.len() == 5 && recalled[0].contains(expected), "{recalled:#?}");
        assert_lacks(&text, &["another project"]);
    }
}

#[test]
fn memories_are_saved_listed_and_deleted_but_never_by_path() {
    let mut project = project();
    project.write("~/.codeauto/CLAUDE.md", "mine");
    let [saved, found, nothing, escape] = results_of(
        &mut project,
        [
            (
                "save_memory",
                json!({"title": "Use pnpm\ntype: x", "content": "Not npm.", "type": "user", "tags": "js, tools"}),
            ),
            ("list_memory", json!({"query": "tools"})),
            ("list_memory", json!({"query": "python"})),
            ("delete_memory", json!({"id": "../CLAUDE"})),
        ],
    );
    let id = saved.trim_start_matches("Saved memory ");
    assert_has(&found, &[&format!("{id} [user] Use pnpm type: x updated=")]);
    assert_eq!((nothing.as_str(), project.has("~/.codeauto/CLAUDE.md")), ("(none)", true));
    assert_has(&escape, &["no memory with the id"]);
    assert_has(
        &project.pipe(&[], format!("/memory delete {id}\n/memory\n")).succeeded(),
        &["Deleted", "(none)"],
    );
}

#[test]
fn saving_to_an_instruction_file_is_an_edit_like_any_other() {
    let mut project = project();
    project.write("CLAUDE.md", "# Rules\r\nBe brief.");
    let save = |content| {
        call("save_memory", json!({"title": "t", "content": content, "destination": "project"}))
    };
    let _server = project.serve([
        save("Use tabs."),
        save("Use  spaces."),
        save("use spaces."),
        save("Be kind."),
        say("ok"),
    ]);
    assert_has(&project.pipe(&[], "go\nn\nt\n").succeeded(), &["+- Use tabs.\nAllow?"]);
    assert_eq!(
        project.read("CLAUDE.md"),
        "# Rules\r\nBe brief.\r\n\r\n## CodeAuto Memory\r\n- Use spaces.\r\n- Be kind.\r\n"
    );
}

#[test]
fn processes_that_write_memories_todos_and_bullets_at_once_lose_nothing() {
    let project = project();
    let children = ["a", "b"].map(|name| {
        let lines = (0..25).map(|n| format!("/memory add user::same::{name}{n}\n/todo add {name}{n}\n/playbook add {name}{n}\n/playbook add the shared lesson\n"));
        project.write(name, lines.collect::<String>());
        project.command(&["--mock"]).stdin(Stdio::from(std::fs::File::open(project.path(name)).unwrap())).spawn().unwrap()
    });
    children.into_iter().for_each(|child| assert_eq!(Output::of(child).exited(0).stderr, ""));
    let count = |command: &str| {
        project
            .pipe(&["--mock"], command)
            .succeeded()
            .lines()
            .filter(|line| !line.starts_with(' '))
            .count()
    };
    assert_eq!([count("/memory"), count("/todo"), count("/playbook")], [50, 50, 51]);
    assert_has(&project.pipe(&["--mock"], "/playbook").succeeded(), &["+49/-0 the shared lesson"]);
}

#[test]
fn the_index_follows_the_files_and_may_be_damaged() {
    let project = project();
    let (memory, index) = ("~/.codeauto/memory/note.md", "~/.codeauto/cache/memory-index-1");
    let finds = |word: &str| {
        let output = project.pipe(&["--mock"], format!("/memory list {word}\n")).exited(0);
        assert_eq!(output.stderr, "");
        output.stdout.contains("note [project]")
    };
    project.write(memory, "Use docker");
    assert!(finds("docker") && project.has(index));
    project.write(memory, "Use podman");
    project.sh(&format!("touch -t 196901010000 {memory}"));
    assert!(finds("podman") && !finds("docker"));
    for damage in ["truncate -s 20", "yes | head -c 999 >", "printf '\\377\\377\\377\\177' >"] {
        project.sh(&format!("{damage} {index}"));
        assert!(finds("podman"), "{damage}");
    }
    project.sh(&format!("rm {memory}"));
    assert!(!finds("podman"));
    assert_eq!(project.sh(&format!("wc -c < {index}")), "1");
}
