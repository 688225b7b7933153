# Save as .github/workflows/evoledger.yml. git.md says what to set up first.
# Text from a pull request reaches the scripts only as data: none of them holds an expression.
name: evoledger

on:
  pull_request:
  push:
    branches: [main]

permissions: {}

defaults:
  run:
    shell: bash

env:
  GH_TOKEN: ${{ github.token }}
  SOURCE: ${{ vars.EVOLEDGER_SOURCE }}
  REVISION: ${{ vars.EVOLEDGER_REVISION }}

jobs:
  check:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    env:
      BASE: origin/${{ github.base_ref }}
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
          shopt -s nullglob
          status=0
          evoledger check --base "$BASE" "$RUNNER_TEMP"/results/* >"$RUNNER_TEMP/review.md" || status=$?
          cat "$RUNNER_TEMP/review.md" >>"$GITHUB_STEP_SUMMARY"
          # A fork's token may not comment, and then the summary has to do.
          gh pr comment "$NUMBER" --edit-last --create-if-none --body-file "$RUNNER_TEMP/review.md" || true
          exit "$status"

  record:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    environment: ledger
    # One writer at a time. A run that is dropped from the queue is made up for by the next.
    concurrency: evoledger-record
    permissions:
      actions: read
      contents: write
      pull-requests: read
    steps:
      - uses: actions/checkout@v4
        with:
          ref: main
          fetch-depth: 0
          ssh-key: ${{ secrets.DEPLOY_KEY }}
      - name: Install
        run: cargo install --locked --git "$SOURCE" --rev "$REVISION" evoledger
      - name: Record
        env:
          EVOLEDGER_KEY: ${{ secrets.EVOLEDGER_KEY }}
        run: |
          shopt -s nullglob
          commits=$(evoledger audit --against-git --json | jq -r '.[] | select(.drift == null) | .commit')
          for commit in $commits; do
            pull=$(gh api "repos/$GITHUB_REPOSITORY/commits/$commit/pulls" |
              jq 'map(select(.merged_at and .base.ref == "main")) | first')
            if [ "$pull" = null ]; then
              evoledger record --from-git "$commit"
              continue
            fi
            field() { jq -r "$1" <<<"$pull"; }
            head=$(field .head.sha)
            # Each collaborator's last word counts, if it was on the last commit.
            approvers=$(gh api --paginate "repos/$GITHUB_REPOSITORY/pulls/$(field .number)/reviews" |
              jq -rs --arg head "$head" 'add | map(select(.state != "COMMENTED"))
                | group_by(.user.login) | map(last | select(.state == "APPROVED" and .commit_id == $head)
                | select(.author_association | IN("OWNER", "MEMBER", "COLLABORATOR")) | .user.login)
                | join(",")')
            results=$(mktemp -d)
            run=$(gh run list --workflow evoledger.yml --event pull_request --commit "$head" \
              --json databaseId | jq -r '.[0].databaseId')
            gh run download "$run" --name results --dir "$results" || echo "It has no eval results."
            evoledger record --from-git "$commit^..$(field .merge_commit_sha)" \
              --link="$(field .html_url)" --author="$(field .user.login)" \
              --approver="$approvers" --reason="#$(field .number): $(field .title)" "$results"/*
          done
          git add .evoledger
          if ! git diff --cached --quiet; then
            git config user.name evoledger
            git config user.email evoledger@example.org
            git commit --quiet --message "Record merged skills [skip ci]"
            git pull --quiet --rebase
            git push --quiet
          fi
          evoledger checkpoint | tee "$RUNNER_TEMP/checkpoint.txt" >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: checkpoint
          path: ${{ runner.temp }}/checkpoint.txt
