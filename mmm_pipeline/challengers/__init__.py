"""Other models, scored beside the naive and the calibrated one. None of them is ever published."""

from .comparison import compare_models
from .scoring import score_challenger

__all__ = ["compare_models", "score_challenger"]
