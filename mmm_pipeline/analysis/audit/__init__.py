"""What each experiment did to the answer."""

from .evidence import evidence_table
from .findings import AUDIT_CHECKS, anchors_table, audit_findings

__all__ = ["AUDIT_CHECKS", "anchors_table", "audit_findings", "evidence_table"]
