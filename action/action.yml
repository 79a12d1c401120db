name: codeauto
description: Takes a labelled issue to a draft pull request, in three jobs. examples/issue.yml shows how.

inputs:
  step:
    description: run has the model do the issue, audit replays its commits, and publish pushes them.
    required: true
  archive-url:
    description: For run and audit, the address of a release archive for Linux.
  arguments:
    description: More arguments for autodev run or autodev audit, one a line.
  commit:
    description: For audit and publish, the output of run.
  token:
    description: GitHub's own token starts no workflow on the request, and cannot push a change to a workflow.
    default: ${{ github.token }}

outputs:
  commit:
    description: The last commit that the run has verified.
    value: ${{ steps.step.outputs.commit }}

runs:
  using: composite
  steps:
    - if: inputs.step != 'publish'
      shell: bash
      env:
        URL: ${{ inputs.archive-url }}
      # Ubuntu's default keeps bubblewrap from making the namespaces that seal a run.
      run: |
        curl -fsSL "$URL" | sudo tar -xz -C /usr/local/bin --strip-components=1 --wildcards '*/codeauto'
        sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap
        sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
    - if: inputs.step != 'run'
      uses: actions/download-artifact@v5
      with:
        name: codeauto
        path: ${{ runner.temp }}/codeauto
    - id: step
      shell: bash
      env:
        STEP: ${{ inputs.step }}
        ARGUMENTS: ${{ inputs.arguments }}
        COMMIT: ${{ inputs.commit }}
        GH_TOKEN: ${{ inputs.step != 'audit' && inputs.token || '' }}
        ISSUE: ${{ github.event.issue.number }}
        LABEL: ${{ github.event.label.name }}
      run: bash "$GITHUB_ACTION_PATH/step.sh"
    - if: inputs.step == 'run'
      uses: actions/upload-artifact@v4
      with:
        name: codeauto
        path: ${{ runner.temp }}/codeauto
