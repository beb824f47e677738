"""What a tool can ask a person in the middle of a call, and how far they have got with it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

Value: TypeAlias = str | bool | int | float | list[str]
Kind: TypeAlias = Literal["text", "integer", "number", "boolean", "choice", "choices"]
# What was wrong with an answer. "kind" is a value that is not of the field's kind or format.
Problem: TypeAlias = Literal["", "kind", "too_little", "too_much", "pattern", "not_offered"]


@dataclass(frozen=True, slots=True)
class Choice:
    value: str
    label: str


@dataclass(frozen=True, slots=True)
class FormField:
    name: str
    kind: Kind
    title: str
    description: str = ""
    required: bool = False
    default: Value | None = None
    choices: tuple[Choice, ...] = ()
    format: str = ""  # of a text: email, uri, date or date-time
    pattern: str = ""
    # These bound a number, a text's length, or how many choices are picked.
    minimum: int | float | None = None
    maximum: int | float | None = None


@dataclass(frozen=True, slots=True)
class Form:
    """What a tool asks in the middle of a call. With neither fields nor a link, it wants a yes or a no."""

    source: str  # who asks
    message: str
    fields: tuple[FormField, ...] = ()
    url: str = ""
    state: str = field(default="", compare=False)  # what the tool needs to go on; nobody is shown it
    suspended: str = field(default="", compare=False)  # its call's key in `agent.tools.suspended`, if any

    def reworded(self, change: Callable[[str], str]) -> "Form":
        """The form with a change made to each text that a person may see, but for its link."""

        def changed(old: FormField) -> FormField:
            is_text = old.kind == "text" and isinstance(old.default, str)
            return replace(
                old,
                title=change(old.title),
                description=change(old.description),
                default=change(str(old.default)) if is_text else old.default,
                choices=tuple(replace(choice, label=change(choice.label)) for choice in old.choices),
                pattern=change(old.pattern),
            )

        fields = tuple(map(changed, self.fields))
        return replace(self, message=change(self.message), fields=fields)


@dataclass(frozen=True, slots=True)
class Draft:
    """How far a form has been filled in."""

    values: dict[str, Value] = field(default_factory=dict)
    at: int = 0  # the field that is asked for. Past the last one, the answers are shown for review
    reviewed: bool = False  # so the review follows each field
    problem: Problem = ""
    outcome: Literal["", "accepted", "declined"] = ""
