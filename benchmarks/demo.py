"""Times `trueup demo`, from nothing to both receipts."""

import resource
import subprocess
import sys
import tempfile
import time

with tempfile.TemporaryDirectory() as folder:
    start = time.monotonic()
    command = [sys.executable, "-m", "trueup", "demo", "--no-serve", "--dir", folder]
    subprocess.run(command, check=True, capture_output=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"Demo: {time.monotonic() - start:.0f} s, {used.ru_utime + used.ru_stime:.0f} s of CPU\n")
