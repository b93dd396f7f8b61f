# Copy to .github/workflows/ in a repository whose root is a workspace.
name: Guard the strategy
on:
  pull_request:
    paths: ["strategy_repo/**"]
permissions:
  contents: read
jobs:
  compare:
    # Later Ubuntu images restrict the user namespaces that bubblewrap needs.
    runs-on: ubuntu-22.04
    timeout-minutes: 60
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
        run: |
          sudo apt-get update && sudo apt-get install -y bubblewrap
          pipx install --python "$(command -v python)" "$SOURCE"
      - name: Compare with the base branch
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }} # whichever key [model] needs
        run: supervisor compare "$BASE" HEAD --summary "$GITHUB_STEP_SUMMARY"
