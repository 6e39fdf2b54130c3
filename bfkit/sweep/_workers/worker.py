"""What a worker does with one job."""

import traceback
from typing import Any

from bfkit.sweep._provenance import provenance

Outcome = tuple[dict[str, Any], dict[str, bytes]]


def failure(error: BaseException) -> Outcome:
    message = "".join(traceback.format_exception_only(error)).strip()
    return {"status": "failed", "error": message[-2000:]}, {}


def execute(job: dict[str, Any]) -> Outcome:
    """The run's record and the files that it wrote. A failure is a record too."""
    about = provenance()
    try:
        # Imported here because the scheduler loads this module too, and would stall on them.
        if "notebook" in job:
            from bfkit.sweep._plans import lessons

            results, seconds, outputs = lessons.execute(job)
        else:
            from bfkit.sweep._workers import search_job

            results, seconds, outputs = search_job.execute(job)
    except (Exception, SystemExit) as error:  # a user's method may call sys.exit
        return {**failure(error)[0], **about}, {}
    return {
        "status": "done",
        "seconds_run": round(seconds, 3),
        **about,
        "results": results,
    }, outputs
