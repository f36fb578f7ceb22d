"""Learning a profile and an encoder. Needs the 'train' extra."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pyprivface.errors import needs_extra

if TYPE_CHECKING:
    from pyprivface.models.torch_module import OnnxModule
    from pyprivface.train.noise import NoiseLayer
    from pyprivface.train.plots import plot_budget, plot_channels
    from pyprivface.train.recipe import Recipe
    from pyprivface.train.run import Trained, train

__all__ = ["NoiseLayer", "OnnxModule", "Recipe", "Trained", "plot_budget", "plot_channels", "train"]
_HOMES = {
    "NoiseLayer": "train.noise",
    "OnnxModule": "models.torch_module",
    "Recipe": "train.recipe",
    "Trained": "train.run",
    "plot_budget": "train.plots",
    "plot_channels": "train.plots",
    "train": "train.run",
}


def __getattr__(name: str) -> Any:
    """On demand, so that a recipe is checked, or a layer imported, without loading the whole trainer."""
    if name not in _HOMES:
        raise AttributeError(name)
    with needs_extra("train"):
        return getattr(import_module(f"pyprivface.{_HOMES[name]}"), name)
