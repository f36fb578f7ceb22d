"""Learning a profile and an encoder. Needs the 'train' extra."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pyprivface.errors import needs_extra

if TYPE_CHECKING:
    from pyprivface.train.noise import NoiseLayer
    from pyprivface.train.onnx_module import OnnxModule
    from pyprivface.train.plots import plot_budget, plot_channels
    from pyprivface.train.recipe import Recipe
    from pyprivface.train.run import Trained, train

__all__ = ["NoiseLayer", "OnnxModule", "Recipe", "Trained", "plot_budget", "plot_channels", "train"]
_MODULES = dict(zip(__all__, ["noise", "onnx_module", "recipe", "run", "plots", "plots", "run"], strict=True))


def __getattr__(name: str) -> Any:
    """On demand, so that a recipe is checked, or a layer imported, without loading the whole trainer."""
    if name not in _MODULES:
        raise AttributeError(name)
    with needs_extra("train"):
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
