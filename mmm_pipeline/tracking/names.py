"""Users' names, in the characters that MLflow accepts. One bad metric name would cost its whole batch."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable


def metric_labels(names: Iterable[str]) -> dict[str, str]:
    """A distinct, readable label for each name."""
    plain = {name: safe_name(name) for name in names}
    uses = Counter(plain.values())
    return {
        name: label if label == name or uses[label] == 1 else f"{label}-{_digest(name)}"
        for name, label in plain.items()
    }


def safe_name(name: str) -> str:
    return re.sub(r"[^\w.\- ]|^\.", "_", name)[:200]


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:6]
