//! Which lockfile follows which manifest.

use crate::git::file_name;

/// Each lockfile, and the manifests that it follows.
const LOCKFILES: &[(&[&str], &[&str])] = &[
    (&["Cargo.lock"], &["Cargo.toml"]),
    (
        &[
            "package-lock.json",
            "npm-shrinkwrap.json",
            "pnpm-lock.yaml",
            "yarn.lock",
            "bun.lock",
            "bun.lockb",
        ],
        &["package.json"],
    ),
    (&["uv.lock", "poetry.lock", "pdm.lock"], &["pyproject.toml"]),
    (&["Pipfile.lock"], &["Pipfile"]),
    (&["go.sum"], &["go.mod"]),
    (&["Gemfile.lock"], &["Gemfile"]),
    (&["composer.lock"], &["composer.json"]),
    (&["gradle.lockfile"], &["build.gradle", "build.gradle.kts"]),
];

pub(crate) fn manifests_of(lockfile: &str) -> &'static [&'static str] {
    LOCKFILES
        .iter()
        .find(|(names, _)| names.contains(&file_name(lockfile)))
        .map_or(&[], |(_, manifests)| manifests)
}

pub(crate) fn is_lockfile(path: &str) -> bool {
    !manifests_of(path).is_empty()
}

/// Whether `path` is the lockfile of `manifest`, which may lie deeper, as a workspace's members do.
pub(crate) fn is_lockfile_of(path: &str, manifest: &str) -> bool {
    manifests_of(path).contains(&file_name(manifest))
        && manifest.starts_with(&path[..path.len() - file_name(path).len()])
}

pub(crate) fn is_about_dependencies(path: &str) -> bool {
    is_lockfile(path) || LOCKFILES.iter().any(|(_, manifests)| manifests.contains(&file_name(path)))
}

/// Whether a change to this file can change what a setup installs.
pub(crate) fn is_manifest(path: &str) -> bool {
    const OTHERS: [&str; 6] = [
        ".npmrc",
        ".yarnrc.yml",
        "constraints.txt",
        "pnpm-workspace.yaml",
        "setup.cfg",
        "setup.py",
    ];
    let is_requirements = path.ends_with(".txt") && path.contains("requirements");
    is_about_dependencies(path) || is_requirements || OTHERS.contains(&file_name(path))
}
