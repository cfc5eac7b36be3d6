"""A snapshot of an engine as an ONNX file, from which any ONNX runtime gives the same answers."""

from cbr.cycle.engine import Engine
from cbr.cycle.inner import state_of
from cbr.errors import require
from cbr.outputs import PathLike, replacing

__all__ = ["export"]


def export(engine: Engine, path: PathLike) -> None:
    """Write the engine, as it is now, in standard ONNX operators.

    The file has one input for each attribute, by its name: a vector of doubles with NaN for a gap,
    or of strings with "" for a gap. Its outputs are `outcome`, `precedents` and, for classes,
    `probabilities`. It needs the extra `onnx`.

    Args:
        engine: the default model, or Gower under the kernel.
        path: the file, which appears whole or not at all.

    Raises:
        InputError: the engine has a part that the file cannot express, or the path is unusable.
    """
    state = state_of(engine)
    require("onnx", extra="onnx", purpose="An ONNX file")
    from cbr.onnx.building import model_of

    content = model_of(state).SerializeToString()
    with replacing(path) as temporary:
        temporary.write_bytes(content)
