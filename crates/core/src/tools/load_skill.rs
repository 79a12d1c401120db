use schemars::JsonSchema;
use serde::Deserialize;

use super::{Tool, ToolContext, ToolError, ToolOutput};
use crate::permissions::Effect;
use crate::session::Record;

pub(super) struct LoadSkill;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    name: String,
}

impl Tool for LoadSkill {
    type Args = Args;

    fn name(&self) -> &str {
        "load_skill"
    }

    fn description(&self) -> &str {
        "Load the instructions of a listed skill. They stay in force."
    }

    fn effects(&self, _: &Args) -> Vec<Effect> {
        Vec::new()
    }

    async fn run(&self, args: Args, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        let Some(skill) = context
            .skills
            .for_model()
            .find(|skill| skill.name.eq_ignore_ascii_case(args.name.trim()))
        else {
            let names: Vec<_> =
                context.skills.for_model().map(|skill| skill.name.as_str()).collect();
            return Err(format!(
                "There is no skill called \"{}\". The skills are: [{}]",
                args.name,
                names.join(", ")
            )
            .into());
        };
        let text = skill.loaded("(what the user asked for)");
        context.outbox.post(Record::Pin { topic: skill.topic(), text: text.clone() });
        Ok(text.into())
    }
}
