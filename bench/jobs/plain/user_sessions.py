"""Each user's number of sessions and longest pause, from clicks in no order. There are very many users."""

import mloop

TIMEOUT = 30 * 60


def mapper(offset, line):
    fields = line.split("\t")
    yield fields[0], int(fields[1])


def reducer(user, times):
    times = sorted(times)
    pauses = [later - earlier for earlier, later in zip(times, times[1:], strict=False)]  # noqa: RUF007
    sessions = 1 + sum(1 for pause in pauses if pause > TIMEOUT)
    yield user, (sessions, max(pauses, default=0))


job = mloop.Job(mapper, reducer)
