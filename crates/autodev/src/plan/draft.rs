//! Asks a model for a plan, and takes the plan from its answer.

const TASK: &str = "\
Look at the project, its tests and how they are run. Then write a plan for the goal, which a program will work through unattended.
Each item is one small change with its tests, which can be committed by itself, and they come in the order of doing.
Leave out what is done already, and items that only run tests or review. Do not ask questions.";
const NEW_PROJECT: &str = "\
The project is new. The first item is a skeleton that runs: its manifest with a test command, one real test, a .gitignore, and a README that says how to start it. Name the language and the libraries in that item.
Later items may add tests and must not change them, so put what reshapes everything, such as a login, before what it affects. Say in each item's line all that it has to do.";
const QUESTIONS: &str = "\
A program will build this unattended, in a new project. Before it is planned, ask the user what you cannot guess and would be costly to change later.
Answer with at most three questions, one a line, each followed by the answer that you would choose: \"QUESTION? | ANSWER\". If none matters, answer \"none\".";
const MAX_QUESTIONS: usize = 4;
const TITLES: &str = "Answer with the list alone, one \"- [ ] item\" a line.";
const WHOLE: &str = "\
Answer with the plan alone, in Markdown: a title, any conventions that all items share, and then the items.
An item is a line \"- [ ] TITLE\", with what it has to do on indented lines below it. It may also have these indented lines:
  id: NAME
  after: the ids of the items that it needs
  verify: `a command that fails now, and passes once the item is done`
  tests: may-change FILES, only where existing tests expect what the item has to change";

/// Lines such as `verify:` carry the user's authority, so only a draft that they will edit may have them.
#[derive(Clone, Copy)]
pub enum Draft {
    /// For a run that starts at once.
    Titles,
    /// For a file that the user goes through first.
    Whole,
}

impl Draft {
    pub(crate) fn prompt_for_new_project(self, goal: &str) -> String {
        format!("{}\n{NEW_PROJECT}", self.prompt(goal))
    }

    pub fn prompt(self, goal: &str) -> String {
        let form = match self {
            Self::Titles => TITLES,
            Self::Whole => WHOLE,
        };
        format!("# Goal\n{goal}\n\n# Your task\n{TASK}\n{form}")
    }

    /// A model may put its list in a fence, where no box would count.
    pub fn text_of(self, answer: &str) -> String {
        let answer = answer.trim();
        match self {
            Self::Titles => {
                let lines = answer.lines().filter(|line| !line.trim_start().starts_with("```"));
                Vec::from_iter(lines).join("\n")
            }
            // An item may have fences of its own.
            Self::Whole => inside_fence(answer).unwrap_or(answer).trim().to_owned(),
        }
    }
}

pub(crate) fn prompt_for_questions(goal: &str) -> String {
    format!("# Goal\n{goal}\n\n# Your task\n{QUESTIONS}")
}

/// Each has the answer that the model would choose.
pub(crate) fn questions_in(answer: &str) -> Vec<(&str, &str)> {
    let pairs = answer.lines().filter_map(|line| line.split_once(['|', '｜']));
    let trimmed = pairs
        .map(|(question, usual)| (question.trim_start_matches(['-', '*']).trim(), usual.trim()));
    trimmed.filter(|(question, _)| !question.is_empty()).take(MAX_QUESTIONS).collect()
}

fn inside_fence(text: &str) -> Option<&str> {
    let (_, rest) = text.strip_prefix("```")?.split_once('\n')?;
    rest.strip_suffix("```")
}
