//! Markdown files that open with `key: value` lines between two `---`.

/// The front matter, which may be empty, and the body. `text` has LF line ends and no BOM.
pub(crate) fn split(text: &str) -> (&str, &str) {
    let is_rule = |line: &str| line.trim_end() == "---";
    let Some((_, rest)) = text.trim_start().split_once('\n').filter(|(first, _)| is_rule(first))
    else {
        return ("", text);
    };
    let length: usize =
        rest.split_inclusive('\n').take_while(|line| !is_rule(line)).map(str::len).sum();
    if length == rest.len() {
        ("", text)
    } else {
        (&rest[..length], rest[length..].split_once('\n').map_or("", |(_, body)| body))
    }
}

/// Each line, split at its first colon. This is the Java CodeAuto's format, which is not YAML.
pub(crate) fn fields(front_matter: &str) -> impl Iterator<Item = (&str, &str)> {
    front_matter
        .lines()
        .filter_map(|line| line.split_once([':', '：']))
        .map(|(key, value)| (key.trim(), value.trim()))
}
