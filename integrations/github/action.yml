name: gpuprof
description: Record a program, compare it with the stored baseline, and post the summary

inputs:
  command:
    description: The program to record, as a line of bash
    required: true
  name:
    description: Tells several uses of this action apart. Letters, digits, - and _
    default: benchmark
  runs:
    description: How many times to record it. At least 4, or 1 for no confidence interval
    default: "5"
  fail-above:
    description: The slowdown that fails the job
    default: 5%
  gate:
    description: What to limit, as gpuprof's --gate takes it
    default: both
  budget:
    description: A budget file to check as well
    default: ""
  profile-flags:
    description: More flags for gpuprof profile, quoted as in bash
    default: ""
  compare-flags:
    description: More flags for gpuprof diff and check, such as --step, quoted as in bash
    default: ""
  update-baseline:
    description: Store these runs as the baseline
    default: ${{ github.event_name == 'push' && github.ref_name == github.event.repository.default_branch }}
  token:
    description: For the comment on a pull request. If empty, there is no comment
    default: ${{ github.token }}

outputs:
  result:
    description: pass, fail, unsure or no-baseline
    value: ${{ steps.gate.outputs.result }}

runs:
  using: composite
  steps:
    - uses: actions/cache/restore@v4
      with:
        path: .gpuprof/${{ inputs.name }}/baseline
        key: gpuprof.${{ inputs.name }}.${{ github.event.pull_request.base.sha || github.event.before }}.
        restore-keys: |
          gpuprof.${{ inputs.name }}.${{ github.event.pull_request.base.sha || github.event.before }}.
          gpuprof.${{ inputs.name }}.

    - id: gate
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/gate.sh"
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_RUNS: ${{ inputs.runs }}
        INPUT_FAIL_ABOVE: ${{ inputs.fail-above }}
        INPUT_GATE: ${{ inputs.gate }}
        INPUT_BUDGET: ${{ inputs.budget }}
        INPUT_PROFILE_FLAGS: ${{ inputs.profile-flags }}
        INPUT_COMPARE_FLAGS: ${{ inputs.compare-flags }}
        INPUT_UPDATE_BASELINE: ${{ inputs.update-baseline }}
        INPUT_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}

    - if: ${{ !cancelled() && steps.gate.outputs.baseline-updated == 'true' }}
      uses: actions/cache/save@v4
      with:
        path: .gpuprof/${{ inputs.name }}/baseline
        key: gpuprof.${{ inputs.name }}.${{ github.sha }}.${{ github.run_id }}.${{ github.run_attempt }}

    - if: ${{ !cancelled() }}
      uses: actions/upload-artifact@v4
      with:
        name: gpuprof-${{ inputs.name }}
        path: .gpuprof/${{ inputs.name }}/results
        include-hidden-files: true
        overwrite: true
