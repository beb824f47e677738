"""A question for the person, whose answer is the call's result."""

from agent.tool import Output, ToolError, tool

MIN_OPTIONS = 2
MAX_OPTIONS = 8
MAX_QUESTION_CHARS = 1_000
MAX_OPTION_CHARS = 200


@tool(repeatable=True, trust="model")
async def ask_user(question: str, options: list[str]) -> Output:
    """Ask the user to pick one of 2-8 options, only if you cannot go on without it."""
    question = question.strip()
    one_line_options = [" ".join(option.split()) for option in options]
    distinct = tuple(dict.fromkeys(option for option in one_line_options if option))
    if not 0 < len(question) <= MAX_QUESTION_CHARS:
        raise ToolError(f"Give a question of 1 to {MAX_QUESTION_CHARS} characters.")
    if not MIN_OPTIONS <= len(distinct) <= MAX_OPTIONS:
        raise ToolError(
            f"Give {MIN_OPTIONS} to {MAX_OPTIONS} different options. Ask an open question in your answer."
        )
    if max(map(len, distinct)) > MAX_OPTION_CHARS:
        raise ToolError(f"Shorten each option to {MAX_OPTION_CHARS} characters or fewer.")
    return Output(question, options=distinct)
