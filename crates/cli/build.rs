//! Options for the linker. They are here because `cargo install --git` reads no `.cargo/config.toml`.

use std::env;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The first one whose loader knows packed relocations. An older one would crash on them.
const FIRST_GLIBC: [u32; 2] = [2, 36];
/// What the main thread has on Linux and macOS. Windows would give it 1 MiB.
const STACK_BYTES: u32 = 8 << 20;
const START_ORDER: &str = "start-order.ld";

#[allow(clippy::print_stdout)]
fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed={START_ORDER}");
    for option in linker_options(&variable("TARGET"))? {
        println!("cargo::rustc-link-arg-bins={option}");
    }
    Ok(())
}

fn linker_options(target: &str) -> io::Result<Vec<String>> {
    let mut options = Vec::new();
    if target.ends_with("-windows-msvc") {
        options.push(format!("/STACK:{STACK_BYTES}"));
    }
    if target.ends_with("-windows-gnu") {
        options.push(format!("-Wl,--stack,{STACK_BYTES}"));
    }
    let is_for_this_machine = variable("HOST") == target;
    if target.ends_with("-linux-gnu") && is_for_this_machine && glibc() >= Some(FIRST_GLIBC) {
        // The loader would otherwise read 2 MB of relocations at each start.
        options.push("-Wl,-z,pack-relative-relocs".to_owned());
    }
    if target.contains("-linux-") && variable("PROFILE") == "release" {
        let script = Path::new(&variable("CARGO_MANIFEST_DIR")).join(START_ORDER);
        let option = format!("-T{}", script.display());
        // GNU ld and LLD read such a script, but mold and gold do not.
        if links_with(&option, target)? {
            options.push(option);
        }
    }
    Ok(options)
}

/// Tries the option on an empty program, with the linker and the flags that the user has chosen.
fn links_with(option: &str, target: &str) -> io::Result<bool> {
    let folder = PathBuf::from(variable("OUT_DIR"));
    fs::write(folder.join("empty.rs"), "fn main() {}")?;
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.current_dir(folder).args(["empty.rs", "--target", target]);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    Ok(rustc.arg(format!("-Clink-arg={option}")).output()?.status.success())
}

fn glibc() -> Option<[u32; 2]> {
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let mut numbers = text.trim().strip_prefix("glibc ")?.split('.');
    Some([numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?])
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
