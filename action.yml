name: Actionspec contract review
description: Say what a pull request does to the callers of an MCP server, and fail if it breaks them.
branding:
  icon: git-pull-request
  color: blue

inputs:
  specs:
    description: A specs folder or file, a contract.json, or a committed tools/list file.
    default: specs
  against:
    description: The commit, tag or branch to compare with. By default, the pull request's base.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
  accepted:
    description: The file of accepted changes. By default accepted-changes.txt, if it exists.
    default: ""
  lint:
    description: Whether to run `codegen lint` too, `true` or `false`.
    default: "true"

outputs:
  report:
    description: The path of the Markdown report, to post as a comment.
    value: ${{ steps.review.outputs.report }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.11"
        update-environment: false

    - name: Install Actionspec
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/actionspec"
        "$RUNNER_TEMP/actionspec/bin/python" -m pip install --quiet "$GITHUB_ACTION_PATH"

    - id: base
      name: Fetch the old side
      shell: bash
      env:
        AGAINST: ${{ inputs.against }}
      run: |
        if [ -z "$AGAINST" ]; then
          echo "::error::Outside a pull request, say what to compare with in the input 'against'."
          exit 2
        fi
        if ! commit=$(git rev-parse --verify --quiet --end-of-options "$AGAINST^{commit}"); then
          git fetch --quiet --no-tags --depth=1 --end-of-options origin "${AGAINST#origin/}"
          commit=$(git rev-parse --verify "FETCH_HEAD^{commit}")
        fi
        echo "commit=$commit" >> "$GITHUB_OUTPUT"

    - id: review
      name: Review the contract
      shell: bash
      env:
        SPECS: ${{ inputs.specs }}
        COMMIT: ${{ steps.base.outputs.commit }}
        ACCEPTED: ${{ inputs.accepted }}
        LINT: ${{ inputs.lint }}
      run: |
        report=$(mktemp "$RUNNER_TEMP/contract-XXXXXX")
        echo "report=$report" >> "$GITHUB_OUTPUT"
        status=0
        review() {
          "$RUNNER_TEMP/actionspec/bin/codegen" "$@" --format github -- "$SPECS" || status=$?
          # Whatever this run has to complain of, the one above has said.
          "$RUNNER_TEMP/actionspec/bin/codegen" "$@" --format markdown -- "$SPECS" \
            >> "$report" 2> /dev/null || true
          echo >> "$report"
        }
        review diff --against "$COMMIT" ${ACCEPTED:+"--accepted=$ACCEPTED"}
        if [ "$LINT" != false ]; then
          review lint
        fi
        cat "$report" >> "$GITHUB_STEP_SUMMARY"
        exit "$status"
