"""What can go wrong in an audit."""

from pyprivface.errors import PrivFaceError


class AuditError(PrivFaceError):
    """The photos, posteriors or artifacts given cannot be audited."""


class LedgerError(AuditError):
    """The ledger cannot be opened, or does not fit these people or this release."""


class GateError(AuditError):
    """The release costs more anonymity than allowed, or there is too little data to tell."""


class CannotAttackError(AuditError):
    """An attacker has nothing to attack or cannot run. Reports show it as missing, and why."""
