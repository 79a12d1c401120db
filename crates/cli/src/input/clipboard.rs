//! Ctrl+V: a picture from the clipboard. A terminal pastes only text, so the system's own program is asked.

use std::process::Command;
use std::time::Duration;

use codeauto_core::internal::host::Host;
use codeauto_sys::fs::write_private;
use codeauto_sys::process::{exchange, find_program};
use codeauto_sys::short_id;

const TIMEOUT: Duration = Duration::from_secs(5);
const PNG: &[u8] = b"\x89PNG";
const FOR_MACOS: &str = "ObjC.import('AppKit'); void $.NSFileHandle.fileHandleWithStandardOutput.writeData($.NSPasteboard.generalPasteboard.dataForType($.NSPasteboardTypePNG))";
const FOR_WINDOWS: &str = "Add-Type -AssemblyName System.Windows.Forms; $s = New-Object IO.MemoryStream; [Windows.Forms.Clipboard]::GetImage().Save($s, [Drawing.Imaging.ImageFormat]::Png); $s.WriteTo([Console]::OpenStandardOutput())";
/// Each prints the picture as a PNG. The last also serves in WSL.
const READERS: [(&str, &[&str]); 4] = [
    ("wl-paste", &["--type", "image/png"]),
    ("xclip", &["-selection", "clipboard", "-target", "image/png", "-out"]),
    ("osascript", &["-l", "JavaScript", "-e", FOR_MACOS]),
    ("powershell.exe", &["-NoProfile", "-Command", FOR_WINDOWS]),
];

/// Saves the picture where the model may read it, and returns the mention for the draft.
pub async fn paste_picture(host: &Host) -> Result<String, String> {
    let mut problem = "To paste a picture, install wl-clipboard or xclip.";
    for (name, arguments) in READERS {
        let Some(program) = find_program(name, host.variable("PATH").unwrap_or_default().as_ref())
        else {
            continue;
        };
        problem = "The clipboard has no picture.";
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(&host.variables);
        if let Ok(output) = exchange(command, b"", TIMEOUT).await
            && output.stdout.starts_with(PNG)
        {
            let file = host.tool_results().join(format!("pasted-{}.png", short_id()));
            write_private(&file, &output.stdout)
                .map_err(|error| format!("{}: {error}", file.display()))?;
            return Ok(format!(" @\"{}\" ", file.display()));
        }
    }
    Err(problem.to_owned())
}
