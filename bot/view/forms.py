"""A tool's form, drawn one field at a time.

The tool's words stand in blocks of code, where they can neither pass for the bot's nor become links.
"""

from urllib.parse import urlsplit

from agent.form import Draft, FormField, Value
from agent.tools.forms import MAX_CHOICES_OFFERED, Option, current_field, options, picked
from agent.transcript import FormNeeded, Turn
from bot.ask import Ask
from bot.chat import MessageRef
from bot.language import t
from bot.markdown.inline import can_be_linked
from bot.markdown.text import Text, split
from bot.view.post import Button, Keyboard, Post, clip, grid
from bot.view.waiting import fits_a_button, spelled_out

# Together, these leave a form room in one message.
MESSAGE_CHARS = 1_200
DESCRIPTION_CHARS = 300
TITLE_CHARS = 60
LIST_CHARS = 1_500


def awaited(turn: Turn) -> FormNeeded | None:
    """Returns the form at which the turn has paused, if it has."""
    need = turn.waits[0] if turn.paused else None
    return need if isinstance(need, FormNeeded) else None


def question(need: FormNeeded) -> Text:
    form = need.form
    asked = current_field(form, need.draft)
    lines: list[Text | str] = ["❓ " + t("The server {server} asks:", server=form.source)]
    lines.append(_block(form.message, MESSAGE_CHARS))
    if form.url:
        lines += _link(form.url)
    elif asked:
        lines += _field(need, asked)
    elif form.fields:
        lines += [t("Your answers:"), _answers(need), _hint(t("Send them, or press a number to change one."))]
    if need.draft.problem:
        lines.append("⚠️ " + _problem(asked, need.draft))
    return Text.join("\n", filter(None, lines))


def buttons(need: FormNeeded, data: str) -> Keyboard:
    """Returns a button for each option. Its data is `data` and the option's index."""
    by_kind: dict[str, list[Button]] = {"pick": [], "change": [], "value": [], "way_on": []}
    for index, option in enumerate(options(need.form, need.draft)):
        kind: str = option.action if option.action in by_kind else "value"
        if option.action in ("skip", "skip_rest", "send", "decline"):
            kind = "way_on"
        by_kind[kind].append(Button(label(need, option), f"{data}:{index}"))
    asked = current_field(need.form, need.draft)
    return (
        *grid(by_kind["pick"], 5 if asked and _numbered(asked) else 1),
        *grid(by_kind["change"], 5),
        *grid(by_kind["value"], 2),
        *grid(by_kind["way_on"], 2),
    )


def label(need: FormNeeded, option: Option) -> str:
    match option.action:
        case "pick":
            asked = need.form.fields[need.draft.at]
            choice = asked.choices[option.index]
            name = str(option.index + 1) if _numbered(asked) else choice.label
            if asked.kind == "choices":
                return f"☑ {name}" if choice.value in picked(asked, need.draft) else f"☐ {name}"
            return name
        case "change":
            return f"✏️ {option.index + 1}"
        case "send" if need.form.url:
            return t("Done, go on")
        case "send":
            return t("Send") if need.form.fields else t("Accept")
        case "next":
            return t("Next") if len(need.form.fields) > 1 else t("Send")
    labels = {
        "yes": t("Yes"),
        "no": t("No"),
        "default": t("Use the default"),
        "skip": t("Leave empty"),
        "skip_rest": t("Skip to the end"),
        "decline": t("Decline"),
    }
    return labels[option.action]


def pointer(need: FormNeeded, asker: str) -> Text:
    """Draws all that a group is told of a form."""
    news = t("The server {server} has a question for {name}.", server=need.form.source, name=asker)
    how = t("I am asking it in private. If nothing came, start a chat with me, and press “Send it again”.")
    return f"❓ {news}\n" + _hint(how)


def pointer_buttons(run: str) -> Keyboard:
    return ((Button(t("Send it again"), f"form:{run}:again"), Button(t("Decline"), f"form:{run}:decline")),)


def in_private(need: FormNeeded, ask: Ask, pause: int, replaces: MessageRef | None) -> Post:
    """Draws the form of a group's run for the asker's private chat."""
    about = t("This is for what you asked in a group.")
    text = split(f"{about}\n\n" + question(need))[0]
    keyboard = buttons(need, f"fill:{ask.place.chat}:{ask.place.topic}:{ask.run}:{pause}")
    return Post(text, keyboard, replaces, only_for=ask.author.id)


def receipt(need: FormNeeded) -> Text:
    """Draws what stays of a finished form in the private chat."""
    server = need.form.source
    if need.draft.outcome == "declined":
        return Text(t("You declined the question of {server}. I will go on in the group.", server=server))
    return Text(t("{server} gets your answer. I will go on in the group.", server=server))


def _link(url: str) -> list[Text | str]:
    host = urlsplit(url).hostname or ""
    lines: list[Text | str] = [t("Its link leads to:") + " " + Text.styled(host, "code")]
    if any(part.startswith("xn--") for part in host.split(".")):
        lines.append("⚠️ " + t("That name has letters from other alphabets, so it may imitate another site."))
    lines.append(Text.styled(url, "text_link", url) if can_be_linked(url) else Text.styled(url, "code"))
    lines.append(_hint(t("Open it only if you trust that site. Come back here when you have finished.")))
    return lines


