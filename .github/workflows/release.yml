# A tag such as v0.3.0 makes a release, with the archives, the installers and the Homebrew formula.
# It also publishes to each of npm, PyPI and crates.io for which the repository has a token.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-musl}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl}
          - {runner: macos-15, target: aarch64-apple-darwin}
          - {runner: macos-15-intel, target: x86_64-apple-darwin}
          - {runner: windows-2025, target: x86_64-pc-windows-msvc}
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: grep -q "^version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - if: runner.os == 'Linux'
        run: sudo apt-get update -qq && sudo apt-get install -y -qq musl-tools && echo CC=musl-gcc >> "$GITHUB_ENV"
      - run: rustup toolchain install 1.95 --profile minimal --target "$TARGET" && rustup default 1.95
      - run: cargo build --release --locked --package codeauto --target "$TARGET"
      - run: bash .ci/package "target/$TARGET/release/codeauto${{ runner.os == 'Windows' && '.exe' || '' }}" target/archives "$TARGET"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: target/archives/*

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    env:
      REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: target/archives
          merge-multiple: true
      - run: |
          python3 -m venv target/venv && target/venv/bin/pip install --quiet twine wheel
          target/venv/bin/python packaging/make.py target/archives "$REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - env:
          GH_TOKEN: ${{ github.token }}
        working-directory: target/archives
        run: |
          sha256sum codeauto* install.* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*
      - env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
        # The launcher goes last, so that what it depends on is there.
        run: |
          [ -n "$NODE_AUTH_TOKEN" ] || exit 0
          npm config set "$(npm config get registry | cut -d: -f2-):_authToken" "$NODE_AUTH_TOKEN"
          for package in ./target/archives/codeauto-[a-z]*.tgz ./target/archives/codeauto-[0-9]*.tgz; do npm publish "$package"; done
      - env:
          TWINE_PASSWORD: ${{ secrets.PYPI_TOKEN }}
        run: |
          [ -n "$TWINE_PASSWORD" ] || exit 0
          target/venv/bin/twine upload --username __token__ target/archives/*.whl
      - env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CRATES_TOKEN }}
        run: |
          [ -n "$CARGO_REGISTRY_TOKEN" ] || exit 0
          rustup toolchain install 1.95 --profile minimal
          sed -i "/^description = /a repository = \"$REPOSITORY\"" crates/*/Cargo.toml
          cargo +1.95 publish --workspace --exclude codeauto-testkit --allow-dirty
