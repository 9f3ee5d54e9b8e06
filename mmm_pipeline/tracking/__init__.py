"""MLflow, kept in step with the stored runs.

The run folders are the truth. A run waits in an outbox until MLflow has taken it, so a server that is down
loses nothing. Importing this package does not import MLflow: a child process does the logging.
"""

from .addresses import Addresses
from .outbox import enqueue
from .process import Logged, Tracker

__all__ = ["Addresses", "Logged", "Tracker", "enqueue"]
