name: retryd
description: Runs a step behind retryd, which retries its failed downloads and requests.

inputs:
  run:
    description: Commands for bash. Without them, the action only puts retryd on the job's PATH.
  options:
    description: Options of `retryd run`, between spaces.
    default: --intercept
  working-directory:
    description: Where the commands run.
    default: .
  release:
    description: The URL of a folder with a release's SHA256SUMS and archives. By default, that of the action's tag.

runs:
  using: composite
  steps:
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ACTION_RUN: ${{ inputs.run }}
        ACTION_OPTIONS: ${{ inputs.options }}
        ACTION_RELEASE: ${{ inputs.release }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
      run: exec "$GITHUB_ACTION_PATH/scripts/action"
