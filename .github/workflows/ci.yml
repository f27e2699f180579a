name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    # Debian 12 offers both of the kernels that are tested.
    container:
      image: debian:12
      # Reaps the processes that the tests leave without a parent.
      options: --init
    timeout-minutes: 90
    steps:
      - name: Install what the actions need
        run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
      - name: Trust the checkout, which belongs to the runner's user
        run: git config --global --add safe.directory '*'
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
