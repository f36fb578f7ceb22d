"""What can go wrong in training."""

from pyprivface.errors import PrivFaceError


class TrainingError(PrivFaceError):
    """A run cannot start or go on."""


class RecipeError(TrainingError):
    """A recipe cannot be read, or contradicts itself."""
