//! What the binary's tests cannot reach in good time: the deadline for content is at least 30 s there.

use std::time::Duration;

use codeauto_llm::{
    Auth, Block, Deadlines, Endpoint, ErrorKind, HttpProvider, Message, ModelFacts, PRESETS,
    Provider, Request, parse_base_url,
};
use codeauto_testkit::{Server, assert_has, say};

#[tokio::test]
async fn keep_alives_do_not_keep_a_stalled_stream_open() {
    let server = Server::playing([say("one delta").stalled(true)]);
    let endpoint = Endpoint {
        preset: &PRESETS[0],
        base_url: parse_base_url(&server.url()).unwrap(),
        auth: Auth::None,
        model: "m".into(),
        facts: ModelFacts::of("m"),
    };
    let provider = HttpProvider::new(
        endpoint,
        Deadlines { silence: Duration::from_secs(600), no_content: Duration::from_millis(300) },
    );
    let messages = [Message::user(vec![Block::text("hi")])];

    let error =
        provider.reply(&Request::new("system", &[], &messages, 10), &|_| {}).await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Network);
    assert_has(&error.message, &["no content"]);
}
