//! Commands that throw away what a service keeps: a database, a volume, a bucket. Neither the sandbox nor
//! `/undo` covers that. There are too many such programs to list, but they use the same few verbs.

const VERBS: [&str; 15] = [
    "delete", "destroy", "drop", "dropdb", "dropuser", "erase", "flush", "flushall", "flushdb",
    "fresh", "nuke", "purge", "reset", "truncate", "wipe",
];
/// These have other verbs for it.
const CONTAINER_PROGRAMS: [&str; 5] =
    ["docker", "docker-compose", "nerdctl", "podman", "podman-compose"];
const STATEMENTS: [&str; 6] =
    ["delete from", "drop database", "drop schema", "drop table", "dropdatabase(", "truncate "];
/// What follows one of these is a name, such as a test's.
const BEFORE_NAMES: [&str; 14] = [
    "add",
    "bench",
    "create",
    "generate",
    "install",
    "jest",
    "makemigrations",
    "mocha",
    "new",
    "nextest",
    "pytest",
    "rspec",
    "test",
    "vitest",
];
/// As in `npx prisma migrate reset`.
const MAX_WORDS_OF_COMMAND: usize = 6;

pub(super) const REASON: &str = "can destroy data that a service keeps";

/// `words` are the program's name and its arguments.
pub(super) fn destroys_data(words: &[&str]) -> bool {
    let words = Vec::from_iter(words.iter().map(|word| word.to_lowercase()));
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    if words.first().is_some_and(|name| CONTAINER_PROGRAMS.contains(&name.as_str())) {
        let takes_volumes = has(&["down", "rm"]) && has(&["-v", "--volumes", "volume"]);
        if takes_volumes || has(&["prune"]) {
            return true;
        }
    }
    let mut plain_words = 0;
    for word in &words {
        let parts = Vec::from_iter(word.split([':', '-', '_']));
        if BEFORE_NAMES.contains(&word.as_str()) || word.starts_with("test:") {
            return false;
        }
        let is_option = word.starts_with('-');
        plain_words += usize::from(!is_option);
        let is_subcommand =
            !word.contains(['/', '.', ' ', '=']) && plain_words <= MAX_WORDS_OF_COMMAND;
        let says_so = if is_option {
            ["--accept-data-loss", "--drop", "--force-reset"].contains(&word.as_str())
        } else {
            is_subcommand && parts.iter().any(|part| VERBS.contains(part))
        };
        if says_so || STATEMENTS.iter().any(|statement| word.contains(statement)) {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_verb_decides_and_a_name_does_not() {
        for (expected, commands) in [
            (
                true,
                "npx prisma migrate reset --force; dropdb app; docker compose down -v; bin/rails db:drop",
            ),
            (
                true,
                "php artisan migrate:fresh; python manage.py flush; redis-cli -p 1 FLUSHALL; npm run db:reset",
            ),
            (
                true,
                "docker volume rm data; psql -c 'DROP TABLE users'; npx prisma db push --accept-data-loss",
            ),
            (false, "docker compose down; pytest -k reset; cargo test drop; npm install reset-css"),
            (false, "node scripts/reset.js; npx prisma migrate dev; npm run test:reset; npm prune"),
        ] {
            for command in commands.split("; ") {
                let words = shlex::split(command).unwrap();
                assert_eq!(
                    destroys_data(&Vec::from_iter(words.iter().map(String::as_str))),
                    expected,
                    "{command}"
                );
            }
        }
    }
}
