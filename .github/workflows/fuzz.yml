name: Nightly fuzz

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install .
      # One seed for the night. Each shard takes its own rounds of it.
      - run: onceward fuzz --seconds 1800 --seed "$GITHUB_RUN_ID" --shard ${{ matrix.shard }}/4 --junit fuzz.xml
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: fuzz-${{ matrix.shard }}
          include-hidden-files: true
          path: |
            fuzz.xml
            .onceward/traces
