# Copy to .github/workflows/ in a repository whose root is a workspace. See docs/nightly.md.
name: Improve the strategy
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: write # the record's ref, and the pull requests' branches
  pull-requests: write
concurrency: strategy-supervisor # one writer at a time
jobs:
  improve:
    # Later Ubuntu images restrict the user namespaces that bubblewrap needs.
    runs-on: ubuntu-22.04
    timeout-minutes: 330
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        env:
          # A repository variable: git+https://... at a commit of strategy-supervisor.
          SOURCE: ${{ vars.STRATEGY_SUPERVISOR_SOURCE }}
          GH_TOKEN: ${{ github.token }}
        run: |
          sudo apt-get update && sudo apt-get install -y bubblewrap
          pipx install --python "$(command -v python)" "$SOURCE"
          # Install your agent's own dependencies here.
          gh auth setup-git # git can then push in the steps that have the token, and no others
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
      - name: Restore the record, and apply yesterday's reviews
        id: restore
        env: &keys # `save` can only keep out the keys that it is given
          GITHUB_TOKEN: ${{ github.token }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }} # whichever your models and tools need
        run: |
          supervisor restore --allow-missing
          if [ -e .supervisor/journal.sqlite ]; then
            supervisor pr || [ $? = 1 ] # a conflict is reported again after the run
          fi
      - name: Run
        timeout-minutes: 300 # leaves time to save
        env: *keys
        # Without exec, a cancelled job would stop only the shell, and the run would keep its lock.
        run: exec supervisor run --iterations 20 --max-new-dollars 5 --max-minutes 270
      - name: Open pull requests
        if: ${{ !cancelled() && steps.restore.outcome == 'success' }}
        env: *keys
        run: |
          supervisor save # first, so that a reviewer can verify them at once
          supervisor pr
      - name: Save the record
        if: ${{ always() && steps.restore.outcome == 'success' }}
        env: *keys
        run: supervisor save
