//! `permissions.json`: rules for all workspaces, and each repository's trust and grants.

use std::collections::BTreeMap;
use std::path::Path;

use jsonc_parser::cst::CstObject;
use serde::Deserialize;

use super::rule::{Rule, Rules, Subject};
use crate::base::config_file::{self, Entry};
use crate::base::{Error, Host, java};

const VERSION: u32 = 1;

/// What the file says about the current repository.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PermissionFile {
    pub(crate) rules: Rules,
    pub trusted: bool,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Repository {
    trusted: bool,
    allow: Vec<Rule>,
    deny: Vec<Rule>,
}

impl PermissionFile {
    pub fn load(host: &Host) -> Result<Self, Error> {
        let mut file = Self::default();
        for entry in config_file::entries(&host.permissions())? {
            if !entry.value.is_null() {
                file.add(host, &entry)?;
            }
        }
        Ok(file)
    }

    fn add(&mut self, host: &Host, entry: &Entry) -> Result<(), Error> {
        let java_list = |subject| -> Result<Vec<Rule>, Error> {
            let texts: Vec<String> = entry.parse()?;
            Ok(texts.iter().map(|text| Rule::in_list(subject, text)).collect())
        };
        let Rules { allow, deny, .. } = &mut self.rules;
        match entry.key.to_lowercase().as_str() {
            "version" if entry.parse::<u32>()? > VERSION => {
                return Err(entry.error("written by a later codeauto. Upgrade to use it."));
            }
            "version" => {}
            "allow" => allow.extend(entry.parse::<Vec<Rule>>()?),
            "deny" => deny.extend(entry.parse::<Vec<Rule>>()?),
            "repositories" => {
                let mut repositories: BTreeMap<String, Repository> = entry.parse()?;
                let ours =
                    repositories.remove(&*host.repository.to_string_lossy()).unwrap_or_default();
                self.trusted = ours.trusted;
                allow.extend(ours.allow);
                deny.extend(ours.deny);
            }
            "allowedcommandpatterns" => allow.extend(java_list(Subject::Command)?),
            "deniedcommandpatterns" => deny.extend(java_list(Subject::Command)?),
            "allowededitpatterns" => allow.extend(java_list(Subject::Edit)?),
            "deniededitpatterns" => deny.extend(java_list(Subject::Edit)?),
            "denieddirectoryprefixes" => deny.extend(java_list(Subject::Read)?),
            "alloweddirectoryprefixes" => {
                // Java listed every workspace here, which opened each to all the others.
                let is_workspace = |folder: &Path| {
                    folder.join(".git").exists() || !java::session_logs(host, folder).is_empty()
                };
                for folder in entry.parse::<Vec<String>>()? {
                    if !is_workspace(Path::new(&folder)) {
                        allow.push(Rule::in_list(Subject::Read, &folder));
                    }
                }
            }
            // A misspelt key could be a list of denials, so it is not passed over.
            _ => {
                return Err(
                    entry.error("unknown key. The keys are allow, deny, repositories and version.")
                );
            }
        }
        Ok(())
    }

    /// Lets the repository's own files change the endpoint, widen rights and start programs, or not.
    pub fn is_trusted(host: &Host) -> Result<bool, Error> {
        Ok(Self::load(host)?.trusted)
    }

    pub fn set_trusted(host: &Host, trusted: bool) -> Result<(), Error> {
        Self::update(host, |repository| config_file::set(repository, "trusted", trusted))
    }

    /// Adds `rules` to the repository's `allow` or `deny` list.
    pub(super) fn remember(host: &Host, list: &str, rules: &[Rule]) -> Result<(), Error> {
        Self::update(host, |repository| {
            let list = repository.array_value_or_set(list);
            for rule in rules {
                list.append(rule.to_string().into());
            }
            list.ensure_multiline();
        })
    }

    fn update(host: &Host, change: impl FnOnce(&CstObject)) -> Result<(), Error> {
        // A file that we cannot read must not be overwritten either.
        Self::load(host)?;
        config_file::update(&host.permissions(), |root| {
            config_file::set(root, "version", VERSION);
            let repositories = root.object_value_or_set("repositories");
            change(&repositories.object_value_or_set(&host.repository.to_string_lossy()));
        })
    }
}
