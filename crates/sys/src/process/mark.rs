//! Tells the processes that belong together from all others, also after they have left their tree.

use std::process::Command;

use super::platform;

/// Every descendant of a marked command inherits its mark. Only Linux shows which processes have one.
#[derive(Debug, Clone, Copy)]
pub struct Mark(u64);

impl Mark {
    /// The same `id` gives the same mark in a later process, which can so end what a crash has left.
    pub fn new(id: u64) -> Self {
        // The number is used as a limit on a resource. Nobody else would set one that is this high.
        Self(id >> 2 | 1 << 62)
    }

    pub fn put_on(self, command: &mut Command) {
        platform::put_mark(command, self.0);
    }

    pub fn end_all(self) {
        platform::end_marked(self.0);
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::{BufRead, BufReader, Read};
    use std::process::Stdio;

    use super::*;
    use crate::process::shell;

    #[test]
    fn a_daemon_without_an_environment_is_ended_and_another_is_spared() {
        let start = |mark: Mark| {
            let daemon =
                "exec 3<&0; env -i setsid /bin/sh -c 'echo up; read word; echo $word' <&3 &";
            let mut command = shell(daemon);
            mark.put_on(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
            let mut parent = command.spawn().unwrap();
            let input = parent.stdin.take().unwrap();
            let mut output = BufReader::new(parent.stdout.take().unwrap());
            output.read_line(&mut String::new()).unwrap();
            parent.wait().unwrap();
            (input, output)
        };
        let marks = [Mark::new(fastrand::u64(..)), Mark::new(fastrand::u64(..))];
        let daemons = marks.map(start);
        marks[0].end_all();
        let last_words = daemons.map(|(input, mut output)| {
            drop(input);
            let mut text = String::new();
            output.read_to_string(&mut text).unwrap();
            text
        });
        assert_eq!(last_words, ["", "\n"]);
    }
}
