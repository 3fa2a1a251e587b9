"""Recognizing `return job.run(...)`, after which a function can do nothing more with the job's result."""

import dis
from types import FrameType

from mloop.api import pending


def _start(instruction: dis.Instruction) -> tuple[int | None, int | None] | None:
    return instruction.positions and (instruction.positions.lineno, instruction.positions.col_offset)


def ends_workflow(caller: FrameType) -> bool:
    """Say whether the job that a frame is starting gives the workflow's result, and nothing else can fail."""
    is_main = caller.f_back is not None and caller.f_back.f_code is pending.settled.__code__
    return is_main and pending.is_settled() and returns_run(caller)


def returns_run(frame: FrameType) -> bool:
    """Say whether a frame is calling a method `run`, will return what that does, and catches no error."""
    code = dis.Bytecode(frame.f_code)
    done = [each for each in code if each.offset <= frame.f_lasti]
    call, following = done[-1], next((each for each in code if each.offset > frame.f_lasti), None)
    if not call.opname.startswith("CALL") or not following or following.opname != "RETURN_VALUE":
        return False
    if any(entry.start <= call.offset < entry.end for entry in code.exception_entries):  # type: ignore[attr-defined]
        return False
    # A builtin has no frame, so `return max(map(job.run, ...))` looks the same up to here. Of the
    # expressions that start where the call does, the last and widest is what it calls.
    start = _start(call)
    parts = [each for each in done if _start(each) == start and each.positions != call.positions]
    called = (each for each in parts if each.positions == parts[-1].positions)
    return any(each.opname in ("LOAD_METHOD", "LOAD_ATTR") and each.argval == "run" for each in called)
