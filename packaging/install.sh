#!/bin/sh
# Installs codeauto @VERSION@ in ~/.local/bin, or in CODEAUTO_INSTALL_DIR.
set -eu

fail() {
    echo "error: $1" >&2
    exit 1
}

# A download of this script that was cut short never reaches the call in its last line.
main() {
    case "$(uname -s) $(uname -m)" in
        "Linux x86_64") target=x86_64-unknown-linux-musl checksum=@x86_64-unknown-linux-musl@ ;;
        "Linux aarch64" | "Linux arm64") target=aarch64-unknown-linux-musl checksum=@aarch64-unknown-linux-musl@ ;;
        "Darwin x86_64") target=x86_64-apple-darwin checksum=@x86_64-apple-darwin@ ;;
        "Darwin arm64") target=aarch64-apple-darwin checksum=@aarch64-apple-darwin@ ;;
        *) checksum= ;;
    esac
    [ -n "$checksum" ] || fail "this release has no binary for $(uname -sm). Build one with cargo install."

    name=codeauto-@VERSION@-$target
    url="@URL@/$name.tar.gz"
    folder=${CODEAUTO_INSTALL_DIR:-$HOME/.local/bin}
    mkdir -p "$folder"
    # Within one folder, a move replaces a program that is running, and never leaves half of one.
    scratch=$(mktemp -d "$folder/.codeauto.XXXXXX")
    trap 'rm -rf "$scratch"' EXIT

    if command -v curl > /dev/null; then
        curl -fsSL -o "$scratch/archive" "$url" || fail "$url cannot be downloaded."
    else
        wget -q -O "$scratch/archive" "$url" || fail "$url cannot be downloaded. That takes curl or wget."
    fi
    if command -v sha256sum > /dev/null; then
        found=$(sha256sum < "$scratch/archive")
    else
        found=$(shasum -a 256 < "$scratch/archive")
    fi
    [ "${found%% *}" = "$checksum" ] || fail "$url has the wrong checksum, so nothing was installed. Try again."

    tar -xzof "$scratch/archive" -C "$scratch" "$name/codeauto"
    mv -f "$scratch/$name/codeauto" "$folder/codeauto"
    echo "Installed $folder/codeauto."
    case ":$PATH:" in
        *":$folder:"*) ;;
        *) echo "Add $folder to your PATH to run it by name." ;;
    esac
}

main
