"""How much anonymity a set of releases has used up, and what else they leak."""

from pyprivface.audit.attackers import ATTACKERS, Attacker
from pyprivface.audit.attackers.evidence import Artifact, Evidence
from pyprivface.audit.deployments import Deployment
from pyprivface.audit.errors import AuditError, CannotAttackError, GateError, LedgerError
from pyprivface.audit.ledger import Ledger
from pyprivface.audit.outside import audit_bank, audit_encoder, audit_features, audit_graph
from pyprivface.audit.pressure.measurement import measure
from pyprivface.audit.pressure.metrics import Pressure, calibration, overlap, vrpi
from pyprivface.audit.release import audit_release
from pyprivface.audit.report import Report
from pyprivface.audit.split import Split

__all__ = [
    "ATTACKERS",
    "Artifact",
    "Attacker",
    "AuditError",
    "CannotAttackError",
    "Deployment",
    "Evidence",
    "GateError",
    "Ledger",
    "LedgerError",
    "Pressure",
    "Report",
    "Split",
    "audit_bank",
    "audit_encoder",
    "audit_features",
    "audit_graph",
    "audit_release",
    "calibration",
    "measure",
    "overlap",
    "vrpi",
]
