"""Names whoever is in front of a camera. Nothing leaves the device.

python camera.py RELEASE GALLERY KEY [VIDEO_FILE]
"""

import sys
from itertools import count

import cv2

from pyprivface import Capture, Encoder, Gallery, Key, Release
from pyprivface.errors import PhotoError


def watch(release: Release, gallery: Gallery, source: str | int) -> None:
    capture, encoder, video = Capture(release), Encoder(release), cv2.VideoCapture(source)
    if not video.isOpened():
        sys.exit(f"OpenCV cannot open {source}.")
    for number in count():
        more, frame = video.read()
        if not more:
            return
        try:
            packet = capture.protect(frame, face="largest", bgr=True)
        except PhotoError:
            print(f"frame {number}: no face")
            continue
        match = gallery.identify(encoder.encode(packet))
        print(f"frame {number}: {match.name if match else 'a stranger'}")


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5):
        sys.exit(__doc__)
    release = Release.open(sys.argv[1])
    with Gallery(sys.argv[2], release, Key.load(sys.argv[3]), create=False) as gallery:
        watch(release, gallery, sys.argv[4] if len(sys.argv) == 5 else 0)
