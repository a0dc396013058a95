# Blind evaluation in two jobs: see docs/sandbox.md.
# This repository holds the items' features in inputs/, and no truth, not even in its history.
name: Blind evaluation

on:
  workflow_dispatch:
    inputs:
      repository:
        description: The public repository of the submission, as OWNER/NAME, with card.json at its top
        required: true
      commit:
        description: The commit to run
        required: true
      name:
        description: The name of the submission
        required: true
      team:
        description: The team that made it
        required: true

permissions: {}

jobs:
  # Untrusted: runs the submission's code, on a machine that is thrown away, with no secret and no truth.
  predict:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    permissions:
      contents: read
    outputs:
      made: ${{ steps.script.outputs.made }}
    env:
      IMAGE: python:3.15 # Replace with your image of the packages that submissions may use.
    steps:
      - uses: actions/checkout@v4
        with:
          path: benchmark
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          repository: ${{ inputs.repository }}
          ref: ${{ inputs.commit }}
          path: code
          persist-credentials: false
      - name: Run the script with no network
        id: script
        run: |
          docker pull --quiet "$IMAGE"
          mkdir output
          jq .inference_config code/card.json > config.json
          made=false
          if docker run --rm --network none --read-only --cap-drop ALL --security-opt no-new-privileges \
            --user "$(id -u)" --memory 4g --pids-limit 1024 --tmpfs /tmp --workdir /sandbox/code \
            --volume "$PWD/code:/sandbox/code:ro" --env PYTHONPATH=/sandbox/code --env HOME=/tmp \
            --volume "$PWD/benchmark/inputs:/sandbox/inputs:ro" --env LEDGER_INPUTS=/sandbox/inputs \
            --volume "$PWD/config.json:/sandbox/config.json:ro" --env LEDGER_CONFIG=/sandbox/config.json \
            --volume "$PWD/output:/sandbox/output" --env LEDGER_OUTPUT=/sandbox/output \
            --env "LEDGER_CHECKPOINT=/sandbox/code/$(jq -r .checkpoint_path code/card.json)" \
            --env "LEDGER_SEED=$(jq -r '.random_seed // 0' code/card.json)" \
            "$IMAGE" timeout --signal KILL 3600 python "./$(jq -r .inference_script code/card.json)" > /dev/null 2>&1
          then
            # One regular file of less than 100 MiB leaves this machine.
            if [ -n "$(find output/predictions.csv -maxdepth 0 -type f -size -100M)" ]; then made=true; fi
          fi
          echo "made=$made" >> "$GITHUB_OUTPUT"
      - if: steps.script.outputs.made == 'true'
        uses: actions/upload-artifact@v4
        with:
          name: predictions
          path: output/predictions.csv
          retention-days: 1

  # Trusted: holds the ledger and the truth. It never checks out the submission, and reads one file of it as data.
  record:
    needs: predict
    runs-on: [self-hosted, linux]
    environment: evaluator
    env:
      LEDGER_DIR: /srv/birds/.ledger
      LEDGER_HOME: /srv/birds/state # Holds the pin, and must outlast the job. Your own commands use it too.
      BENCHMARK: birds
      NAME: ${{ inputs.name }}
      TEAM: ${{ inputs.team }}
    steps:
      - name: Install evalledger
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install "evalledger @ git+https://example.org/OWNER/evalledger.git@COMMIT"
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      - if: needs.predict.outputs.made == 'true'
        uses: actions/download-artifact@v4
        with:
          name: predictions
          path: ${{ runner.temp }}/received
      - name: Commit the predictions, or the failure
        shell: python -I {0}
        run: |
          import os
          from pathlib import Path

          from evalledger.ledger.api import Ledger
          from evalledger.schemas.errors import BadInput

          benchmark, who = os.environ["BENCHMARK"], {"name": os.environ["NAME"], "author": os.environ["TEAM"]}
          predictions = Path(os.environ["RUNNER_TEMP"], "received", "predictions.csv")
          with Ledger() as ledger:
              try:
                  ledger.check(benchmark, predictions)
              except (BadInput, FileNotFoundError):
                  ledger.commit_failure(benchmark, reason="the run gave no valid predictions", **who)
              else:
                  ledger.commit_predictions(benchmark, predictions, **who)
