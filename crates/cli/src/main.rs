//! The `codeauto` program: arguments, and the front ends over `codeauto-core`.

mod acp;
mod args;
mod autodev;
mod chat;
mod console;
mod demo;
mod doctor;
mod drive;
mod failure;
mod gc;
mod headless;
mod input;
mod log;
mod login;
mod manual;
mod mcp;
mod render;
mod repl;
mod setup;
mod skills;
mod stdin;
mod trust;
mod tui;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::Parser;

use self::args::{Args, Subcommand};
use self::failure::{Exit, Failure};

fn main() -> ExitCode {
    let exit = run(Args::parse()).unwrap_or_else(Failure::report);
    codeauto_sys::process::end_strays();
    ExitCode::from(exit as u8)
}

fn run(args: Args) -> Result<Exit, Failure> {
    log::start()?;
    let args = autodev::with_settings(args)?;
    // autodev works on threads of its own, which get as much stack as this one has.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .thread_stack_size(8 << 20)
        .enable_all()
        .build()?;
    let exit = runtime.block_on(async {
        match (&args.subcommand, &args.print) {
            (Some(Subcommand::Trust { revoke }), _) => trust::run(&args.agent.host()?, *revoke),
            (Some(Subcommand::Autodev { command }), _) => {
                autodev::run(command, &args.agent, args.tui).await
            }
            (Some(Subcommand::Skills(command)), _) => skills::run(command, &args.agent.host()?),
            (Some(Subcommand::Mcp(command)), _) => mcp::run(command, &args.agent.host()?).await,
            (Some(Subcommand::Doctor), _) => doctor::run(args.agent.builder()?).await,
            (Some(Subcommand::Login { name }), _) => {
                login::login(&args.agent.builder()?, name.as_deref()).await
            }
            (Some(Subcommand::Logout { name }), _) => {
                login::logout(&args.agent.builder()?, name.as_deref())
            }
            (Some(Subcommand::Gc { older_than }), _) => gc::run(&args.agent.host()?, *older_than),
            (Some(Subcommand::Acp), _) => acp::run(args.agent.builder()?).await,
            (Some(Subcommand::Completions { shell }), _) => manual::print_completions(*shell),
            (Some(Subcommand::Man { folder }), _) => manual::write_pages(folder),
            (Some(Subcommand::Demo), _) => demo::run().await,
            (None, Some(prompt)) => {
                let prompt = Vec::from_iter(
                    [prompt]
                        .into_iter()
                        .chain(&args.prompt)
                        .map(String::as_str)
                        .filter(|part| !part.is_empty()),
                );
                headless::run(
                    args.builder()?,
                    &prompt.join("\n\n"),
                    args.output_format,
                    args.verbose,
                )
                .await
            }
            (None, None) => {
                let (builder, first_line) = (args.builder()?, args.first_line()?);
                let is_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
                if args.tui || (is_terminal && builder.wants_tui()?) {
                    tui::run(builder, None, first_line).await
                } else {
                    repl::run(builder, first_line).await
                }
            }
        }
    });
    // A thread may still be waiting for input that will never come.
    runtime.shutdown_background();
    exit
}
