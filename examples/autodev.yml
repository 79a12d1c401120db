# A GitHub Actions workflow that does each ready item of PRD.md on a machine of its own.
# Copy it to .github/workflows/, and set the secret ANTHROPIC_API_KEY and the variable
# CODEAUTO_ARCHIVE_URL, the address of a Linux release archive. The result is the branch
# autodev/ci-RUN. Merge it, and run this again for the items that were waiting for those.
# GitHub's own token cannot push a change to .github/workflows/. If an item makes one, set the
# secret PUSH_TOKEN to a token that may write contents and workflows.
name: autodev

on: workflow_dispatch

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  GIT_AUTHOR_NAME: autodev
  GIT_AUTHOR_EMAIL: autodev@example.invalid
  GIT_COMMITTER_NAME: autodev
  GIT_COMMITTER_EMAIL: autodev@example.invalid
  RUN: ${{ github.run_id }}-${{ github.run_attempt }}

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      ready: ${{ steps.plan.outputs.ready }}
    steps:
      # No token is left in a checkout, so neither the model nor its code can push.
      - &checkout
        uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - &install
        name: Install codeauto
        env:
          URL: ${{ vars.CODEAUTO_ARCHIVE_URL }}
        # Ubuntu's default keeps bubblewrap from making the namespaces that seal a run.
        run: |
          curl -fsSL "$URL" | sudo tar -xz -C /usr/local/bin --strip-components=1 --wildcards '*/codeauto'
          sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - id: plan
        run: codeauto autodev plan --json | jq -r '"ready=" + (.ready | tojson)' >> "$GITHUB_OUTPUT"

  item:
    needs: plan
    if: needs.plan.outputs.ready != '[]'
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      max-parallel: 8
      matrix:
        id: ${{ fromJSON(needs.plan.outputs.ready) }}
    steps:
      - *checkout
      - *install
      - name: Do the item
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          ID: ${{ matrix.id }}
        run: |
          codeauto autodev run --yes --item="$ID" --budget-usd 5
          git bundle create "$RUNNER_TEMP/result.bundle" "$GITHUB_SHA..HEAD"
      - uses: actions/upload-artifact@v4
        with:
          name: item-${{ strategy.job-index }}
          path: ${{ runner.temp }}/result.bundle

  integrate:
    needs: item
    # An item that was parked fails its job, and does not hold up the others.
    if: ${{ !cancelled() && needs.item.result != 'skipped' }}
    runs-on: ubuntu-latest
    steps:
      - *checkout
      - *install
      - uses: actions/download-artifact@v5
        with:
          pattern: item-*
          path: ${{ runner.temp }}/items
      - name: Put the items through the merge queue
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          branches=()
          while read -r bundle; do
            branches+=("items/${#branches[@]}")
            git fetch "$bundle" "HEAD:${branches[-1]}"
          done < <(find "$RUNNER_TEMP/items" -name result.bundle | sort -V)
          # Exit code 3 says that work is left. That is fine if it is parked, and not if it was never tried.
          codeauto autodev integrate --yes --budget-usd 5 "${branches[@]}" || [ $? = 3 ]
          codeauto autodev report --json | jq -e '.only - [.items[] | select(.status != "open") | .id] == []'
          codeauto autodev report --html "$RUNNER_TEMP/report.html"
          git bundle create "$RUNNER_TEMP/result.bundle" "$GITHUB_SHA..HEAD"
      - uses: actions/upload-artifact@v4
        with:
          name: result
          path: |
            ${{ runner.temp }}/result.bundle
            ${{ runner.temp }}/report.html

  audit:
    needs: integrate
    if: ${{ !cancelled() && needs.integrate.result == 'success' }}
    runs-on: ubuntu-latest
    steps:
      - *checkout
      - *install
      - &download
        uses: actions/download-artifact@v5
        with:
          name: result
          path: ${{ runner.temp }}
      - run: |
          git fetch "$RUNNER_TEMP/result.bundle" HEAD:result
          codeauto autodev audit result --base "$GITHUB_SHA"

  # The only job that may write, and it runs none of the new code.
  push:
    needs: audit
    if: ${{ !cancelled() && needs.audit.result == 'success' }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          token: ${{ secrets.PUSH_TOKEN || github.token }}
      - *download
      - run: |
          git fetch "$RUNNER_TEMP/result.bundle" HEAD:result
          git push origin "result:refs/heads/autodev/ci-$RUN"
