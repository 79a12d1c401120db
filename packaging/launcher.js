#!/usr/bin/env node
// Starts the binary of the package that npm has chosen for this system.
const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const { isatty } = require("node:tty");

const name = `codeauto-${process.platform}-${process.arch}`;
let binary;
try {
  binary = require.resolve(`${name}/codeauto${process.platform === "win32" ? ".exe" : ""}`);
} catch {
  console.error(`error: ${name} is not installed. Install codeauto without --omit=optional, or build it with cargo install.`);
  process.exit(1);
}

const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
// A terminal sends Ctrl+C to the binary too, and a second one would mean something else to it.
const passesOn = (signal) => signal !== "SIGINT" || ![0, 1, 2].some(isatty);
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.on(signal, () => passesOn(signal) && child.kill(signal));
}
child.on("error", (error) => {
  console.error(`error: ${binary} cannot be started: ${error.message}`);
  process.exit(1);
});
child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
