"""Generated requests against every route. Also fails if a job that they made met a fault of the engine's own."""

import sys

from benchmarks.service_common import measured_service, parser_of
from tests.support.schemathesis_run import run_schemathesis


def main() -> None:
    parser = parser_of(f"{__doc__} Further arguments go to `schemathesis run`.")
    parser.add_argument("--max-examples", default="100")
    arguments, more = parser.parse_known_args()
    with measured_service(arguments.driver, max_job_time_s=20, log_level="warning") as deployed:
        # Deletions come last, so that the other routes still find something to work on.
        statuses = [
            run_schemathesis(deployed.service, "--max-examples", arguments.max_examples, which, "DELETE", *more)
            for which in ("--exclude-method", "--include-method")
        ]
        faults = [line for line in deployed.service.logs().splitlines() if '"level": "error"' in line]
    print(*faults, f"{len(faults)} errors in the service's log", sep="\n")
    sys.exit(any(statuses) or bool(faults))


if __name__ == "__main__":
    main()
