"""Fixing what a request means at the user's call, since the program may go on before the job runs."""

from dataclasses import replace

from mloop import fs
from mloop.core import shipping
from mloop.core.columns import ATOMS
from mloop.driver import listing
from mloop.driver.inputs import Input
from mloop.driver.request import Pinned, Request, sending
from mloop.driver.session import Session


def pin(request: Request, session: Session) -> Pinned:
    with sending():
        snapshot = shipping.Snapshot(request.own)
    return Pinned(
        snapshot,
        listing.list_inputs((given.origin for given in request.inputs), request.options),
        session.checkpoints.digest(request) if session.checkpoints else "",
    )


def detached(request: Request, session: Session) -> Request:
    """Return a request that stays the same job whatever the program does before it runs."""

    def copied(given: Input) -> Input:
        if not isinstance(given.origin, list) or ATOMS.issuperset(map(type, given.origin)):
            return given
        with sending():
            return replace(given, origin=shipping.copied(given.origin))

    output = request.output
    if output and fs.scheme(output) == "file":
        output = fs.qualify(output)
    request = replace(request, inputs=list(map(copied, request.inputs)), output=output)
    watched = [file for path in request.files for file in listing.list_files(path)]
    return replace(request, pinned=pin(request, session)._replace(watched=watched))
