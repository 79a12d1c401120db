# Installs codeauto @VERSION@ in ~\.local\bin, or in CODEAUTO_INSTALL_DIR.
# The block keeps its variables out of the shell of someone who pipes this to Invoke-Expression.
& {
    $ErrorActionPreference = 'Stop'
    $ProgressPreference = 'SilentlyContinue'
    $name = 'codeauto-@VERSION@-x86_64-pc-windows-msvc'
    $url = "@URL@/$name.zip"
    $folder = if ($env:CODEAUTO_INSTALL_DIR) { $env:CODEAUTO_INSTALL_DIR } else { Join-Path $HOME '.local/bin' }
    $scratch = Join-Path ([IO.Path]::GetTempPath()) ([Guid]::NewGuid())
    $archive = Join-Path $scratch 'archive.zip'
    $null = [IO.Directory]::CreateDirectory($scratch)
    try {
        Invoke-WebRequest -UseBasicParsing -Uri $url -OutFile $archive
        if ((Get-FileHash -Algorithm SHA256 -LiteralPath $archive).Hash -ne '@x86_64-pc-windows-msvc@') {
            throw "$url has the wrong checksum, so nothing was installed. Try again."
        }
        Expand-Archive -LiteralPath $archive -DestinationPath $scratch
        $null = [IO.Directory]::CreateDirectory($folder)
        Copy-Item -Force -LiteralPath (Join-Path $scratch "$name/codeauto.exe") -Destination $folder
    } finally {
        Remove-Item -Recurse -Force -LiteralPath $scratch
    }
    Write-Output "Installed codeauto in $folder. Add that folder to your Path if it is not there yet."
}
