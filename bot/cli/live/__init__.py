"""`thinkaloud doctor --live`: the usual checks, with real turns in place of one short request a model."""

import asyncio
import logging
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing

from agent.meter import charged_to
from agent.models import Models
from agent.secrets.scrubber import Scrubber
from agent.toolsources.toolbox import Toolbox
from bot.cli.doctor import Finding, chat_models, examine, shown, stored_defaults
from bot.cli.live import bill, trials
from bot.cli.live.report import Report
from bot.cli.live.trials import Subject
from bot.cli.terminal import TOOL_SOURCES_SECONDS
from bot.prices import Prices
from bot.settings import Settings
from bot.wiring import open_models


def examine_live(settings: Settings) -> int:
    """States the cost, prints the findings of every check and then a report, and returns the exit status."""
    estimate = asyncio.run(_estimate(settings))
    print(shown(estimate.text, Scrubber(settings.secrets)), flush=True)
    if estimate.may_cost and sys.stdin.isatty() and not _agrees():
        print("Nothing was sent.")
        return 1
    print()
    rehearsal = _Rehearsal(settings)
    status = asyncio.run(examine(settings, rehearsal.findings))
    print(f"\n{shown(rehearsal.report.text(), rehearsal.scrubber)}")
    return status


async def _estimate(settings: Settings) -> bill.Estimate:
    async with aclosing(open_models(settings)) as models:
        names = chat_models(settings, models, await stored_defaults(settings))
        subjects = trials.subjects(settings, models, names)
        for subject in subjects:
            await models.warm(subject.name)  # a gateway's list of models has their prices
        return bill.estimate(subjects, models, _prices(settings, models))


def _agrees() -> bool:
    try:
        return input("Go on? [Y/n] ").strip().lower() in ("", "y", "yes")
    except EOFError:
        return False


def _prices(settings: Settings, models: Models) -> Prices:
    return Prices(models, settings.image_model, settings.speech_model)


class _Rehearsal:
    """Tries each model, and notes for the report how that went."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.report = Report()
        self.scrubber = Scrubber(settings.secrets)

    async def findings(
        self, models: Models, toolbox: Toolbox, names: Sequence[str]
    ) -> AsyncIterator[Finding]:
        await toolbox.settled(TOOL_SOURCES_SECONDS)
        self.scrubber = toolbox.scrubber
        bench = trials.Bench(self._settings, models, toolbox.tools)
        for subject in trials.subjects(self._settings, models, names):
            with self.report.about(subject.name, logging.getLogger("agent.providers")) as section:
                async for check, level, text in self._outcomes(subject, bench):
                    section.add(check, level, text)
                    yield level, f"{subject.name}, {check}: {text}"
                await section.describe(subject, models)

    async def _outcomes(self, subject: Subject, bench: trials.Bench) -> AsyncIterator[trials.Outcome]:
        tally = bill.Tally()
        for trial in subject.trials:
            with charged_to(tally):
                outcome = await trials.outcome_of(trial, subject.name, bench)
            yield outcome
            if not tally.used:  # the server took no request, and would refuse the next for the same cause
                return
        yield bill.judge(subject.name, tally, bench.models, _prices(self._settings, bench.models))
