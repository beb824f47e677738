"""Filling in a tool's form, one field at a time.

`options` says what can be picked at each point, and `advanced` gives the draft that follows from a pick or a
typed text. Nothing here does I/O.
"""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, tzinfo
from typing import Annotated, Literal

from pydantic import AnyUrl, StringConstraints, TypeAdapter, ValidationError
from pydantic_core import SchemaError

from agent.form import Draft, Form, FormField, Problem, Value
from agent.transcript import FormFilled, FormNeeded, well_formed

MAX_CHOICES_OFFERED = 30  # more than these are typed
EMAIL = re.compile(r"[^@\s]+@[^@\s.]+(\.[^@\s.]+)+")


@dataclass(frozen=True, slots=True)
class Option:
    """Something to pick. `index` is that of the choice for "pick", and of the field for "change"."""

    action: Literal["pick", "yes", "no", "default", "next", "skip", "skip_rest", "change", "send", "decline"]
    index: int = 0


class _Unfit(Exception):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem


def current_field(form: Form, draft: Draft) -> FormField | None:
    return form.fields[draft.at] if draft.at < len(form.fields) else None


def picked(asked: FormField, draft: Draft) -> list[str]:
    """What is ticked so far in a field of several choices."""
    value = draft.values.get(asked.name, asked.default)
    return value if isinstance(value, list) else []


def options(form: Form, draft: Draft) -> list[Option]:
    asked = current_field(form, draft)
    if not asked:
        changes = [Option("change", index) for index in range(len(form.fields))]
        return [*changes, Option("send"), Option("decline")]
    offered: list[Option] = []
    if len(asked.choices) <= MAX_CHOICES_OFFERED:
        offered += [Option("pick", index) for index in range(len(asked.choices))]
    if asked.kind == "boolean":
        offered += [Option("yes"), Option("no")]
    if not offered and asked.default is not None:
        offered.append(Option("default"))
    elif offered and asked.kind == "choices":
        offered.append(Option("next"))
    if not asked.required:
        offered.append(Option("skip"))
    rest = form.fields[draft.at :]
    can_end = all(each.default is not None or not each.required for each in rest)
    if len(rest) > 1 and can_end and not draft.reviewed:
        offered.append(Option("skip_rest"))
    return [*offered, Option("decline")]


def answered(need: FormNeeded, answer: Option | str, timezone: tzinfo | None = None) -> FormFilled:
    """The entry for one of the options, or for a text that was typed for the present field."""
    answer = well_formed(answer) if isinstance(answer, str) else answer
    return FormFilled(need.call_id, advanced(need.form, need.draft, answer, timezone))


def advanced(form: Form, draft: Draft, answer: Option | str, timezone: tzinfo | None = None) -> Draft:
    """The draft after a pick or a typed text. If that does not fit, only the draft's `problem` changes."""
    draft = replace(draft, problem="")
    asked = current_field(form, draft)
    try:
        if isinstance(answer, Option):
            return _after_a_pick(form, draft, answer)
        if not asked:
            raise _Unfit("not_offered")
        return _with_value(form, draft, _read(asked, answer.strip(), timezone))
    except _Unfit as unfit:
        return replace(draft, problem=unfit.problem)


def _after_a_pick(form: Form, draft: Draft, option: Option) -> Draft:
    match option.action:
        case "send":
            return replace(draft, outcome="accepted")
        case "decline":
            return Draft(outcome="declined")
        case "change":
            return replace(draft, at=option.index)
        case "skip_rest":
            rest = form.fields[draft.at :]
            defaults = {each.name: each.default for each in rest if each.default is not None}
            return replace(draft, values=draft.values | defaults, at=len(form.fields), reviewed=True)
    asked = form.fields[draft.at]
    if option.action == "pick" and asked.kind == "choices":
        ticked = set(picked(asked, draft)) ^ {asked.choices[option.index].value}
        in_order = [choice.value for choice in asked.choices if choice.value in ticked]
        return replace(draft, values=draft.values | {asked.name: in_order})
    filled = _with_value(form, draft, _value_of(option, asked, draft))
    # The one press that fills in a whole form has shown all that is sent.
    return replace(filled, outcome="accepted") if len(form.fields) == 1 else filled


def _value_of(option: Option, asked: FormField, draft: Draft) -> Value | None:
    match option.action:
        case "pick":
            return asked.choices[option.index].value
        case "yes" | "no":
            return option.action == "yes"
        case "default":
            return asked.default
        case "next":
            _check_bounds(asked, len(picked(asked, draft)))
            return picked(asked, draft)
    return None


def _with_value(form: Form, draft: Draft, value: Value | None) -> Draft:
    name = form.fields[draft.at].name
    values = {other: kept for other, kept in draft.values.items() if other != name}
    if value is not None:
        values[name] = value
    at = len(form.fields) if draft.reviewed else draft.at + 1
    return replace(draft, values=values, at=at, reviewed=at == len(form.fields))


def _read(asked: FormField, text: str, timezone: tzinfo | None) -> Value:
    """The value that a typed text stands for. Raises _Unfit."""
    match asked.kind:
        case "boolean":
            raise _Unfit("not_offered")
        case "choice":
            return _named_choice(asked, text)
        case "choices":
            whole_name = any(choice.label.casefold() == text.casefold() for choice in asked.choices)
            names = [text] if whole_name else re.split(r"[,，、\n]", text)
            values = list(dict.fromkeys(_named_choice(asked, name.strip()) for name in names))
            _check_bounds(asked, len(values))
            return values
        case "text":
            text = _in_format(text, asked.format, timezone)
            _check_bounds(asked, len(text))
            _check_pattern(text, asked.pattern)
            return text
    number = _number(text, whole=asked.kind == "integer")
    _check_bounds(asked, number)
    return number


def _named_choice(asked: FormField, text: str) -> str:
    """A choice is named by its label, its value or its number, in that order."""
    by_number = {str(number): choice.value for number, choice in enumerate(asked.choices, 1)}
    by_value = {choice.value.casefold(): choice.value for choice in asked.choices}
    by_label = {choice.label.casefold(): choice.value for choice in asked.choices}
    value = (by_number | by_value | by_label).get(text.casefold())
    if value is None:
        raise _Unfit("not_offered")
    return value


def _number(text: str, whole: bool) -> int | float:
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        if not whole and math.isfinite(float(text)):
            return float(text)
    raise _Unfit("kind")


def _in_format(text: str, format: str, timezone: tzinfo | None) -> str:
    """The text as its format spells it. A time with no zone is the asker's."""
    try:
        match format:
            case "email" if not EMAIL.fullmatch(text):
                raise _Unfit("kind")
            case "uri":
                AnyUrl(text)
            case "date":
                return date.fromisoformat(text).isoformat()
            case "date-time":
                moment = datetime.fromisoformat(text)
                if not moment.tzinfo:
                    moment = moment.replace(tzinfo=timezone) if timezone else moment.astimezone()
                return moment.isoformat()
    except ValueError:
        raise _Unfit("kind") from None
    return text


def _check_bounds(asked: FormField, amount: float) -> None:
    if asked.minimum is not None and amount < asked.minimum:
        raise _Unfit("too_little")
    if asked.maximum is not None and amount > asked.maximum:
        raise _Unfit("too_much")


def _check_pattern(text: str, pattern: str) -> None:
    """Pydantic's matcher takes linear time. A pattern that it cannot read is left for the tool to check."""
    try:
        with suppress(SchemaError):
            TypeAdapter(Annotated[str, StringConstraints(pattern=pattern or None)]).validate_python(text)
    except ValidationError:
        raise _Unfit("pattern") from None
