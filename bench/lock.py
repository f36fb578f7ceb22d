"""The CPU time of PersonalKey.lock, and how far it moves a cosine.

python bench/lock.py
"""

import time

import numpy as np

from pyprivface import PersonalKey, Signature

SIGNATURES = 1000


def main() -> None:
    key, rng = PersonalKey.generate(), np.random.default_rng(0)
    print("| values | ms of CPU | largest change of a cosine |\n|---|---|---|")
    for dimension in (128, 512):
        # From strangers to near copies.
        vectors = rng.standard_normal((SIGNATURES, dimension)) + np.linspace(0, 5, SIGNATURES)[:, None]
        plain = [Signature(vector / np.linalg.norm(vector), bytes(16)) for vector in vectors]
        start = time.process_time()
        locked = [key.lock(signature) for signature in plain]
        seconds = (time.process_time() - start) / SIGNATURES
        before, after = np.asarray(plain, np.float64), np.asarray(locked, np.float64)
        print(
            f"| {dimension} | {seconds * 1e3:.2f} | {np.abs(before @ before.T - after @ after.T).max():.0e} |"
        )


if __name__ == "__main__":
    main()
