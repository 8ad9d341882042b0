# Copy this to .github/workflows/. docs/review.md says what to set up, and why it is safe.
name: AI review

on:
  pull_request:
    types: [labeled]
  # A fork's run gets no secrets, so a maintainer starts its review by hand.
  workflow_dispatch:
    inputs:
      pr:
        description: The pull request's number
        type: number
        required: true

permissions:
  contents: read

jobs:
  review:
    if: >-
      github.event_name == 'workflow_dispatch' ||
      (github.event.label.name == 'ai-review' && github.event.pull_request.head.repo.full_name == github.repository)
    runs-on: ubuntu-24.04
    timeout-minutes: 35
    concurrency: ai-review-${{ github.event.pull_request.number || inputs.pr }}
    permissions:
      contents: read
      pull-requests: write
    steps:
      # Only the base is checked out, built and run. The pull request's commits are fetched as data, for the search.
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha || github.sha }}
          fetch-depth: 0
          persist-credentials: false
      # In another repository, install a fixed version of Caravan here instead.
      - run: rustup default 1.95
      - run: CARAVAN_SKIP_WEB=1 cargo install --locked --path . --root "$RUNNER_TEMP"
      - name: Review
        env:
          ANTHROPIC_API_KEY: ${{ secrets.AI_REVIEW_ANTHROPIC_API_KEY }}
          GITHUB_TOKEN: ${{ github.token }}
          PR: ${{ github.event.pull_request.number || inputs.pr }}
        run: |
          "$RUNNER_TEMP/bin/caravan" review --pr "$PR" --project apps/review
