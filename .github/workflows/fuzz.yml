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
      - uses: actions/cache/restore@v4
        with:
          path: corpus
          key: fuzz-corpus-${{ github.run_id }}
          restore-keys: fuzz-corpus-
      # One seed for the night. Each shard takes its own rounds of it.
      - run: >-
          onceward fuzz --seconds 1800 --seed "$GITHUB_RUN_ID" --shard ${{ matrix.shard }}/4
          --corpus corpus --junit fuzz.xml
      # A run that fails leaves the corpus as it found it, so with the seed this replays the whole run.
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: fuzz-${{ matrix.shard }}
          overwrite: true
          include-hidden-files: true
          path: |
            fuzz.xml
            corpus
            .onceward/traces
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: corpus-${{ matrix.shard }}
          overwrite: true
          path: corpus/*.${{ matrix.shard }}.json

  # A cache entry is written once, so one job gathers what every shard has learnt.
  keep-corpus:
    needs: fuzz
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: corpus-*
          merge-multiple: true
          path: corpus
      - uses: actions/cache/save@v4
        with:
          path: corpus
          key: fuzz-corpus-${{ github.run_id }}-${{ github.run_attempt }}
