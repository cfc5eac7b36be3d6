"""Sizes past which a request is refused. docs/serving.md lists them for users."""

BODY_BYTES = 4_000_000
BATCH = 1_000
K = 1_000
PAGE = 500
# Running at once, over all workers.
JOBS = 3
# Jobs of one kind that are kept, and for how long.
KEPT = 10
JOB_SECONDS = 24 * 3600
# The time for a request's headers, and the longest silence in its body. It outlasts a few resends
# of a lost packet.
STALL_SECONDS = 20
# Characters of an id, an idempotency key or a search.
NAME = 500
