name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  make:
    name: ${{ matrix.targets }} (${{ matrix.os }}, Python ${{ matrix.python }})
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.11", targets: lint test }
          - { os: ubuntu-latest, python: "3.13", targets: test }
          - { os: ubuntu-latest, python: "3.11", targets: test-lowest }
          - { os: ubuntu-latest, python: "3.11", targets: test-deploy }
          - { os: ubuntu-latest, python: "3.11", targets: test-wheel }
          - { os: ubuntu-latest, python: "3.13", targets: test-wheel FROM=git }
          # The smoke test of the other systems: install the wheel, and try each command.
          - { os: macos-latest, python: "3.13", targets: test-wheel }
          - { os: windows-latest, python: "3.13", targets: test-wheel }
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # an install from a git URL clones this checkout
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os == 'Windows'
        run: choco install make --no-progress
      - if: matrix.targets == 'test-deploy'
        run: sudo apt-get update && sudo apt-get install --no-install-recommends -y nginx faketime
      - run: make ${{ matrix.targets }}
