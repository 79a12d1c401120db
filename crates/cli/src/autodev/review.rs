//! `autodev review`: shows each item that needs a person, and takes one key for it.

use codeauto_autodev::{self as autodev, Decision, ItemRow};
use codeauto_core::internal::host::Host;

use crate::console;
use crate::failure::Failure;
use crate::input::{Entry, Input};

/// The decisions, each with its item's number. None if the user interrupts.
pub(super) async fn ask(
    host: &Host,
    branch: Option<&str>,
    input: &mut Input,
) -> Result<Vec<(String, Decision)>, Failure> {
    let mut decisions = Vec::new();
    for row in autodev::needing_person(host, branch)? {
        let number = row.number.to_string();
        console::say(&autodev::show(host, branch, &number)?)?;
        match choose(&row, input).await? {
            Choice::Decided(decision) => decisions.push((number, decision)),
            Choice::Skip => {}
            Choice::Quit => break,
            Choice::Interrupt => return Ok(Vec::new()),
        }
    }
    Ok(decisions)
}

enum Choice {
    Decided(Decision),
    Skip,
    Quit,
    Interrupt,
}

async fn choose(row: &ItemRow, input: &mut Input) -> Result<Choice, Failure> {
    let mut verbs = Vec::from_iter(row.actions.iter().map(ToString::to_string));
    verbs.extend(["skip", "quit"].map(str::to_owned));
    // "answer" shares its first letter with "accept".
    let key_of = |verb: &str| if verb == "answer" { "n".to_owned() } else { verb[..1].to_owned() };
    let menu =
        Vec::from_iter(verbs.iter().map(|verb| format!("[{}] {verb}", key_of(verb)))).join("  ");
    let verb = loop {
        // A long diff has pushed the item's title off the screen.
        console::say(&format!("{}. {}\n{menu}", row.number, row.text))?;
        let key = match input.key().await? {
            Entry::Line(key) => key.trim().to_lowercase(),
            Entry::End => return Ok(Choice::Quit),
            Entry::Interrupt => return Ok(Choice::Interrupt),
        };
        if let Some(verb) = verbs.iter().find(|verb| key_of(verb) == key) {
            break verb.as_str();
        }
    };
    let question = match verb {
        "accept" => return Ok(Choice::Decided(Decision::Accept)),
        "drop" => return Ok(Choice::Decided(Decision::Drop)),
        "skip" => return Ok(Choice::Skip),
        "quit" => return Ok(Choice::Quit),
        "answer" => "Your answer:",
        _ => "A hint for the model, or nothing:",
    };
    console::say(question)?;
    let Entry::Line(text) = input.answer(|_| true).await? else { return Ok(Choice::Skip) };
    console::say("May it change existing tests? [y/N]")?;
    let allows_test_changes =
        matches!(input.key().await?, Entry::Line(key) if key.trim().eq_ignore_ascii_case("y"));
    let text = Some(text.trim().to_owned()).filter(|text| !text.is_empty());
    Ok(match (verb, text) {
        ("answer", Some(text)) => Choice::Decided(Decision::Answer { text, allows_test_changes }),
        ("answer", None) => Choice::Skip,
        (_, hint) => Choice::Decided(Decision::Retry { hint, allows_test_changes }),
    })
}
