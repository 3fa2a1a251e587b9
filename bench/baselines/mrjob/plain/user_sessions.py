from mrjob.job import MRJob

TIMEOUT = 30 * 60


class UserSessions(MRJob):
    def mapper(self, _, line):
        fields = line.split("\t")
        yield fields[0], int(fields[1])

    def reducer(self, user, times):
        times = sorted(times)
        pauses = [later - earlier for earlier, later in zip(times, times[1:], strict=False)]  # noqa: RUF007
        sessions = 1 + sum(1 for pause in pauses if pause > TIMEOUT)
        yield user, (sessions, max(pauses, default=0))


if __name__ == "__main__":
    UserSessions.run()
