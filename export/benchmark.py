"""The figures of a profile: accuracy on the LFW pairs from raw photos, and what decoders rebuild."""

from functools import cached_property
from pathlib import Path

import numpy as np

from pyprivface import Profile, samples
from pyprivface.audit.leaks.linear import linear_psnr
from pyprivface.audit.leaks.parties import stem_decoder
from pyprivface.audit.leaks.quality import psnr
from pyprivface.batches import map_batches
from pyprivface.evaluate import Pairs, pair_accuracy, pair_scores
from pyprivface.export.assemble import choose_stem, run
from pyprivface.models import graph
from pyprivface.models.backbone import load_backbone
from pyprivface.models.runtime import open_session
from pyprivface.train.faces import Faces
from pyprivface.train.recipe import Data


class Benchmark:
    """`data` holds cfp-train, lfw-train, lfw-test and pairs.txt. Aligned crops are kept in `cache`."""

    def __init__(self, data: Path, cache: Path) -> None:
        self.data, self.cache = data.resolve(), cache
        self.backbone = load_backbone(samples.backbone())
        self.pairs = Pairs.read(self.data / "pairs.txt", self.data / "lfw-test")

    def _faces(self, *folders: str) -> Faces:
        paths = [self.data / folder for folder in folders]
        return Faces.load(paths, Data(train=paths, detector="sample"), self.cache)

    @cached_property
    def _test_faces(self) -> Faces:
        return self._faces("lfw-test")

    @cached_property
    def test(self) -> np.ndarray:
        return self._test_faces[np.arange(len(self._test_faces))][0].numpy()

    @cached_property
    def rows(self) -> np.ndarray:
        """Of `test`, for each of `pairs.paths`; -1 for a refused photo. The folder is read sorted."""
        refused = {Path(path) for path, _ in self._test_faces.skipped}
        rows = {path: row for row, path in enumerate(sorted(set(self.pairs.paths) - refused))}
        assert len(rows) == len(self.test)
        return np.array([rows.get(path, -1) for path in self.pairs.paths])

    @cached_property
    def known(self) -> np.ndarray:
        faces = self._faces("cfp-train", "lfw-train")
        return faces[np.arange(len(faces))][0].numpy()

    def _accuracy(self, model, prepare) -> float:
        session = open_session(model)
        vectors = map_batches(lambda batch: run(session, prepare(batch)), self.test, 4, "Encoding")
        vectors = np.where(self.rows[:, None] < 0, np.nan, vectors[self.rows])
        scores = pair_scores(vectors, self.pairs.first, self.pairs.second)
        return round(100 * pair_accuracy(scores, self.pairs.same, self.pairs.folds), 2)

    def unprotected(self) -> float:
        return self._accuracy(
            graph.unprotected(self.backbone), lambda crops: crops.transpose(0, 3, 1, 2).astype("f4", "C")
        )

    def figures(self, profile: Profile, draws: int) -> dict:
        stem, unknown = choose_stem(profile, self.backbone, self.known), self.test[::30]
        encoder = graph.encoder(stem, self.backbone)
        drawn = stem_decoder(profile, stem.SerializeToString())(unknown, 1)
        each = [self._accuracy(encoder, profile.protect) for _ in range(draws)]
        return {
            "backbone": "dlib_face_recognition_resnet_model_v1, averaged with the mirrored picture",
            "lfw_accuracy_percent": round(float(np.mean(each)), 2),
            "lfw_accuracy_of_each_draw": each,
            "linear_decoder_psnr_db": round(linear_psnr(profile, self.known, unknown), 2),
            "stem_psnr_db": round(float(psnr(drawn, unknown).mean()), 2),
        }
