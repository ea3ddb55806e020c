"""Drives redis-py's cluster client. The protocol is described in ../process_test.go."""

import sys

from redis.cluster import RedisCluster

_, host, port, limit, seconds = sys.argv[1:]
client = RedisCluster(host=host, port=int(port))

print("ready", flush=True)
for line in sys.stdin:
    verb, key = line.split()
    if verb == "hit":
        limited, *_ = client.execute_command("CL.THROTTLE", key, int(limit) - 1, limit, seconds)
        print("denied" if limited else "allowed", flush=True)
    else:
        client.delete(key)
        print("done", flush=True)
