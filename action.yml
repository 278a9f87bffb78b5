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
  out:
    description: >-
      The folder of the generated packages, or `none` not to check them for drift. By default
      generated, or else the one folder that holds committed packages.
    default: ""
  lint:
    description: Whether to fail on new findings of `codegen lint` too, `true` or `false`.
    default: "true"

outputs:
  report:
    description: The path of the Markdown report, to post as a comment.
    value: ${{ steps.review.outputs.report }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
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
        PULL_BASE: ${{ github.event.pull_request.base.sha }}
        PULL_HEAD: ${{ github.event.pull_request.head.sha }}
      run: |
        if [ -z "$AGAINST" ]; then
          echo "::error::Outside a pull request, say what to compare with in the input 'against'."
          exit 2
        fi
        resolve() {
          git rev-parse --verify --quiet --end-of-options "$1^{commit}" || {
            git fetch --quiet --no-tags "${@:2}" --end-of-options origin "${1#origin/}" &&
              git rev-parse --verify "FETCH_HEAD^{commit}"
          }
        }
        shallow=$(git rev-parse --is-shallow-repository)
        depth=$(if [ "$shallow" = true ]; then echo --depth=1; fi)
        # A shallow clone hides a commit's parents, but its object still names them.
        read -r first second _ <<< "$(git cat-file commit HEAD | sed -n '/^$/q; s/^parent //p' | xargs)"
        if [ "$AGAINST" != "$PULL_BASE" ]; then
          commit=$(resolve "$AGAINST" ${depth:+"$depth"})
        elif [ -n "$second" ] && [ "$(git rev-parse HEAD)" != "$PULL_HEAD" ]; then
          # GitHub merged the pull request into the base as it is now, which the event may not name.
          commit=$(resolve "$first" ${depth:+"$depth"})
        else
          # The branch itself is checked out, and may be behind its base.
          if [ "$shallow" = true ]; then
            git fetch --quiet --no-tags --unshallow origin "$(git rev-parse HEAD)"
          fi
          commit=$(git merge-base HEAD "$(resolve "$AGAINST")")
        fi
        echo "commit=$commit" >> "$GITHUB_OUTPUT"

    - id: packages
      name: Find the generated packages
      shell: bash
      env:
        SPECS: ${{ inputs.specs }}
        OUT: ${{ inputs.out }}
      run: |
        if [[ "$SPECS" == *.json || "$OUT" == none ]]; then
          exit 0
        fi
        if [ -z "$OUT" ]; then
          OUT=$(git ls-files -z -- '*/contract.json' | while IFS= read -r -d '' contract; do
            package=$(dirname -- "$contract")
            if [ -f "$package/server.py" ]; then dirname -- "$package"; fi
          done | sort -u)
          if grep -qx generated <<< "$OUT"; then
            OUT=generated
          fi
        fi
        if [[ "$OUT" == *$'\n'* ]]; then
          echo "::error::Several folders hold generated packages. Name yours in the input 'out'."
          exit 2
        fi
        echo "out=$OUT" >> "$GITHUB_OUTPUT"

    - id: review
      name: Review the contract
      shell: bash
      env:
        SPECS: ${{ inputs.specs }}
        COMMIT: ${{ steps.base.outputs.commit }}
        ACCEPTED: ${{ inputs.accepted }}
        OUT: ${{ steps.packages.outputs.out }}
        LINT: ${{ inputs.lint }}
      run: |
        report=$(mktemp "$RUNNER_TEMP/contract-XXXXXX")
        echo "report=$report" >> "$GITHUB_OUTPUT"
        codegen="$RUNNER_TEMP/actionspec/bin/codegen"
        status=0
        review() {
          "$codegen" "$@" --format github -- "$SPECS" || status=$?
          # Whatever this run has to complain of, the one above has said.
          "$codegen" "$@" --format markdown -- "$SPECS" >> "$report" 2> /dev/null || true
          echo >> "$report"
        }
        review diff --against "$COMMIT" ${ACCEPTED:+"--accepted=$ACCEPTED"}
        if [ "$LINT" != false ]; then
          review lint --against "$COMMIT" "--out=${OUT:-generated}"
        fi
        # A server runs its contract.json, so a review of the specs counts only if the two agree.
        check() { "$codegen" build --check "--out=$OUT" -- "$1"; }
        # Status 2 says that this is the folder of one server, which is built from the one above.
        up_to_date() { check "$SPECS" || { [ $? = 2 ] && check "$(dirname -- "$SPECS")"; }; }
        if [ -n "$OUT" ] && ! up_to_date; then
          drift="The files in $OUT are not what the specs build. Run 'codegen build' and commit them."
          echo "::error::$drift"
          printf '### Drift\n\n%s\n' "$drift" >> "$report"
          status=1
        fi
        cat "$report" >> "$GITHUB_STEP_SUMMARY"
        exit "$status"
