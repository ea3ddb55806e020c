"""Drives the limits package. The protocol is described in ../process_test.go."""

import sys

from limits import RateLimitItemPerSecond
from limits.storage import storage_from_string
from limits.strategies import STRATEGIES

variant, host, port, limit, seconds = sys.argv[1:]
# Resetting the storage deletes, from inside a script, every key with the prefix.
resets_storage = variant == "storage-reset"

storage = storage_from_string(f"redis://{host}:{port}", key_prefix=f"limits-{variant}")
limiter = STRATEGIES["fixed-window" if resets_storage else variant](storage)
rate = RateLimitItemPerSecond(int(limit), int(seconds))

print("ready", flush=True)
for line in sys.stdin:
    verb, key = line.split()
    if verb == "hit":
        print("allowed" if limiter.hit(rate, key) else "denied", flush=True)
        continue
    if resets_storage:
        storage.reset()
    else:
        limiter.clear(rate, key)
    print("done", flush=True)
