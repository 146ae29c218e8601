"""A small backup in each format, kept so that every later version is tested on it.

`python -m tests.support.old_stores` writes this version's. Run it when a migration is added.
"""

import gzip
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from service.store.backup import back_up
from service.store.formats import known_formats
from service.store.sources import advance_offsets
from tests.support.counts import START, stamp
from tests.support.local import LocalService

FOLDER = Path(__file__).parents[1] / "service/store/formats"
IDS = ["north", "south", "東"]
COUNTS = [[20 + (slot * step) % 17 for slot in range(120)] for step in (1, 3, 5)]
"""Made by arithmetic, so that they stay the same when the simulator changes."""
OFFSETS = {("traffic.counts", 0): 360}


def fill(local):
    """Something in every table: a trained day, counts still in the log, and operators' actions."""
    grid = np.array(COUNTS, float)
    local.send(IDS, grid[:, :110])
    local.put("/segments/north", {"lanes": 2, "neighbours": ["south"]})
    period = {"start": stamp(START + 4), "end": stamp(START + 8), "reason": "roadworks"}
    local.post("/exclusions", {"segment_id": "south", **period})
    local.post("/incidents", [{"segment_id": "north", "timestamp": stamp(START + 3)}])
    local.post(
        "/counts", [{"segment_id": "laned", "timestamp": stamp(START), "count": 4, "lane": 1}]
    )
    local.settle()
    local.send(IDS, grid[:, 110:], START + 110)
    local.publish()
    with local.service.store.write() as transaction:
        advance_offsets(transaction, dict.fromkeys(OFFSETS), OFFSETS)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, LocalService(Path(scratch), timezone="UTC") as local:
        fill(local)
        back_up(local.service.store, backup := Path(scratch, "backup"))
        out = FOLDER / f"{known_formats()[0]}.sqlite.gz"
        out.write_bytes(gzip.compress(backup.read_bytes(), mtime=0))
        print(f"Wrote {out}")
