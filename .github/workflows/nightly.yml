name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# The runs share one baseline, which stays on the runner.
concurrency:
  group: nightly

jobs:
  gpu:
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: scripts/nightly
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: render-check-reports
          path: render-check-out/nightly
          retention-days: 30
