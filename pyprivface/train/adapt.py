"""Distilling a pretrained backbone: from a packet, give what it gives for the unprotected crop."""

from collections.abc import Iterator

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from pyprivface.models.torch_module import OnnxModule
from pyprivface.profile import Profile
from pyprivface.train.augment import augment, mirror, reframe
from pyprivface.train.errors import RecipeError
from pyprivface.train.faces import Faces
from pyprivface.train.graphs import halve, packet_graph, stored_weights
from pyprivface.train.learner import Learner
from pyprivface.train.perceptual import Perceptual, relative_error
from pyprivface.train.picture_loss import PictureLoss
from pyprivface.train.recipe import Adapt, Recipe
from pyprivface.train.stem import Stem

DECODER_RATE = 0.03  # it starts at its least-squares optimum, and could learn photos by heart


class Adapter(Learner):
    """Uses no labels."""

    spread: Tensor

    def __init__(self, recipe: Recipe, settings: Adapt, start: Profile, backbone: onnx.ModelProto) -> None:
        super().__init__(recipe, start, clamp=True)
        self.settings, self.picture_loss = settings, PictureLoss()
        self.stem = Stem(start.kept, self.noise.radius, rank=settings.rank, width=settings.width)
        self.teacher = OnnxModule(backbone).requires_grad_(False)
        self.tuned = OnnxModule(backbone) if settings.finetune else None
        self.perceptual = Perceptual(settings.perceptual) if settings.perceptual else None
        self.register_buffer("spread", torch.ones(()))

    @torch.no_grad()
    def fit(self, faces: Faces, weights: Tensor) -> None:
        """Start from the best linear decoder, and from another profile's refiner if the recipe names one."""
        data, size, count = self.recipe.data, 128, self.settings.statistics_crops
        if self.noise.start.layout.upsampled:  # 9 MB a crop, and a decoder with few unknowns
            size, count = 4, min(count, 512)
        order = faces.draw(count, data.balance, [self.recipe.seed])

        def samples() -> Iterator[tuple[Tensor, Tensor]]:
            for batch in faces.tracked(size, order, "Fitting the decoder"):
                crops = augment(batch.to(weights.device), data.augment)
                yield self.protect(crops), crops

        with weights.device:  # for the sums
            self.stem.decoder.fit(samples, weights / weights.mean() + 0.01)
        embeddings = torch.cat(
            [
                self.teacher(augment(batch.to(weights.device), "flip"))
                for batch in faces.batches(32, order[:128])
            ]
        )
        self.spread.copy_(functional.normalize(embeddings).var(0).sum().clamp(min=1e-6))
        if self.settings.start:
            try:
                stem = Profile.load(self.settings.start).stem or b""
                self.stem.refiner.load_state_dict(stored_weights(stem, "refiner."))
                if self.stem.reader and (reader := stored_weights(stem, "reader.mix.")):
                    self.stem.reader.mix.load_state_dict(reader)
            except RuntimeError as error:
                raise RecipeError(
                    f"adapt.start: {self.settings.start} has no trained stem of width {self.settings.width}. "
                    "Name a profile that was adapted with the same adapt.width."
                ) from error

    def loss(self, crops: Tensor, labels: Tensor, done: float) -> Tensor:
        picture = self.stem(self.protect(crops))
        loss = self.settings.pixel_weight * (picture - crops).square().mean() / 32**2
        if done < self.settings.picture_phase:  # under half the cost, since no backbone runs
            return loss + self.picture_loss(picture, crops)
        if self.settings.picture_weight:
            loss = loss + self.settings.picture_weight * self.picture_loss(picture, crops)
        # Encoders also run the backbone on the mirrored picture.
        picture, crops = mirror(torch.cat([picture, crops], 1)).chunk(2, 1)
        if self.perceptual:  # each network takes its share of the batch, so that the two cost what one does
            half = len(crops) // 2
            loss = loss + self.settings.perceptual_weight * self.perceptual(picture[half:], crops[half:])
            picture, crops = picture[: half or 1], crops[: half or 1]
        if count := round(self.settings.reframe * len(crops)):
            both = torch.cat([picture, crops], 1)
            picture, crops = torch.cat([reframe(both[:count]), both[count:]]).chunk(2, 1)
        with torch.no_grad():
            target, wanted = self.teacher.with_features(crops)
        embedding, features = (self.tuned or self.teacher).with_features(picture)
        difference = functional.normalize(embedding.float()) - functional.normalize(target.float())
        loss = loss + difference.square().sum(1).mean() / self.spread
        return loss + self.settings.feature_weight * relative_error(features, wanted)

    def embed(self, crops: Tensor) -> Tensor:
        picture, backbone = self.stem(self.protect(crops)), self.tuned or self.teacher
        return backbone(picture).float() + backbone(picture.flip(3))

    def rates(self) -> list[tuple[nn.Module, float]]:
        stem = [(part, DECODER_RATE if part is self.stem.decoder else 1.0) for part in self.stem.children()]
        return [*stem, (self.tuned, self.settings.finetune)] if self.tuned else stem

    def graphs(self) -> tuple[onnx.ModelProto, onnx.ModelProto | None]:
        stem = halve(packet_graph(self.noise, self.stem, "crop"))
        return stem, self.tuned.to_onnx() if self.tuned else None
