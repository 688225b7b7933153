# Save as .github/workflows/evoledger.yml. git.md says what to set up first.
# Text from a pull request reaches the scripts only as data: none of them holds an expression.
name: evoledger

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions: {}

defaults:
  run:
    shell: bash

env:
  GH_TOKEN: ${{ github.token }}
  # Fill these in here. A fork's pull request is given no repository variables.
  SOURCE: https://example.org/evoledger.git
  REVISION: the-commit-to-build

jobs:
  check:
    if: github.event_name != 'push'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    env:
      BASE: ${{ github.event.merge_group.base_sha || format('origin/{0}', github.base_ref) }}
      NUMBER: ${{ github.event.number }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Install
        run: cargo install --locked --git "$SOURCE" --rev "$REVISION" evoledger
      - name: Evaluate
        env:
          GH_TOKEN: ""
        run: |
          mkdir -p "$RUNNER_TEMP/results"
          if [ -x ./run-evals ]; then ./run-evals "$BASE" "$RUNNER_TEMP/results"; fi
      - uses: actions/upload-artifact@v4
        with:
          name: results
          path: ${{ runner.temp }}/results
          if-no-files-found: ignore
      - name: Check
        run: |
          gh auth setup-git
          mapfile -d '' results < <(find "$RUNNER_TEMP/results" -type f -print0 | sort -z)
          review=$RUNNER_TEMP/review.md mark='<!-- evoledger check -->' status=0
          echo "$mark" >"$review"
          evoledger check --base "$BASE" --separate-run "${results[@]}" >>"$review" || status=$?
          cat "$review" >>"$GITHUB_STEP_SUMMARY"
          # Other workflows comment under the same name, so ours is known by its mark.
          comment() {
            local issues=repos/$GITHUB_REPOSITORY/issues id
            id=$(gh api --paginate "$issues/$NUMBER/comments" | jq -rs --arg mark "$mark" 'add
              | map(select(.user.login == "github-actions[bot]" and (.body | startswith($mark))))
              | last.id // empty') || return
            if [ -n "$id" ]; then
              gh api --silent --method PATCH "$issues/comments/$id" --field "body=@$review"
            else
              gh api --silent "$issues/$NUMBER/comments" --field "body=@$review"
            fi
          }
          # A fork's token may not comment, and a merge queue has nowhere to. The summary has to do.
          if [ -n "$NUMBER" ]; then comment || true; fi
          exit "$status"

  record:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    environment: ledger
    # Merges are recorded in order. A run that is dropped from the queue is made up for by the next.
    concurrency: evoledger-record
    permissions:
      actions: read
      # For the branch evoledger. Nothing is pushed to main.
      contents: write
      pull-requests: read
    steps:
      - uses: actions/checkout@v4
        with:
          ref: main
          fetch-depth: 0
      - name: Install
        run: cargo install --locked --git "$SOURCE" --rev "$REVISION" evoledger
      - name: Record
        env:
          EVOLEDGER_KEY: ${{ secrets.EVOLEDGER_KEY }}
        # Any call that fails stops the job, and the next run goes on from there. Taking a failure for
        # "no approver" or "no results" would put a good merge on record as drift, for good.
        run: |
          shopt -s inherit_errexit
          repo=repos/$GITHUB_REPOSITORY
          # What the pull request changed, as it stood at one of its commits.
          change() {
            git cat-file -e "$1" 2>/dev/null || git fetch --quiet origin "$1"
            git diff --binary "$commit^...$1" | git patch-id --verbatim | cut -d ' ' -f 1
          }
          commits=$(evoledger audit --against-git --json | jq -r '.[] | select(.drift == null) | .commit')
          for commit in $commits; do
            pull=$(gh api "$repo/commits/$commit/pulls" |
              jq 'map(select(.merged_at and .base.ref == "main")) | first')
            if [ "$pull" = null ]; then
              evoledger record --from-git "$commit"
              continue
            fi
            field() { jq -r "$1" <<<"$pull"; }
            head=$(field .head.sha)

            # Each person's last word counts, if they may write and approved the change that was merged.
            approvals=$(gh api --paginate "$repo/pulls/$(field .number)/reviews" |
              jq -rs 'add | map(select(.user.type == "User" and .state != "COMMENTED"))
                | group_by(.user.login) | map(last | select(.state == "APPROVED"))
                | .[] | "\(.user.login)=\(.commit_id)"')
            approvers=()
            for approval in $approvals; do
              login=${approval%=*}
              permission=$(gh api "$repo/collaborators/$login/permission" | jq -r .permission)
              [[ $permission == admin || $permission == write ]] || continue
              approved=$(change "${approval#*=}")
              merged=$(change "$head")
              if [ "$approved" = "$merged" ]; then approvers+=("--approver=$login"); fi
            done

            folder=$(mktemp -d)
            run=$(gh run list --workflow evoledger.yml --event pull_request --commit "$head" \
              --json databaseId | jq -r '.[0].databaseId // empty')
            if [ -n "$run" ]; then
              kept=$(gh api "$repo/actions/runs/$run/artifacts?name=results" | jq .total_count)
              if [ "$kept" != 0 ]; then gh run download "$run" --name results --dir "$folder"; fi
            fi
            mapfile -d '' results < <(find "$folder" -type f -print0 | sort -z)

            evoledger record --from-git "$commit^..$(field .merge_commit_sha)" \
              --link="$(field .html_url)" --author="$(field .user.login)" "${approvers[@]}" \
              --reason="#$(field .number): $(field .title)" --separate-run "${results[@]}"
          done
          evoledger checkpoint | tee "$RUNNER_TEMP/checkpoint.txt" >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: checkpoint
          path: ${{ runner.temp }}/checkpoint.txt
