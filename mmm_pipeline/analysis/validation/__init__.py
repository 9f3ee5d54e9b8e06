"""Whether the model predicts, and how far its answers rest on its specification.

Whether it is causal is another question, which only held-out experiments answer: see the audit.
"""

from .findings import validation_findings

__all__ = ["validation_findings"]
