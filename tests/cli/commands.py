import pytest

from mlwgpu.cli import main


def run(*arguments):
    """The exit status of a command."""
    with pytest.raises(SystemExit) as ended:
        main([str(argument) for argument in arguments])
    return ended.value.code
