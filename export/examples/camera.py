"""Names whoever is in front of a camera. Nothing leaves the device.

python camera.py RELEASE GALLERY KEY [VIDEO_FILE]
"""

import sys
from itertools import count

import cv2

from pyprivface import Capture, Encoder, Gallery, Key, Release
from pyprivface.errors import PhotoError


def watch(release: Release, gallery: Gallery, source: str | int) -> None:
    follower, encoder, video = Capture(release).follow("largest"), Encoder(release), cv2.VideoCapture(source)
    if not video.isOpened():
        sys.exit(f"OpenCV cannot open {source}.")
    for number in count():
        more, frame = video.read()
        if not more:
            return
        # A file is read faster than it plays, so its frames bring their own time.
        seconds = video.get(cv2.CAP_PROP_POS_MSEC) / 1000 if isinstance(source, str) else None
        guidance = follower.see(frame, seconds, bgr=True)
        try:
            match = gallery.identify(encoder.encode(follower.protect(guidance)))
        except PhotoError as error:
            print(f"frame {number}: {error if guidance.face else 'no face'}")
        else:
            print(f"frame {number}: {match.name if match else 'a stranger'}")


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5):
        sys.exit(__doc__)
    release = Release.open(sys.argv[1])
    with Gallery(sys.argv[2], release, Key.load(sys.argv[3]), create=False) as gallery:
        watch(release, gallery, sys.argv[4] if len(sys.argv) == 5 else 0)
