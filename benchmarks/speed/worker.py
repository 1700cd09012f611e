"""A function worker: python -m benchmarks.speed.worker AT_ONCE, with one event a line on standard input.

It prints the clock at its last result, each photo's seconds and log record, and its peak memory.
"""

import json
import logging
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import function_app


class Records(logging.Handler):
    def emit(self, record):
        stages.append(json.loads(record.getMessage())["ms"])


def timed(event):
    started = time.monotonic()
    function_app.inspect_upload(function_app.func.QueueMessage(body=event))
    return time.monotonic() - started


stages = []
log = logging.getLogger("woodqc.service.handler")
log.addHandler(Records())
log.setLevel(logging.INFO)
with ThreadPoolExecutor(int(sys.argv[1])) as pool:
    seconds = list(pool.map(timed, sys.stdin.buffer))
ended = time.monotonic()
peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
print(json.dumps({"ended": ended, "seconds": seconds, "stages": stages, "megabytes": int(peak.split()[1]) * 1.024e-3}))
