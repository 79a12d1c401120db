//! The languages that have a server. Supporting another one is adding a row.

use std::path::Path;
use std::process::Command;

use codeauto_sys::process::find_program;

use crate::base::Host;

pub(super) struct Language {
    pub(super) name: &'static str,
    /// Each with the id that the protocol has for such a file.
    endings: &'static [(&'static str, &'static str)],
    manifests: &'static [&'static str],
    /// The commands, the preferred first.
    pub(super) servers: &'static [&'static [&'static str]],
    /// Its `initializationOptions`, as JSON.
    pub(super) options: &'static str,
}

pub(super) static LANGUAGES: [Language; 4] = [
    Language {
        name: "Rust",
        endings: &[("rs", "rust")],
        manifests: &["Cargo.toml"],
        servers: &[&["rust-analyzer"]],
        // Its builds must not hold the lock that the model's own `cargo` needs.
        options: r#"{"checkOnSave": false, "cargo": {"targetDir": true}, "cachePriming": {"enable": false}, "diagnostics": {"experimental": {"enable": true}}, "workspace": {"symbol": {"search": {"kind": "all_symbols"}}}}"#,
    },
    Language {
        name: "Python",
        endings: &[("py", "python"), ("pyi", "python")],
        manifests: &[
            "pyproject.toml",
            "setup.py",
            "setup.cfg",
            "requirements.txt",
            "pyrightconfig.json",
        ],
        servers: &[&["pyright-langserver", "--stdio"], &["basedpyright-langserver", "--stdio"]],
        options: "{}",
    },
    Language {
        name: "TypeScript",
        endings: &[
            ("ts", "typescript"),
            ("mts", "typescript"),
            ("cts", "typescript"),
            ("tsx", "typescriptreact"),
            ("js", "javascript"),
            ("mjs", "javascript"),
            ("cjs", "javascript"),
            ("jsx", "javascriptreact"),
        ],
        manifests: &["package.json", "tsconfig.json"],
        servers: &[&["typescript-language-server", "--stdio"]],
        // Its second, quicker server would answer from one file alone while the project loads.
        options: r#"{"disableAutomaticTypingAcquisition": true, "tsserver": {"useSyntaxServer": "never"}}"#,
    },
    Language {
        name: "Go",
        endings: &[("go", "go")],
        manifests: &["go.mod", "go.work"],
        servers: &[&["gopls"]],
        options: "{}",
    },
];

impl Language {
    pub(super) fn of(path: &Path) -> Option<&'static Self> {
        LANGUAGES.iter().find(|language| language.id_of(path).is_some())
    }

    pub(super) fn id_of(&self, path: &Path) -> Option<&'static str> {
        let ending = path.extension()?;
        self.endings.iter().find(|(known, _)| ending.eq_ignore_ascii_case(known)).map(|(_, id)| *id)
    }

    pub(super) fn has_manifest(&self, host: &Host) -> bool {
        self.manifests.iter().any(|name| host.workspace.join(name).exists())
    }

    pub(super) fn find_server(&self, host: &Host) -> Option<Command> {
        for words in self.servers {
            if let Some(program) = find_program(words[0], host.variable("PATH")?.as_ref()) {
                let mut command = Command::new(program);
                command.args(&words[1..]);
                return Some(command);
            }
        }
        None
    }
}
