//! Long pictures, PDFs and notebooks.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use codeauto_testkit::{Terminal, Value, assert_has, assert_lacks, call, json, say};
use image::{GenericImageView, ImageFormat, Luma};

use crate::{BYPASS, project, results_of, steady};

fn png(width: u32, height: u32) -> Vec<u8> {
    let mut bytes = Vec::new();
    let picture =
        image::GrayImage::from_fn(width, height, |_, y| Luma([u8::from(y + 1 == height)]));
    picture.write_to(&mut Cursor::new(&mut bytes), ImageFormat::Png).unwrap();
    bytes
}

#[test]
fn a_long_page_comes_in_parts_down_to_its_last_row() {
    let mut project = project();
    project.write("page.png", png(128, 9_000));
    let server = project.serve([call("read_file", json!({"path": "page.png"})), say("done")]);
    project.run(BYPASS).exited(0);
    let request = server.last_request();
    let blocks = request.history().last().unwrap()["content"][0]["content"].as_array().unwrap();
    let decode = |data| image::load_from_memory(&BASE64_STANDARD.decode(data).unwrap()).unwrap();
    let tiles = Vec::from_iter(
        blocks.iter().filter_map(|block| block["source"]["data"].as_str()).map(decode),
    );
    assert_eq!(
        Vec::from_iter(tiles.iter().map(|tile| tile.height())),
        [2_000, 2_000, 2_000, 2_000, 1_160]
    );
    assert_eq!(tiles[4].get_pixel(0, 1_159).0[0], 1);
}

#[test]
fn a_picture_is_pasted_from_the_clipboard() {
    for flags in [&[][..], &["--tui"]] {
        let mut project = project();
        project
            .write("~/shot.png", png(4, 4))
            .write("~/bin/wl-paste", "#!/bin/sh\ncat ~/shot.png\n");
        project.sh("chmod +x ~/bin/*");
        let path = format!("{}:/usr/bin:/bin", project.path("~/bin").display());
        let server = project.set("PATH", &path).serve([say("看到了。")]);
        let terminal = Terminal::start(&project.command(flags), 24, 80);
        terminal.wait_for("claude-sonnet-5").press("看这个\x16").wait_for("看这个[picture 1]");
        if flags.is_empty() {
            insta::assert_snapshot!("pasted_picture", steady(&project, &terminal.text()));
        }
        terminal.press("\r").wait_for("看到了。");
        assert_has(&server.last_request().body.to_string(), &[&BASE64_STANDARD.encode(png(4, 4))]);
    }
}

/// A reader has to find the objects by itself, because this has no table of them.
fn pdf(pages: &[&str]) -> String {
    let kids = String::from_iter((0..pages.len()).map(|index| format!("{} 0 R ", 4 + 2 * index)));
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        format!("<</Type/Pages/Kids[{kids}]/Count {}/MediaBox[0 0 600 800]>>", pages.len()),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>".to_owned(),
    ];
    for page in pages {
        let content = format!("BT /F 12 Tf 50 700 Td {page} ET");
        objects.push(format!(
            "<</Type/Page/Parent 2 0 R/Resources<</Font<</F 3 0 R>>>>/Contents {} 0 R>>",
            objects.len() + 2
        ));
        objects.push(format!("<</Length {}>>\nstream\n{content}\nendstream", content.len()));
    }
    let body = String::from_iter(
        (1..).zip(objects).map(|(number, object)| format!("{number} 0 obj\n{object}\nendobj\n")),
    );
    format!("%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF\n")
}

#[test]
fn a_pdf_is_read_by_page() {
    let mut project = project();
    project.write(
        "a.pdf",
        pdf(&["(One) Tj", "[(Tw) 20 (o) -300 (words)] TJ 0 -14 Td (below) Tj", ""]),
    );
    project.write("broken.pdf", "%PDF-1.4\nno more");
    let [second, rest, broken] = results_of(
        &mut project,
        [
            ("read_file", json!({"path": "a.pdf", "offset": 2, "limit": 1})),
            ("read_file", json!({"path": "a.pdf", "offset": 3})),
            ("read_file", json!({"path": "broken.pdf"})),
        ],
    );
    assert_eq!(second, "[Page 2 of 3]\nTwo words\nbelow\n[For more, pass offset 3.]");
    assert_has(&rest, &["may be a scan"]);
    assert_has(&broken, &["is broken"]);
}

#[test]
fn a_notebook_is_read_and_edited_as_cells_and_its_other_bytes_stay() {
    let plot = json!({"data": {"image/png": BASE64_STANDARD.encode(png(500, 500)), "text/plain": ["<Figure>"]}});
    let cells = json!([
        {"cell_type": "markdown", "source": "# 标题"},
        {"cell_type": "code", "outputs": [plot, {"text": ["42\n"]}], "source": ["x = \"a\"\n", "plot(x)"]},
        {"cell_type": "code", "outputs": [], "source": ["gone"]},
    ]);
    let text = format!(
        "{{\n\"cells\": {cells:#},\n\"metadata\": {{\"rate\": 1e-05}},\n\"nbformat_minor\": 5\n}}\n"
    );
    let mut project = project();
    project.write("a.ipynb", text.replace('\n', "\r\n"));
    let change = |cell: usize, operation: &str| {
        (
            "edit_notebook",
            json!({"path": "a.ipynb", "cell": cell, "operation": operation, "source": "import os\nimport re"}),
        )
    };
    let [read, .., missing] = results_of(
        &mut project,
        [
            ("read_file", json!({"path": "a.ipynb"})),
            (
                "edit_file",
                json!({"path": "a.ipynb", "oldText": "\"a\"\nplot", "newText": "\"가\"\nshow"}),
            ),
            change(3, "delete"),
            change(1, "insert_code"),
            change(9, "replace"),
        ],
    );
    insta::assert_snapshot!("notebook", read);
    assert_has(&missing, &["no cell 9. It has 3 cells."]);
    let after = project.read("a.ipynb");
    assert_has(&after, &["1e-05"]);
    let lines = Vec::from_iter(after.lines().map(str::trim));
    assert!(lines.contains(&r#""show(x)""#) && lines.contains(&r#""import re""#), "{after}");
    assert_lacks(&after.replace("\r\n", ""), &["\n", "gone"]);
    let after = &serde_json::from_str::<Value>(&after).unwrap()["cells"];
    assert_eq!(after[0]["source"], json!(["import os\n", "import re"]));
    assert_eq!(after[2]["source"], json!(["x = \"가\"\n", "show(x)"]));
    assert_eq!(after[2]["outputs"], cells[1]["outputs"]);
}
