"""`mloop explain`: which functions of each job run as native code, and what keeps the others from it."""

import linecache
import os
from collections import Counter
from typing import Any

from mloop.driver.outcome import Outcome
from mloop.driver.request import Request
from mloop.languages.python import compiling
from mloop.tools.check.checker import Checker
from mloop.watching.units import plural

_MOST_OBSTACLES = 3


class Explainer(Checker):
    """Its jobs must run in this process."""

    def _check(self, request: Request) -> Outcome:
        check = self._sampled(request)
        # A loop's rounds are explained once.
        self._runs[identity := self._identity(request)] += 1
        if not check.sample.records or self._runs[identity] > 1:
            return check.baseline
        self.checked += 1
        paces: list[compiling.Pace] = []
        with compiling.watched(paces):
            check.compiled(combined=True)
        self._say(f"{request.name}: {plural(check.sample.records, 'record')}")
        if not paces:
            self._say("  It has no Python function that takes one record or group at a time.")
        for pace in paces:
            self._describe(pace)
        return check.baseline

    def _describe(self, pace: compiling.Pace) -> None:
        name, runner = pace.name.replace(os.getcwd() + os.sep, ""), pace.runner
        if runner is None:
            why = "its protocols or keys are not the usual ones" if pace.calls else "it was never called"
            self._say(f"  {name} is interpreted: {why}")
            return
        done = runner.compiled_calls
        share = f"{done:,} of {plural(pace.calls, 'call')}"
        self._say(f"  {name} is compiled for {share}" if done else f"  {name} is interpreted")
        obstacles: Counter[Any] = runner.obstacles
        for (path, line, construct), count in obstacles.most_common(_MOST_OBSTACLES):
            where = f"{os.path.basename(path)}, line {line}: " if line else ""
            self._say(f"    {where}{construct}" + (f" ({plural(count, 'call')})" if done else ""))
            if text := linecache.getline(path, line).strip():
                self._say(f"      {text}")
