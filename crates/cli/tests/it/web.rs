//! `web_fetch` and `web_search`, on loopback.

use codeauto_testkit::{Site, assert_has, assert_lacks, call, json, say};

use crate::{project, results_of};

const RESULTS: &str = r#"<div id="links">
<div class="result result--ad"><h2><a class="result__a" href="https://duckduckgo.com/y.js?ad=1">Buy</a></h2></div>
<div class="result web-result"><h2><a class="result__a" href="//duckduckgo.com/l/?uddg=https%3A%2F%2Fdocs.example%2Fa%3Fb%3D1&amp;rut=x">A &amp; B</a></h2>
<a class="result__snippet">About <b>challenge-form</b>.</a></div></div>"#;

fn site() -> Site {
    Site::new(|path| {
        let (status, body): (&str, Vec<u8>) = match path {
            "/page" => ("200 OK\r\ncontent-type: text/html", b"<meta charset=gbk><script>hidden()</script><h1>\xc4\xe3\xba\xc3</h1><a href=/x>link</a>".into()),
            "/korean" => ("200 OK\r\ncontent-type: text/plain; charset=EUC-KR", b"\xbe\xc8\xb3\xe7".into()),
            "/moved" => ("302 Found\r\nlocation: /korean", Vec::new()),
            "/circle" => ("302 Found\r\nlocation: /circle", Vec::new()),
            "/file" => ("302 Found\r\nlocation: file:///etc/passwd", Vec::new()),
            "/huge" => ("200 OK", "长".repeat(3_000_000).into()),
            "/deep" => ("200 OK\r\ncontent-type: text/html", "<div>".repeat(2_000).into()),
            "/?q=rust+%E4%B8%AD" => ("200 OK\r\ncontent-type: text/html", RESULTS.into()),
            "/?q=bot" => ("202 Accepted", r#"<form id="challenge-form"></form>"#.into()),
            "/?q=nothing" => ("202 Accepted", r#"<div id="links"><div class="no-results">anomaly-modal</div></div>"#.into()),
            "/find/a%20%26%20b?json" => ("200 OK", "{\"raw\": 1}".into()),
            _ => ("404 Not Found", "gone".into()),
        };
        (status.to_owned(), body)
    })
}

#[test]
fn pages_come_as_markdown_within_limits() {
    let site = site();
    let fetch = |path: &str, offset: usize| {
        ("web_fetch", json!({"url": format!("{}{path}", site.url), "offset": offset}))
    };
    let calls = [
        fetch("/page", 0),
        fetch("/moved", 0),
        fetch("/circle", 0),
        fetch("/file", 0),
        fetch("/huge", 0),
        fetch("/huge", 5_242_000),
        fetch("/deep", 0),
        fetch("/no", 0),
    ];
    let [page, moved, circle, file, start, end, deep, missing] = results_of(&mut project(), calls);
    assert_eq!(page, "status=200\n# 你好\n\n[link](/x)");
    assert_has(&moved, &["/korean\n안녕"]);
    assert_has(&circle, &["more than 10 times"]);
    assert_has(&file, &["no http or https"]);
    assert_has(&start, &["For more, pass offset 43998"]);
    assert_has(&end, &["limit of 5 MiB"]);
    assert_has(&deep, &["nested too deeply"]);
    assert_eq!(missing, "status=404\ngone");
}

#[test]
fn a_private_address_needs_its_own_approval_after_a_redirect_too() {
    let inner = site();
    let target = inner.url.replace("127.0.0.1", "localhost");
    let outer = Site::new(move |_| (format!("302 Found\r\nlocation: {target}/korean"), Vec::new()));
    let mut project = project();
    let fetch = || call("web_fetch", json!({"url": outer.url}));
    let server = project.serve([fetch(), say("ok"), fetch(), fetch(), say("ok")]);
    project.run(&["-p", "go", "--permission-mode=auto", "--allow=WebFetch(*)"]).succeeded();
    assert_eq!(outer.heads().len(), 0);

    assert_has(
        &project.pipe(&[], "go\nt\nn\ny\n").succeeded(),
        &["WebFetch(private:127.0.0.1)", "localhost is on this machine"],
    );
    assert_has(
        &server.last_request().results().concat(),
        &["It redirects to http://localhost", "안녕"],
    );
    assert_eq!(inner.heads().len(), 1);
}

#[test]
fn a_search_tells_results_from_no_results_from_a_block() {
    let (site, mut project) = (site(), project());
    let search = |query: &str| ("web_search", json!({"q": query}));
    let [found, blocked, nothing] = results_of(
        project.set("CODEAUTO_SEARCH_URL", &site.url),
        [search("rust 中"), search("bot"), search("nothing")],
    );
    assert_eq!(found, "A & B\nhttps://docs.example/a?b=1\nAbout challenge-form.");
    assert_has(&blocked, &["blocked"]);
    assert_lacks(&blocked, &["no results"]);
    assert_eq!(nothing, "(no results)");
    assert_eq!(
        results_of(
            project.set("CODEAUTO_SEARCH_URL", &format!("{}/find/{{query}}?json", site.url)),
            [search("a & b")]
        ),
        ["{\"raw\": 1}"]
    );
}
