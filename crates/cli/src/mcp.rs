//! `codeauto mcp`.

use std::process::Stdio;

use codeauto_core::internal::host::Host;
use codeauto_core::internal::mcp::{config, oauth};
use serde_json::{Map, Value, json};

use crate::console;
use crate::failure::{Exit, Failure};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List your servers. `codeauto doctor` starts them, and a project's too
    List,
    /// Add a server, or replace the one with this name
    Add(Add),
    /// Remove a server
    Remove { name: String },
    /// Store a token for a server, or without one log in with OAuth
    Login {
        name: String,
        /// Sent as the bearer header, or given to a program as MCP_BEARER_TOKEN and MCP_AUTH_TOKEN
        #[arg(long)]
        token: Option<String>,
        /// For a server that does not register OAuth clients by itself
        #[arg(long, value_name = "ID", conflicts_with = "token")]
        client_id: Option<String>,
    },
    /// Forget a server's tokens
    Logout { name: String },
}

#[derive(clap::Args)]
pub struct Add {
    name: String,
    /// The program and its arguments. Put -- before any that begin with a dash
    #[arg(required_unless_present = "url", conflicts_with = "url")]
    command: Vec<String>,
    /// The address of a Streamable HTTP server
    #[arg(long)]
    url: Option<String>,
    /// How messages to a program are framed
    #[arg(long, default_value = "auto", value_parser = ["auto", "newline-json", "content-length", "stdio"])]
    protocol: String,
    /// A variable for the program. Repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = |text: &str| pair(text, '='))]
    env: Vec<(String, String)>,
    /// A header for the HTTP server. Repeatable
    #[arg(long, value_name = "NAME:VALUE", value_parser = |text: &str| pair(text, ':'), requires = "url")]
    header: Vec<(String, String)>,
}

fn pair(text: &str, separator: char) -> Result<(String, String), String> {
    let (name, value) = text
        .split_once(separator)
        .ok_or_else(|| format!("expected a {separator} between name and value"))?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

impl Add {
    fn entry(&self) -> Value {
        let object = |pairs: &[(String, String)]| {
            pairs.iter().map(|(name, value)| (name.clone(), json!(value))).collect::<Map<_, _>>()
        };
        match self.command.split_first() {
            Some((command, args)) => {
                json!({"protocol": self.protocol, "command": command, "args": args, "env": object(&self.env)})
            }
            None => json!({"url": self.url, "headers": object(&self.header)}),
        }
    }
}

pub async fn run(command: &Command, host: &Host) -> Result<Exit, Failure> {
    let output = match command {
        Command::List => {
            let line = |(name, entry)| format!("{name}: {entry}\n");
            let lines: String = config::list(host)?.into_iter().map(line).collect();
            if lines.is_empty() { "(none)".to_owned() } else { lines }
        }
        Command::Add(add) => {
            config::add(host, &add.name, &add.entry())?;
            format!("Added the server {}.", add.name)
        }
        Command::Remove { name } => {
            config::remove(host, name)?;
            format!("Removed the server {name}.")
        }
        Command::Login { name, token: Some(token), .. } => {
            config::set_token(host, name, Some(token))?;
            format!("Stored the token for {name}.")
        }
        Command::Login { name, client_id, .. } => {
            oauth::log_in(host, name, client_id.as_deref(), |page| open(page, host)).await?;
            format!("Logged in to {name}.")
        }
        Command::Logout { name } => {
            oauth::log_out(host, name)?;
            format!("Logged out of {name}.")
        }
    };
    console::say(&output)?;
    Ok(Exit::Done)
}

fn open(page: &str, host: &Host) {
    // The address is on the screen whether or not there is a browser to open it in.
    let _ = console::say(&format!("Log in at {page}"));
    let browser = host.variable("BROWSER").unwrap_or(codeauto_sys::OPENER);
    let _ = std::process::Command::new(browser)
        .arg(page)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
}
