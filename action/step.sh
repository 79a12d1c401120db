#!/usr/bin/env bash
# One job of the action. The jobs hand on a folder, with the commits and the request's text.
set -euo pipefail

folder=$RUNNER_TEMP/codeauto
mapfile -t arguments < <(grep . <<< "${ARGUMENTS:-}")

# The commit is named by its hash, so no other can take its place between the audit and the push.
fetch_commit() {
    if [[ ! $COMMIT =~ ^[0-9a-f]{40,64}$ ]]; then
        echo "The input commit has to be the output of the step run." >&2
        exit 2
    fi
    git fetch --quiet "$folder/commits.bundle" refs/codeauto/result
}

case $STEP in
run)
    export GIT_AUTHOR_NAME=${GIT_AUTHOR_NAME:-autodev} GIT_AUTHOR_EMAIL=${GIT_AUTHOR_EMAIL:-autodev@example.invalid}
    export GIT_COMMITTER_NAME=$GIT_AUTHOR_NAME GIT_COMMITTER_EMAIL=$GIT_AUTHOR_EMAIL
    # Exit code 3 says that work is left. What has landed is still worth a draft.
    codeauto autodev run --yes --issue="$ISSUE" --label="$LABEL" "${arguments[@]}" || [ $? = 3 ]
    mkdir -p "$folder"
    codeauto autodev pr --dry-run > "$folder/request.json"
    commit=$(jq -r .commit "$folder/request.json")
    git update-ref refs/codeauto/result "$commit"
    git bundle create --quiet "$folder/commits.bundle" "$GITHUB_SHA..refs/codeauto/result"
    echo "commit=$commit" >> "$GITHUB_OUTPUT"
    ;;
audit)
    fetch_commit
    codeauto autodev audit "$COMMIT" --base="$GITHUB_SHA" --markdown "${arguments[@]}" | tee -a "$GITHUB_STEP_SUMMARY"
    ;;
publish)
    # Nothing here checks the commit out, so none of its code runs beside the token.
    fetch_commit
    branch=autodev/issue-$ISSUE-${COMMIT:0:7}
    git -c credential.helper='!gh auth git-credential' push origin "$COMMIT:refs/heads/$branch"
    head=${GITHUB_REPOSITORY%/*}:$branch
    requests=repos/$GITHUB_REPOSITORY/pulls
    address=$(gh api "$requests?state=all&head=$head" --jq '.[].html_url')
    if [ -z "$address" ]; then
        address=$(jq --arg head "$head" --arg base "$GITHUB_REF_NAME" '{title, body, $head, $base, draft: true}' "$folder/request.json" |
            gh api "$requests" --input - --jq .html_url)
    fi
    echo "The draft is $address" | tee -a "$GITHUB_STEP_SUMMARY"
    ;;
*)
    echo "The input step has to be run, audit or publish." >&2
    exit 2
    ;;
esac
