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

    fn effects(&self, args: &Args) -> Vec<Effect> {
        vec![Effect::Skill(args.name.clone())]
    }

    async fn run(&self, args: Args, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        let (name, skills) = (args.name, || context.skills.for_model());
        let Some(skill) = skills().find(|skill| skill.name.eq_ignore_ascii_case(name.trim()))
        else {
            let names = skills().map(|skill| skill.name.as_str()).collect::<Vec<_>>().join(", ");
            let error = format!("There is no skill called \"{name}\". The skills are: [{names}]");
            return Err(error.into());
        };
        skill.warn_of_hooks(&context.env.events);
        let text = skill.loaded(&skill.expanded(None));
        context.outbox.post(Record::Pin { topic: skill.topic(), text: text.clone() });
        Ok(text.into())
    }
}
