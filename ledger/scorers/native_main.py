"""The script that a native runner starts in the sandbox, beside `driver.py` and the requests, one a line."""

import os
import runpy
from pathlib import Path


def main() -> None:
    driver = runpy.run_path("driver.py")["Driver"]()
    # The log is all that outlives a stopped run, so it carries the request's position and none of the scorer's output.
    log = os.dup(1)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    with open("requests") as requests, Path(os.environ["LEDGER_OUTPUT"], "replies").open("w") as replies:
        for position, request in enumerate(requests):
            os.write(log, b"\n%d" % position)
            print(driver.handle(request), file=replies)
    os._exit(0)  # without waiting for a thread that the scorer left


if __name__ == "__main__":
    main()
