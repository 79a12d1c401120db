# Gives an issue to autodev when somebody with write access labels it "autodev", and opens a draft.
# Copy it to .github/workflows/, and the folder action/ to .github/actions/codeauto/. Set the secret
# ANTHROPIC_API_KEY, and the variable CODEAUTO_ARCHIVE_URL to the address of a Linux release archive.
# To have your CI run on the draft, set the secret PUSH_TOKEN to a token that may write contents and pull requests.
name: issue

on:
  issues:
    types: [labeled]

# A job has no permission that it does not name.
permissions: {}

jobs:
  run:
    if: github.event.label.name == 'autodev'
    concurrency: autodev-${{ github.event.issue.number }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      issues: read
      pull-requests: read
    outputs:
      commit: ${{ steps.run.outputs.commit }}
    steps:
      - &checkout
        uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - id: run
        uses: ./.github/actions/codeauto
        with:
          step: run
          archive-url: ${{ vars.CODEAUTO_ARCHIVE_URL }}
          arguments: --budget-usd=5
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

  audit:
    needs: run
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - *checkout
      - uses: ./.github/actions/codeauto
        with:
          step: audit
          archive-url: ${{ vars.CODEAUTO_ARCHIVE_URL }}
          commit: ${{ needs.run.outputs.commit }}

  # The only job that may write, and it runs none of the new code.
  publish:
    needs: [run, audit]
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: write
    steps:
      - *checkout
      - uses: ./.github/actions/codeauto
        with:
          step: publish
          commit: ${{ needs.run.outputs.commit }}
          token: ${{ secrets.PUSH_TOKEN || github.token }}
