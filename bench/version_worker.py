"""version_worker.py FACES OUT [PRECISION]: exports a release, then encodes each photo named on a line.

pipeline.py runs it on two versions of the package in turn, so it uses only what all versions have.
"""

import sys

from pyprivface import Capture, Encoder, Key, samples
from pyprivface.export import export_release

faces, out, *precision = sys.argv[1:]
options = {"backbone": samples.backbone(), "detector": samples.detector()}
options |= {"ledger": f"{out}.ledger", "key": Key.generate()}
options |= {"precision": precision[0]} if precision else {}
release = export_release(out, faces=faces, **options).release
capture, encoder = Capture(release), Encoder(release)
for line in sys.stdin:
    encoder.encode(capture.protect(line.rstrip("\n"), "central"))
    print(flush=True)
