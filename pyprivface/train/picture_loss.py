"""A loss that needs no network, and yet weighs errors roughly as face backbones do.

They overlook smooth shading, look at the middle of the face, and mind an error less where the picture is
busy anyway.
"""

import torch
from torch import Tensor, nn

from pyprivface.kernels.reference import RGB_TO_YCBCR

_BLUR = 5.0  # pixels
_SHADING_IGNORED = 0.8
_PLANE_WEIGHTS = (9.0, 2.0, 5.5)  # Y, Cb, Cr; so large that the loss is about 1 under `balanced`
_QUIET = 12.0  # grey levels of detail, under which a place counts as smooth


def face_weights() -> Tensor:
    """(1,1,112,112): most on eyes, nose and mouth, less on the rest of the head, and little beyond it."""
    y, x = torch.meshgrid(torch.arange(112.0), torch.arange(112.0), indexing="ij")
    features = torch.sigmoid(8 * (1 - torch.hypot((x - 55.5) / 34, (y - 68) / 38)))
    head = torch.sigmoid(10 * (1 - torch.hypot((x - 55.5) / 47, (y - 62) / 56)))
    weights = features + 0.5 * head + 0.04
    return (weights / weights.mean())[None, None]


class PictureLoss(nn.Module):
    """The squared error of (N,3,112,112) RGB pictures' detail, as a share of the crops' detail nearby."""

    colour: Tensor
    blur: Tensor
    weights: Tensor

    def __init__(self) -> None:
        super().__init__()
        distances = torch.arange(112.0) - torch.arange(112.0)[:, None]
        weights = face_weights() * torch.tensor(_PLANE_WEIGHTS)[:, None, None]
        self.register_buffer("colour", torch.tensor(RGB_TO_YCBCR).float(), persistent=False)
        self.register_buffer("blur", (-0.5 * (distances / _BLUR) ** 2).softmax(1), persistent=False)
        self.register_buffer("weights", weights, persistent=False)

    def _blurred(self, planes: Tensor) -> Tensor:
        return self.blur @ planes @ self.blur.T

    def forward(self, pictures: Tensor, crops: Tensor) -> Tensor:
        with torch.autocast(crops.device.type, enabled=False):
            luma = torch.einsum("c,nchw->nhw", self.colour[0], crops)[:, None]
            activity = self._blurred((luma - self._blurred(luma)).square()) + _QUIET**2
            error = torch.einsum("pc,nchw->nphw", self.colour, pictures.float() - crops)
            detail = error - _SHADING_IGNORED * self._blurred(error)
            return (detail.square() * self.weights / activity).sum(1).mean()
