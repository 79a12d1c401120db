use serde_json::{Value, json};

use super::Record;

#[test]
fn every_kind_of_record_is_written_as_it_was_released() {
    let samples = [
        include_str!(
            "../../../cli/tests/fixtures/home-v1/projects/demo-000000000000/sessions/f1f1f1f1.jsonl"
        ),
        include_str!("../../../cli/tests/fixtures/session-tools-v1.jsonl"),
    ];
    for line in samples.iter().flat_map(|sample| sample.lines()) {
        let record: Record = serde_json::from_str(line).unwrap();
        assert_eq!(json!(record), serde_json::from_str::<Value>(line).unwrap());
    }
}
