"""How scores are made, and how likely a stranger is to reach one."""

from pyprivface.thresholds.calibrated import DEFAULT_RATE, Thresholds, check_rate
from pyprivface.thresholds.members import fit_to_members

__all__ = ["DEFAULT_RATE", "Thresholds", "check_rate", "fit_to_members"]
