//! Holds the crate to the layers that `docs/architecture.md` shows.

#[test]
fn imports_point_down() {
    codeauto_testkit::assert_layers(
        concat!(env!("CARGO_MANIFEST_DIR"), "/src"),
        &[
            &["base"],
            &["permissions"],
            &["settings"],
            &["seal"],
            &["shell"],
            &["env"],
            &["browser", "editing", "knowledge", "lsp", "model", "session", "web"],
            &["context", "hooks", "learning", "tools", "undo"],
            &["mcp"],
            &["agent"],
            &["commands"],
            &["internal"],
        ],
    );
}
