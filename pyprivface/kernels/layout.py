"""The two ways in which a crop becomes DCT coefficients."""

import math
from enum import StrEnum
from typing import NoReturn

from pyprivface import _native
from pyprivface.errors import InputError


class Layout(StrEnum):
    """Code asks a layout for the property that it depends on, and not for its name."""

    side: int  # blocks along a crop
    selects: bool  # whether a profile sends only the coefficients that it lists in `kept`

    COMPACT = "compact", 14, True
    DCTDP = "dctdp", 112, False

    def __new__(cls, name: str, side: int = 0, selects: bool = False) -> Layout:
        layout = str.__new__(cls, name)
        layout._value_, layout.side, layout.selects = name, side, selects
        return layout

    @classmethod
    def _missing_(cls, value: object) -> NoReturn:
        raise InputError(f"There is no layout {value!r}. Choose 'compact' or 'dctdp'.")

    @property
    def native(self) -> _native.Layout:
        """As C++ knows it. Its number is the one in profile files."""
        return getattr(_native.Layout, self.name)

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of all of one face's coefficients."""
        return 189, self.side, self.side

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def upsampled(self) -> bool:
        """Then the coefficients repeat each other, and take so much room that work is done on fewer faces."""
        return 8 * self.side > 112

    def fits(self, shape: tuple[int, ...]) -> bool:
        """Whether a packet of this layout can have values of this shape."""
        return len(shape) == 1 if self.selects else shape == self.shape
