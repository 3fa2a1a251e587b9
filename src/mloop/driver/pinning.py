"""Fixing what a request means at the user's call, since the program may go on before the job runs."""

from dataclasses import replace

from mloop import fs
from mloop.core.columns import ATOMS
from mloop.driver import listing
from mloop.driver.outcome import Outcome
from mloop.driver.request import Input, Request
from mloop.driver.session import Session
from mloop.shipping import pickling, variables
from mloop.shipping.pickling import sending


def _behind(given: Input) -> list[object]:
    """Return the code that an input's values may bring with them, whose state tasks need as well."""
    origin = given.origin
    if isinstance(origin, Outcome):
        return pickling.modules_behind(origin.definitions)
    if isinstance(origin, list):
        return [] if ATOMS.issuperset(map(type, origin)) else pickling.code_in(origin)
    # The result of a submitted job that has not ended.
    return pickling.modules_behind(None) if isinstance(origin, tuple) else []


def pinned(request: Request, session: Session) -> Request:
    """Return the request with its objects pickled and its inputs listed, unless they are already."""
    if request.snapshot:
        return request
    given = variables.given(request.options.env)
    with sending():
        objects = request.own, request.options.output_format, [_behind(one) for one in request.inputs]
        snapshot = pickling.Snapshot(objects, request.params, given, recorded=bool(session.checkpoints))
    return replace(
        request,
        snapshot=snapshot,
        listings=listing.list_inputs((given.origin for given in request.inputs), request.options),
        digest=session.checkpoints.digest(replace(request, snapshot=snapshot)) if session.checkpoints else "",
    )


def detached(request: Request, session: Session) -> Request:
    """Return a request that stays the same job whatever the program does before it runs."""

    def copied(given: Input) -> Input:
        if not isinstance(given.origin, list) or ATOMS.issuperset(map(type, given.origin)):
            return given
        with sending():
            return replace(given, origin=pickling.copied(given.origin))

    output = request.output
    if output and fs.scheme(output) == "file":
        output = fs.qualify(output)
    request = replace(request, inputs=list(map(copied, request.inputs)), output=output)
    watched = [file for path in request.files for file in listing.list_files(path)]
    return replace(pinned(request, session), watched=watched)
