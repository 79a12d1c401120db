# Comments on each pull request with what it does to the tests, and what is proven.
# Copy it to .github/workflows/, and change --setup and --verify to your project's.
name: audit

on: pull_request

env:
  # Change this to the address of a release archive for Linux. It is no variable of the
  # repository's, because a pull request from a fork gets none of those.
  URL: https://example.invalid/codeauto-0.3.0-x86_64-unknown-linux-musl.tar.gz

jobs:
  # This job runs the branch's code, so it has no permission to write.
  audit:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Install codeauto
        run: curl -fsSL "$URL" | sudo tar -xz -C /usr/local/bin --strip-components=1 --wildcards '*/codeauto'
      - run: codeauto autodev audit "$HEAD" --base "$BASE" --setup 'npm ci' --verify 'npm test' --markdown > audit.md
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          HEAD: ${{ github.event.pull_request.head.sha }}
          # The runner is thrown away after the job.
          CODEAUTO_SANDBOX: "off"
      - if: always()
        run: cat audit.md >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: audit
          path: audit.md

  # A pull request from a fork gets no token that can comment. It has the job's summary.
  comment:
    needs: audit
    if: always() && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: audit
      - run: gh pr comment "$NUMBER" --repo "$GITHUB_REPOSITORY" --body-file audit.md --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
