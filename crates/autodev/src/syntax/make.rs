//! What a Makefile does for a target.

use makefile_lossless::{
    ConditionalBranch, DefaultGoal, MakefileVariant, Rule, VariableDefinition,
};

use super::without_bom;

/// These variables and targets change how every recipe runs.
const SWITCHES: [&str; 5] = [".IGNORE", ".ONESHELL", ".SHELLFLAGS", "MAKEFLAGS", "SHELL"];

pub(super) struct Makefile {
    pub(super) text: String,
    /// The first line that does not parse, from 1.
    pub(super) error_line: Option<usize>,
    /// Those inside a `define` count too, because `$(eval)` makes rules of them.
    rules: Vec<Rule>,
    variables: Vec<VariableDefinition>,
    default_goals: Vec<String>,
}

#[derive(Default)]
pub(super) struct Target {
    /// The words of its own variables are among them, because in `test: FILES = tests/a` they say
    /// as much about what is checked.
    pub(super) prerequisites: Vec<String>,
    pub(super) recipe: Vec<Command>,
    /// How many rules give it a recipe that takes the place of any earlier one.
    pub(super) overrides: usize,
    /// The lines that change how the recipe runs, or which program it starts.
    pub(super) switches: Vec<String>,
}

#[derive(PartialEq)]
pub(super) struct Command {
    /// On one line, with single spaces.
    pub(super) text: String,
    /// The directives that decide whether it runs, such as `ifdef CI`.
    conditions: Vec<String>,
}

impl Makefile {
    pub(super) fn parse(text: String) -> Self {
        let parsed = makefile_lossless::Makefile::parse(without_bom(&text));
        let tree = parsed.tree();
        let mut rules = Vec::from_iter(tree.rules());
        let mut variables = Vec::from_iter(tree.variable_definitions());
        for definition in tree.variable_definitions().filter(VariableDefinition::is_define) {
            // It may hold any text, so its syntax errors are none of the file's.
            let body = definition.raw_value().unwrap_or_default();
            let body = makefile_lossless::Makefile::parse(&body).tree();
            rules.extend(body.rules());
            variables.extend(body.variable_definitions());
        }
        let goals = tree.default_goal_candidates(MakefileVariant::GNUMake);
        Self {
            text,
            error_line: parsed.errors().first().map(|error| error.line),
            rules,
            variables,
            default_goals: goals.iter().flat_map(DefaultGoal::names).collect(),
        }
    }

    /// An empty `name` stands for the target that make builds by default.
    pub(super) fn target(&self, name: &str) -> Target {
        let is_meant = |other: String| {
            if name.is_empty() { self.default_goals.contains(&other) } else { other == name }
        };
        let mut target = Target::default();
        for rule in self.rules.iter().filter(|rule| rule.targets().any(is_meant)) {
            target.add(rule);
        }
        target.switches = self.switches(&target.recipe);
        target
    }

    fn switches(&self, recipe: &[Command]) -> Vec<String> {
        let is_switch = |name: String| {
            SWITCHES.contains(&name.as_str()) || recipe.iter().any(|command| command.starts(&name))
        };
        let mut lines = Vec::new();
        for variable in &self.variables {
            if variable.names().any(is_switch) {
                lines.push(variable.to_string());
            }
        }
        for rule in &self.rules {
            if rule.targets().any(|name| SWITCHES.contains(&name.as_str())) {
                lines.push(rule.targets().chain(rule.prerequisites()).collect());
            }
        }
        // This turns C's assertions off, from a variable or from a recipe.
        let text = self.text.replace("\\\r\n", " ").replace("\\\n", " ");
        lines.extend(text.lines().filter(|line| line.contains("NDEBUG")).map(str::to_owned));
        lines.iter().map(|line| words(line).concat()).collect()
    }
}

impl Target {
    /// Those of its prerequisites and its recipe.
    pub(super) fn words(&self) -> Vec<&str> {
        let commands = self.recipe.iter().flat_map(|command| command.text.split(' '));
        self.prerequisites.iter().map(String::as_str).chain(commands).collect()
    }

    fn add(&mut self, rule: &Rule) {
        self.prerequisites.extend(rule.prerequisites());
        self.prerequisites.extend(rule.order_only_prerequisites());
        if let Some(variable) = rule.scoped_assignment() {
            self.prerequisites.extend(words(&variable.to_string()).into_iter().map(str::to_owned));
        }
        if rule.recipe_count() > 0 && !rule.is_double_colon() {
            self.overrides += 1;
        }
        for line in rule.recipe_nodes() {
            let text = words(&line.text()).join(" ");
            if !text.is_empty() {
                let conditions = line.enclosing_branches().iter().flat_map(directives).collect();
                self.recipe.push(Command { text, conditions });
            }
        }
    }
}

impl Command {
    /// Whether the value of `variable` is the program that it runs.
    fn starts(&self, variable: &str) -> bool {
        let text = self.text.trim_start_matches('@');
        text.starts_with(&format!("$({variable})")) || text.starts_with(&format!("${{{variable}}}"))
    }
}

/// A branch is only taken if those before it are not, so their directives count too.
fn directives(branch: &ConditionalBranch) -> Vec<String> {
    let mut directives = Vec::new();
    for earlier in branch.conditional().branches().take(branch.index() + 1) {
        directives.extend(earlier.conditional_type());
        directives.push(earlier.condition().unwrap_or_default());
    }
    directives
}

/// A backslash at the end of a line only joins it to the next.
fn words(text: &str) -> Vec<&str> {
    let lines = text.lines().map(|line| line.strip_suffix('\\').unwrap_or(line));
    lines.flat_map(str::split_whitespace).collect()
}
