"""Writing a whole result to one stream, such as stdout."""

import sys
from contextlib import chdir, nullcontext, redirect_stdout
from typing import BinaryIO

from mloop.base.errors import JobFailed, Refused, TaskError
from mloop.base.options import Options
from mloop.core import context
from mloop.core.context import Attempt, Task
from mloop.driver.outcome import Outcome
from mloop.formats.writer import FileWriter
from mloop.fs.scratch import Scratch
from mloop.languages.python.writers import writer_for
from mloop.shipping.side_files import link_files


def write_to_stream(outcome: Outcome, options: Options, stream: BinaryIO) -> None:
    writer = writer_for(options.output_format or outcome.writer, options)
    if not isinstance(writer, FileWriter):
        raise Refused("this job's writer needs a directory; give it one with -o")
    scratch = Scratch()
    # A user's writer may ask for its task.
    task = Task(Attempt(0, 0, "", scratch.path, lambda done, status: None), outcome.params)
    link_files(scratch.path, outcome.files)
    try:
        with (
            chdir(scratch.path) if outcome.files else nullcontext(),
            context.running(task),
            redirect_stdout(sys.stderr),
        ):
            writer.write_stream(outcome.batches(), stream)
        stream.flush()
    except TaskError as error:
        if isinstance(error.__cause__, BrokenPipeError):
            raise error.__cause__ from None
        raise JobFailed(f"writing the result failed: {error}") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise JobFailed(f"writing the result failed: {error}") from None
