# Copy this to .github/workflows/agenttest.yml in the repository that holds your workspace, and change AGENT.
#
# Every push to main saves its results. A pull request fails only on a regression against them.
name: agenttest

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  AGENT: clinic

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14"
      - name: Install
        run: pip install -r requirements.txt # where you pin agenttest, with the voice extra for calls

      # The store holds unmasked conversations, and pull requests can read a cache. Use test data only.
      - name: Restore the results of main
        id: earlier
        if: github.event_name == 'pull_request'
        uses: actions/cache/restore@v4
        with:
          path: .agenttest/agenttest.db*
          key: agenttest-${{ github.event.pull_request.base.sha }}
          restore-keys: agenttest-

      # With no saved results yet, every test must pass.
      - name: Run the tests
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          BUILD: ${{ github.event_name == 'push' && 'main' || 'pull-request' }}
          BASELINE: ${{ steps.earlier.outputs.cache-matched-key && 'build:main' || '' }}
        run: >-
          agenttest run "$AGENT" --repeat 5 --build "$BUILD" --baseline "$BASELINE"
          --html results/report.html --junit results/junit.xml --markdown results/summary.md

      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('results/summary.md') != '' }}
        run: cat results/summary.md >> "$GITHUB_STEP_SUMMARY"
      - name: Keep the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: agenttest-report
          path: results/
      - name: Save the results of main
        if: ${{ !cancelled() && github.event_name == 'push' && hashFiles('results/summary.md') != '' }}
        uses: actions/cache/save@v4
        with:
          path: .agenttest/agenttest.db*
          key: agenttest-${{ github.sha }}-${{ github.run_attempt }}
