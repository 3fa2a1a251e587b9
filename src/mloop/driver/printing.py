"""Writing a whole result to one stream, such as stdout."""

import os
import sys
from contextlib import chdir, nullcontext, redirect_stdout
from typing import Any, BinaryIO

from mloop.base.errors import JobFailed, Refused, TaskError
from mloop.base.options import Options
from mloop.core import context
from mloop.core.context import Attempt, Task
from mloop.core.failures import describe
from mloop.driver.outcome import Outcome
from mloop.formats.writer import FileWriter, Known
from mloop.fs.scratch import Scratch
from mloop.languages.python.writers import writer_for
from mloop.shipping.side_files import WorkingFolder


def stream_writer(format: Any, options: Options, known: Known | None = None) -> FileWriter:
    writer = writer_for(options.output_format or format, options, known)
    if not isinstance(writer, FileWriter):
        raise Refused("this job's writer makes folders, so it needs a directory; give it one with -o")
    return writer


def write_to_stream(outcome: Outcome, options: Options, stream: BinaryIO) -> None:
    write_with(stream_writer(outcome.writer, options, outcome.known), outcome, stream)


def write_with(writer: FileWriter, outcome: Outcome, stream: BinaryIO) -> None:
    scratch = Scratch()
    # A user's writer may ask for its task.
    task = Task(Attempt(0, 0, "", scratch.path, lambda done, status: None), outcome.params)
    folder = WorkingFolder(f"{scratch.path}/files", outcome.files)
    try:
        with (
            chdir(folder.path) if outcome.files else nullcontext(),
            context.running(task),
            redirect_stdout(sys.stderr),
        ):
            writer.write_stream(outcome.batches(), stream)
        stream.flush()
        folder.deliver(os.getcwd(), appended=())
    except TaskError as error:
        if isinstance(error.__cause__, BrokenPipeError):
            raise error.__cause__ from None
        raise JobFailed(describe(error, scratch.path).explain("writing the result")) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise JobFailed(f"writing the result failed: {error}") from None
