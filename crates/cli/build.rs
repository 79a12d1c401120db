//! Asks the linker for a form of the program that loads faster. It is here because `cargo install --git`
//! reads no `.cargo/config.toml`.

use std::env;
use std::process::Command;

/// The first one whose loader knows packed relocations. An older one would crash on them.
const FIRST_GLIBC: [u32; 2] = [2, 36];

#[allow(clippy::print_stdout)]
fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is_for_this_machine = env::var("TARGET") == env::var("HOST");
    let uses_glibc = env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu"));
    if is_for_this_machine && uses_glibc && glibc().is_some_and(|version| version >= FIRST_GLIBC) {
        // The loader would otherwise read 2 MB of relocations at each start.
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc() -> Option<[u32; 2]> {
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let mut numbers = text.trim().strip_prefix("glibc ")?.split('.');
    Some([numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?])
}