def _field(need: FormNeeded, asked: FormField) -> list[Text | str]:
    lines: list[Text | str] = []
    count = len(need.form.fields)
    if count > 1:
        lines.append(t("Field {number} of {count}:", number=need.draft.at + 1, count=count))
    about = [clip(asked.title, TITLE_CHARS), clip(asked.description, DESCRIPTION_CHARS)]
    lines.append(_block("\n".join(about).strip(), TITLE_CHARS + DESCRIPTION_CHARS + 1))
    if _numbered(asked):
        share = max(TITLE_CHARS, LIST_CHARS // len(asked.choices))
        listed = [f"{number}. {clip(choice.label, share)}" for number, choice in enumerate(asked.choices, 1)]
        lines.append(_block("\n".join(listed), LIST_CHARS + 5 * MAX_CHOICES_OFFERED))
    if asked.default is not None and asked.default != []:
        default = spelled_out(clip(_worded(asked, asked.default), DESCRIPTION_CHARS))
        lines.append(t("Default:") + " " + Text.styled(default, "code"))
    lines.append(_hint(" ".join(filter(None, [_how_to_answer(asked), _bounds(asked)]))))
    return lines


def _numbered(asked: FormField) -> bool:
    """Whether the choices are listed in the text, because buttons cannot show them."""
    labels = [choice.label for choice in asked.choices]
    is_legible = all(fits_a_button(label) and spelled_out(label) == label for label in labels)
    return len(labels) > MAX_CHOICES_OFFERED or not is_legible


def _how_to_answer(asked: FormField) -> str:
    has_buttons = len(asked.choices) <= MAX_CHOICES_OFFERED
    match asked.kind, asked.format:
        case "boolean" | "choice", _:
            return t("Choose below.") if has_buttons else t("Type the name or the number of your choice.")
        case "choices", _:
            return t("Tick all that apply.") if has_buttons else t("Type your choices, with commas between.")
        case "integer", _:
            return t("Type a whole number.")
        case "number", _:
            return t("Type a number, such as 2.5.")
        case _, "email":
            return t("Type an email address.")
        case _, "uri":
            return t("Type a whole web address, with its https://.")
        case _, "date":
            return t("Type a date, such as 2030-12-31.")
        case _, "date-time":
            return t("Type a date and a time, such as 2030-12-31 18:30.")
    return t("Type your answer. Never give a password or a key here.")


def _bounds(asked: FormField) -> str:
    least = asked.minimum
    most = asked.maximum
    if least is not None and most is not None:
        span = t("from {least} to {most}", least=least, most=most)
    elif least is not None:
        span = t("at least {least}", least=least)
    elif most is not None:
        span = t("at most {most}", most=most)
    else:
        return ""
    if asked.kind == "text":
        return t("Characters: {span}.", span=span)
    return t("How many: {span}.", span=span) if asked.kind == "choices" else t("Allowed: {span}.", span=span)


def _problem(asked: FormField | None, draft: Draft) -> Text | str:
    if not asked or asked.kind == "boolean":
        return t("I cannot take a typed answer here, so please use the buttons.")
    match draft.problem, asked.kind:
        case "not_offered", _:
            return t("That is not among the choices.")
        case "pattern", _:
            pattern = Text.styled(spelled_out(clip(asked.pattern, DESCRIPTION_CHARS)), "code")
            return t("That does not match the server's pattern:") + " " + pattern
        case "too_little", "text":
            return t("That is too short.")
        case "too_much", "text":
            return t("That is too long.")
        case "too_little", "choices":
            return t("Those are too few.")
        case "too_much", "choices":
            return t("Those are too many.")
        case "too_little", _:
            return t("That number is too small.")
        case "too_much", _:
            return t("That number is too large.")
        case _, "integer":
            return t("That is not a whole number in plain digits.")
        case _, "number":
            return t("That is not a number in plain digits, with a point before any decimals.")
    if asked.format == "email":
        return t("That is not an email address.")
    if asked.format == "uri":
        return t("That is not a whole web address.")
    return t("That is not a real date, written as in the example.")


def _answers(need: FormNeeded) -> Text:
    fields = need.form.fields
    share = LIST_CHARS // len(fields)
    lines = []
    for number, asked in enumerate(fields, 1):
        value = need.draft.values.get(asked.name)
        shown = "—" if value is None else _worded(asked, value)
        lines.append(f"{number}. {clip(asked.title, min(share // 2, TITLE_CHARS))}: {clip(shown, share)}")
    return _block("\n".join(lines), 2 * LIST_CHARS)


def _worded(asked: FormField, value: Value) -> str:
    labels = {choice.value: choice.label for choice in asked.choices}
    if isinstance(value, bool):
        return t("Yes") if value else t("No")
    if isinstance(value, list):
        return ", ".join(labels.get(each, each) for each in value)
    return labels.get(str(value), str(value))


def _block(text: str, limit: int) -> Text:
    shown = spelled_out(text.strip()[: limit + 1])
    return Text.styled(shown if len(shown) <= limit else shown[:limit] + "…", "pre")


def _hint(text: str) -> Text:
    return Text.styled(text, "italic")
