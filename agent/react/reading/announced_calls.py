"""Recognises a reply that says that a tool call is coming, and then ends without one."""

import re
from collections.abc import Sequence

from agent.answers import SENTENCE_END
from agent.context import window
from agent.context.openings import parts_of
from agent.model import Aside, Request
from agent.tool import Tool
from agent.transcript import Question, Reply

NO_CALL_MADE = "You announced a step but called no tool. Call the tool now, or give the answer itself."
MAX_CHARS = 500  # a longer reply says something besides
OWN_INTENT = (
    r"I['’]ll|I will|I(?:['’]m| am)(?: now)? (?:going to|about to)|I (?:need to|have to|should)|let me"
    r"|allow me to|we need to|voy a|déjame|je vais|ich werde|lass mich|vou"
)
INTENT = rf"\b(?:{OWN_INTENT}|let['’]s|we(?:['’]ll| will))"
# Between the intent and its verb. These words would make it a refusal, a request or a habit.
BETWEEN = r" (?:(?!(?:not|never|no|you|your|know|keep|always|how)\b)[\w,]+ ){0,4}"
FINDING_OUT = (
    r"(?:(?:check(?!(?:ing)? in\b)|search|fetch|calculate?|compute?|query|retrieve?|consult|verify|convert"
    r"|multiply)(?:ing)?\b|look(?:ing)? (?:\w+ )?(?:up|into|at|for)\b|a (?:\w+ )?look\b|see (?:what|whether)"
    r"|(?:find|work|figur)\w* (?:\w+ )?out\b|(?:use|using|call\w*) .*\b(?:tool|function|calculator|\w+_\w)"
    r"|do (?:that|this|it) (?:right )?now|try again\W*$"
    # Everyday verbs count only with a definite thing to find.
    r"|(?:get|find|pull|run|read|open|grab)(?:\w?ing)? "
    r"(?:up|(?:you )?the|that|this|th[eo]se|your|current|(?:\w+ )?(?:information|data|code))\b"
    r"|busc|calcul[ae]r|vérifi|cherch|prüf|nachs|suche|berechn)"
)
ANNOUNCING = re.compile(
    rf"{INTENT}{BETWEEN}{FINDING_OUT}"
    rf"|^I(?:['’]m| am) (?:now )?(?=\w+ing\b){FINDING_OUT}"
    rf"|^(?=\w+ing\b){FINDING_OUT}.*(?:…|\.\.\.|\bnow\W?)$"
    r"|^(?:(?:one|just a|give me a) moment|please wait)(?:,? please)?(?: while I\b|\W*$)"
    r"|(?:我来|让我|我将|我会|我先|我去|我帮你|我帮您|正在|我需要)[^，]{0,12}(?:查|搜|算|调用|工具|获取|读取|看看)"
    r"|(?<!не )\b(?:проверю|посмотрю|поищу|найду|посчитаю|вычислю|узнаю|уточню|воспользуюсь|проверяю|ищу)\b"
    r"|\bдавай(?:те)? (?:я )?(?:провер|посмотр|поищ|посчита)",
    re.IGNORECASE,
)
# A courtesy that may follow an announcement.
WAITING = re.compile(
    r"(?=\D{,60}$).*(?:\b(?:moment|(?:a|one|few) seconds?|wait|hold on|stand by|shortly|let me know"
    r"|минут\w*|секунд\w*|подожд\w*)\b|稍)",
    re.IGNORECASE,
)
# An offer, a question, a plan for later or a result is an answer.
NOT_NOW = re.compile(
    r"[?？=]|(?<!for): \S|, (?:so|which) (?!I\b|we\b)"
    r"|\b(?:if|once|when|later|(?<!for )tomorrow|next time|every|если|когда)\b|如果",
    re.I,
)
QUOTED = re.compile(r'"[^"\n]*"|“[^”\n]*”|«[^»\n]*»|(?<=\w)\([^()\n]*\)|^Thought: ', re.MULTILINE)
WHETHER = re.compile(r"\b(check|see|out|verify) (?:if|when)\b", re.IGNORECASE)
# Then the words themselves are what was asked for.
ASKS_FOR_WORDS = re.compile(
    r"\b(?:translat|say|writ|rewrit|draft|repl[yi]|rephras|correct|grammar|repeat|перев|напиш|скаж)|翻译|写|说",
    re.IGNORECASE,
)


def announces_call(text: str, tools: Sequence[Tool]) -> bool:
    """Whether the text ends on what the model is about to do with a tool."""
    text = text.strip()
    if len(text) > MAX_CHARS:
        return False
    text = WHETHER.sub(r"\1 whether", QUOTED.sub("", text))
    sentences = [sentence.strip("*_ ") for sentence in SENTENCE_END.split(text) if re.search(r"\w", sentence)]
    while sentences and WAITING.match(sentences[-1]) and not ANNOUNCING.search(sentences[-1]):
        sentences.pop()
    if not sentences or NOT_NOW.search(sentences[-1]):
        return False
    return _intends_a_tool(sentences[-1], tools) or bool(ANNOUNCING.search(sentences[-1]))


def _intends_a_tool(sentence: str, tools: Sequence[Tool]) -> bool:
    """A tool's name says what it does, as in "I will remember that" or "I will set a reminder"."""
    words = {word[:6] for tool in tools for word in re.findall(r"[a-z]{5,}", tool.name.lower())}
    words |= {rf"\b{re.escape(tool.name)} th" for tool in tools}
    intent = rf"\b(?:{OWN_INTENT}){BETWEEN}`?\w*(?:{'|'.join(words)})"
    return bool(words and re.search(intent, sentence, re.IGNORECASE))


def question_end(request: Request) -> str:
    """Return the end of the question, which comes after its files, and the remarks on it."""
    question, *steps = request.messages[window.present_start(request.messages) :]
    end = parts_of(question).without_time()[-MAX_CHARS:] if isinstance(question, Question) else ""
    return "\n".join([end, *(step.own_words[-MAX_CHARS:] for step in steps if isinstance(step, Aside))])


def only_announces(text: str, request: Request) -> bool:
    """Whether the model should be asked again, because it announced a call and made none."""
    if not announces_call(text, request.tools):
        return False
    steps = request.messages[window.present_start(request.messages) :]
    writing_tools = {tool.name for tool in request.tools if tool.writes is not False}
    if any(call.tool in writing_tools for step in steps if isinstance(step, Reply) for call in step.calls):
        # "I will remind you" reports what was done. Only a further look-up is still to come.
        return bool(ANNOUNCING.search(text))
    return not ASKS_FOR_WORDS.search(question_end(request))
