name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 45
    steps:
      - name: Install Git, so that the checkout is a repository
        run: |
          apt-get -qq update
          apt-get -qq install -y git ca-certificates
          git config --global --add safe.directory '*'
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: .ci/run
