"""The exceptions that armops adds to Python's own."""


class ModelError(ValueError):
    """A model cannot be read, or needs something that armops does not support."""


class PlanTooLargeError(MemoryError):
    """More than the whole machine has, so that freeing memory and trying again cannot help."""
