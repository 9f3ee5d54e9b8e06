"""The former home of `mmm_pipeline.files`."""

from ..files import replacing, write_text

__all__ = ["replacing", "write_text"]
