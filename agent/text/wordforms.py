"""The one form under which a word is found, in English and Russian."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

MIN_STEM = 3
TOO_COMMON = """
a about am an and any are as at be been being but by can could d did do does for from had has have he her
him his how i if in into is it its ll m me my of on or our re s she should so some t than that the their
them then there these they this those to us ve was we were what when where which who why will with would
you your
а бы был была были было быть в вам вас во вы где да для до его ее ему если же за и из или им их к как ко
когда кто ли меня мне мой мы на нам нас не но ну о об он она они оно от по при про с со так там тебе тебя
то ты у уже что чтобы эта эти это этот я
的 了 是 在 我 你 他 她 它 们 这 那 吗 呢 吧 啊 和 有 不 个 么 什 也 就 都
"""
# What no stemmer joins. The first of each group stands for the rest.
IRREGULAR = """
begin began begun, break broke broken, bring brought, build built, buy bought, catch caught,
choose chose chosen choice, come came, deal dealt, draw drew drawn, drink drank drunk, drive drove driven,
eat ate eaten, fall fell fallen, feed fed, feel felt, fight fought, find found, fly flew flown,
forget forgot forgotten, freeze froze frozen, get got gotten, give gave given, go goes went gone,
grow grew grown, hang hung, hear heard, hide hid hidden, hold held, keep kept, know knew known, lead led,
learn learnt, leave left, lend lent, lose lost, make made, mean meant, meet met, pay paid payment,
ride rode ridden, ring rang rung, rise risen, run ran, say said, see saw seen, seek sought, sell sold,
send sent, shoot shot, show shown, sing sang sung, sit sat, sleep slept, speak spoke spoken, spend spent,
stand stood, steal stole stolen, swim swam swum, take took taken, teach taught, tell told, think thought,
throw threw thrown, understand understood, wake woke woken, wear wore worn, win won, withdraw withdrew
withdrawn, write wrote written, agree agreement, decide decision, deliver delivery, cancel cancellation,
child children, person people, man men, woman women, foot feet, tooth teeth, mouse mice, wife wives,
knife knives, shelf shelves, half halves, bus buses, analysis analyses, index indices,
человек люди людей людям людьми людях, ребенок дети детей детям детьми детях, год лет,
день дня дню днем дне дни дней дням днями днях, деньги денег, друг друзья друзей друзьям друзьями,
мать матери матерью, дочь дочери дочерью дочерей, сын сыновья сыновей, имя имени именем имена имен,
время времени временем, пес пса псу псом, сон сна сну сном, окно окон, письмо писем,
идти иду идет идем идут шел шла шли, пойти пойду пойдет пошел пошла пошли,
найти найду найди найдет нашел нашла нашли, прийти приду придет пришел пришла пришли,
ехать еду едет едем едут, поехать поеду поедет поедем поедут, взять возьму возьми возьмет возьмем,
купить куплю покупать покупаю покупал покупали покупка покупки покупку, искать ищу ищет ищем ищи,
платить плачу заплатить заплатил заплатила заплатили оплатить оплатил оплатила оплатили оплата оплату оплаты,
писать пишу пишет написать напиши написал написала написали, сказать скажу скажи скажет,
звать зовут звали, жить живу живет живем живут жил жила жили, любить люблю, хотеть хочу хочет хотим
"""
COMMON = frozenset(TOO_COMMON.split())
_BASES = {form: forms[0] for forms in map(str.split, IRREGULAR.split(",")) for form in forms}
_FLEETING_VOWEL = re.compile(r"(?<=\w[бвгджзклмнпрстфхцчшщ])[ое](?=[кц]$)")  # подарок, подарка


def stem(word: str) -> str:
    """Of a word in lower case and in one script."""
    if "а" <= word[0] <= "я":
        return _russian(_BASES.get(word, word))
    if not word.isascii() and word[0] < "\u0370":
        word = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word))
    return _stemmer("english")(_BASES.get(word) or _BASES.get(word.removesuffix("s"), word))


def _russian(word: str) -> str:
    """Stemmed until nothing changes: once leaves "кредита" as "кредит", but takes that for a verb."""
    cut = _stemmer("russian")
    word = cut(word)
    while MIN_STEM <= len(shorter := cut(word)) < len(word):
        word = shorter
    return _FLEETING_VOWEL.sub("", word)


@cache
def _stemmer(language: str) -> Callable[[str], str]:
    import Stemmer  # type: ignore[import-not-found]

    stem_word: Callable[[str], str] = Stemmer.Stemmer(language, 0).stemWord  # its cache is not for threads
    return stem_word
