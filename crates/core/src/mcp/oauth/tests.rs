use serde_json::Value;

use super::Credentials;

#[test]
fn released_credentials_are_read_and_written_unchanged() {
    let sample = include_str!("../../../../cli/tests/fixtures/mcp-oauth-v1.json");
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("mcp-oauth.json");
    std::fs::write(&file, sample).unwrap();
    let url = "https://mcp.example.com/mcp".to_owned();
    let credentials = Credentials { file: file.clone(), url };

    credentials.write(credentials.read().unwrap()).unwrap();
    let written: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    assert_eq!(written, serde_json::from_str::<Value>(sample).unwrap());
}
