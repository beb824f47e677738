"""A reply that says that a call is coming, and then ends."""

import re
from collections.abc import Sequence

from agent import window
from agent.answers import SENTENCE_END
from agent.model import Request
from agent.tool import Tool
from agent.transcript import Question, Reply

UNKEPT = "You announced a step but called no tool. Call the tool now, or give the answer itself."
MAX_CHARS = 500  # a longer reply says something besides
INTENT = (
    r"\b(?:I['’]ll|I will|I(?:['’]m| am)(?: now)? (?:going to|about to)|I (?:need|have) to|let me|let['’]s"
    r"|allow me to|we(?:['’]ll| will| need to)|voy a|déjame|je vais|ich werde|lass mich|vou)\b"
)
FINDING_OUT = (
    r"\b(?:check|look|search|fetch|find|calculat|comput|quer(?:y|ie)|retriev|consult|verify|convert|multiply"
    r"|(?:get|gett|pull|run|runn|read|open|call)(?:ing)?\b|(?:use|using) .*\b(?:tool|function|calculator)"
    r"|work (?:\w+ )?out|busc|calcul|vérifi|cherch|prüf|nachs|such|berechn)"
)
ANNOUNCING = re.compile(
    rf"{INTENT} (?:[\w,]+ ){{0,2}}(?:{FINDING_OUT})"
    rf"|^I(?:['’]m| am) (?:now )?(?=\w+ing\b)(?:{FINDING_OUT})"
    rf"|^(?=\w+ing\b)(?:{FINDING_OUT}).*(?:…|\.\.\.|\bnow\W?)$"
    r"|(?:我来|让我|我将|我会|我先|我去|我帮你|我帮您|正在|我需要).{0,12}(?:查|搜|算|调用|获取|读取|看看)"
    r"|\b(?:проверю|посмотрю|поищу|найду|посчитаю|вычислю|узнаю|уточню|воспользуюсь|проверяю|ищу)\b"
    r"|\bдавай(?:те)? (?:я )?(?:провер|посмотр|поищ|посчита)",
    re.IGNORECASE,
)
WAITING = re.compile(r"\b(?:moment|second|wait|hold on|stand by|минут\w*|секунд\w*|подожд\w*)\b|稍", re.I)
# An offer, a question or a plan for later is an answer.
NOT_NOW = re.compile(r"[?？]|\b(?:if|once|when|later|tomorrow|next time|every|если|когда)\b|如果", re.I)
# Then the words themselves are what was asked for.
ASKS_FOR_WORDS = re.compile(
    r"\b(?:translat|say|writ|rewrit|draft|repl[yi]|rephras|correct|grammar|repeat|перев|напиш|скаж)|翻译|写|说",
    re.IGNORECASE,
)


def promise(text: str, tools: Sequence[Tool]) -> bool:
    """Whether the text ends on what the model is about to do with a tool."""
    if len(text := text.strip()) > MAX_CHARS:
        return False
    sentences = [sentence.strip("*_ ") for sentence in SENTENCE_END.split(text) if re.search(r"\w", sentence)]
    while sentences and len(sentences[-1]) < 60 and WAITING.search(sentences[-1]):
        if ANNOUNCING.search(sentences[-1]):
            break
        sentences.pop()
    if not sentences or NOT_NOW.search(last := sentences[-1]) or re.search(r"=|: \S", last):
        return False
    # A tool's name says what it does: "I will remember that", "I will set a reminder".
    words = {word[:6] for tool in tools for word in re.findall(r"[a-z]{5,}", tool.name.lower())}
    doing = words and re.search(rf"{INTENT} (?:\w+ ){{0,3}}`?\w*(?:{'|'.join(words)})", last, re.IGNORECASE)
    return bool(doing or ANNOUNCING.search(last))


def unkept(text: str, request: Request) -> bool:
    if not promise(text, request.tools):
        return False
    question, *steps = request.messages[window.present_start(request.messages) :]
    errands = {tool.name for tool in request.tools if tool.writes is not False}
    if any(call.tool in errands for step in steps if isinstance(step, Reply) for call in step.calls):
        # "I will remind you" reports what was done. Only a further look-up is still to come.
        return bool(ANNOUNCING.search(text))
    asked = window.unstamped(question) if isinstance(question, Question) else ""
    return not ASKS_FOR_WORDS.search(asked[-MAX_CHARS:])
