//! Options for the linker. They are here because `cargo install --git` reads no `.cargo/config.toml`.

use std::env;
use std::process::Command;

/// The first one whose loader knows packed relocations. An older one would crash on them.
const FIRST_GLIBC: [u32; 2] = [2, 36];
/// What the main thread has on Linux and macOS. Windows would give it 1 MiB.
const STACK_BYTES: u32 = 8 << 20;

#[allow(clippy::print_stdout)]
fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if let Some(option) = linker_option(&env::var("TARGET").unwrap_or_default()) {
        println!("cargo::rustc-link-arg-bins={option}");
    }
}

fn linker_option(target: &str) -> Option<String> {
    let is_for_this_machine = env::var("HOST").is_ok_and(|host| host == target);
    if target.ends_with("-windows-msvc") {
        Some(format!("/STACK:{STACK_BYTES}"))
    } else if target.ends_with("-windows-gnu") {
        Some(format!("-Wl,--stack,{STACK_BYTES}"))
    } else if target.ends_with("-linux-gnu") && is_for_this_machine && glibc()? >= FIRST_GLIBC {
        // The loader would otherwise read 2 MB of relocations at each start.
        Some("-Wl,-z,pack-relative-relocs".to_owned())
    } else {
        None
    }
}

fn glibc() -> Option<[u32; 2]> {
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let mut numbers = text.trim().strip_prefix("glibc ")?.split('.');
    Some([numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?])
}
