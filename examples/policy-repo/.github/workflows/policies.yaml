name: policies
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
defaults:
  run:
    shell: bash
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Install kbheal
        env:
          KBHEAL_GIT: ${{ vars.KBHEAL_GIT }}
          KBHEAL_REV: ${{ vars.KBHEAL_REV }}
        run: cargo install --locked --git "${KBHEAL_GIT:?}" --rev "${KBHEAL_REV:?}" kbheal
      - name: Validate
        run: kbheal validate policies tests --deny-warnings --output github
      - name: Test
        run: kbheal test policies tests --output github
      - name: Check that the ConfigMap has every policy file
        run: diff <(find policies -type f | sort) <(grep -o 'policies/.*' kustomization.yaml | sort)
      - name: Lose each node in turn
        run: kbheal drill --policies policies --from snapshot.yaml --fail-on-unhealable
      - name: Show what the change alters
        if: github.event_name == 'pull_request'
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          git worktree add "$RUNNER_TEMP/base" "$BASE"
          kbheal drill --policies policies --from snapshot.yaml --compare "$RUNNER_TEMP/base/policies"
