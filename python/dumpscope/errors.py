"""The exceptions and the warning of the package."""


class DumpscopeError(Exception):
    """The base class of the package's exceptions."""


class DumpNotFoundError(DumpscopeError, FileNotFoundError):
    """The path does not exist, or holds no dump."""


class UnreadableFileError(DumpscopeError, OSError):
    """A file that the result depends on is missing, damaged or not accessible."""


class TensorNotFoundError(DumpscopeError, LookupError):
    """The dump has no such step, call or tensor, or it has only the tensor's statistics."""


class InvalidArgumentError(DumpscopeError, ValueError):
    """An argument is invalid, or the arguments match several tensors."""


class InvalidSliceError(DumpscopeError, IndexError):
    """An index is out of range, or is not an integer, a slice or an ellipsis."""


class UnreadableFileWarning(UserWarning):
    """A result omits the tensors of files that cannot be read."""
