"""The commands that work on a stream of frames."""

from facedi_tf.cli import options


def register(commands: options.Commands) -> None:
    pass
