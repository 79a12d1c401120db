//! What `autodev plan` prints. The JSON is a released interface, and leaves out what is empty.

use std::fmt::{self, Display, Formatter};

use serde_json::{Value, json};

use super::terms::MayChange;
use super::{Checklist, Item, Remark};

pub(crate) const BACKGROUND: &str = "No box, so read only as background";

pub(crate) fn text(checklist: &Checklist) -> String {
    let mut text: String = checklist.items.iter().map(|item| format!("{item}\n")).collect();
    let criteria: Vec<_> =
        checklist.criteria.iter().map(|step| Remark::new(step.line, &step.text)).collect();
    text.push_str(&list("Definition of done", &criteria));
    text.push_str(&list("For a person", &checklist.for_person()));
    text.push_str(&list("Passed over", &checklist.passed_over));
    text.push_str(&list(BACKGROUND, &checklist.background));
    text.push_str(&list("Warnings", &checklist.warnings));
    text
}

pub(crate) fn json(checklist: &Checklist) -> Value {
    let ready = checklist.open_items().filter(|item| checklist.awaited_by(item).next().is_none());
    let ready: Vec<_> = ready.map(|item| &item.id).collect();
    let mut value = json!({"items": checklist.items, "ready": ready});
    let criteria: Vec<_> =
        checklist.criteria.iter().map(|step| Remark::new(step.line, &step.text)).collect();
    for (key, remarks) in [
        ("definition_of_done", &criteria),
        ("for_person", &checklist.for_person()),
        ("passed_over", &checklist.passed_over),
        ("background", &checklist.background),
        ("warnings", &checklist.warnings),
    ] {
        if !remarks.is_empty() {
            value[key] = json!(remarks);
        }
    }
    value
}

/// Nothing if there are no remarks.
pub(crate) fn list(title: &str, remarks: &[Remark]) -> String {
    if remarks.is_empty() {
        return String::new();
    }
    let lines: String = remarks.iter().map(|remark| format!("  {remark}\n")).collect();
    format!("\n{title}:\n{lines}")
}

impl Display for Item {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {}  {}", if self.done { 'x' } else { ' ' }, self.id, self.text)?;
        let steps = self.steps.len().saturating_sub(1);
        let kind = match self.kind {
            _ if self.done => String::new(),
            kind if steps > 0 => {
                format!("{kind}, with {}", codeauto_core::internal::text::count(steps, "step"))
            }
            kind => kind.to_string(),
        };
        let tests = match &self.may_change {
            MayChange::Tests(globs) => {
                format!("may-change {}", globs.join(", ")).trim_end().to_owned()
            }
            _ => String::new(),
        };
        let attributes = [
            ("kind", kind),
            ("after", Vec::from_iter(self.after.iter().map(|id| &**id)).join(", ")),
            ("scope", self.scope.join(", ")),
            ("verify", self.verify.clone().unwrap_or_default()),
            ("tests", tests),
            ("require", self.require.map(|evidence| evidence.to_string()).unwrap_or_default()),
        ];
        for (key, value) in attributes {
            if !value.is_empty() {
                write!(f, "\n    {key}: {value}")?;
            }
        }
        Ok(())
    }
}
