"""What people call the parts of a table. A word is evidence, never proof."""

import re


def _any(words: str, unspaced: str = "") -> re.Pattern[str]:
    """Match whole words, in which _ is a space, a hyphen or nothing. `unspaced` ones match anywhere."""
    spaced = "|".join(words.split()).replace("_", "[ -]?")
    either = "|".join([rf"(?<![^\W\d_])(?:{spaced})(?![^\W\d_])", *unspaced.split()])
    return re.compile(either, re.IGNORECASE)


TOTAL = _any(
    r"""(?:grand|sub|sous|sotto|sum)_tota(?:l[es]?|al) tota(?:l(?:[est]|es|i)?|al|ux)(?:_g[eé]n[eé]?rale?)?
    total_geral sum(?:a|ma|me|men)? (?:zwischen|gesamt|end|teil)summe gesamt(?:betrag|ergebnis)? insgesamt
    ergebnis overall somme somma soma (?:eind)totaal (?:del|mellem)sum(?:ma)? i_alt yhteensä välisumma kokku
    razem ogółem łącznie celkem (?:mezi)?součet spolu ukupno skupaj összesen végösszeg (?:ara_|genel_)?toplam
    iš_viso kopā jumlah tổng(?:_cộng)? σύνολο (?:под|общий_|промежуточный_)?итог[ои]? всего сумма разом
    [ув]сього підсумок общо укупно барлығы (?:ال)?مجموع (?:ال)?[إا]جمالي جمع(?:_کل)? סה["״]כ סך_הכל
    (?:carried|brought)_forward (?:amount|balance)_due übertrag apyvarta обороты Σ ∑ 計 计""",
    "[合总總小共累総][计計] [总總総][额額和数數] 합계 소계 총계 총합 รวม(?:ทั้งหมด|ทั้งสิ้น)? कुल",
)
AVERAGE = _any(
    """average avg mean median durchschnitt mittelwert moyenne promedio m[eé]dia gemiddelde średnia
    средн(?:ее|яя|ий)""",
    "平均值? 평균",
)
BALANCE = _any(
    r"""(?:opening|closing|starting|beginning|ending|previous|new|final)_balance
    (?:balance_)?(?:brought|carried)_forward balance(?:_[bc]/?[fd])?
    (?:anfangs|end|schluss)?saldo(?:_(?:ini[cz]iale?|finale?|anterior))?
    (?:alter_|neuer_)?kontostand solde(?:_(?:initial|final))?
    (?:входящий_|исходящий_)?остаток(?:_на_(?:начало|конец)(?:_периода)?)?""",
    "(?:期[初末])?[余餘][额額](?![一-鿿]) 残高",
)
ALL = _any("all alle everything combined world tous tout todos tutti все весь", "全[部体體国國年] 所有")
OF_WHICH = _any(
    r"of_which thereof davon darunter dont di_cui w_tym в_том_числе в_т\.\s?ч из_них", "其中 うち"
)
FOOTNOTE = re.compile(r"[*†‡#※©¹²³]|\(?\w\) |\w+ ?(: |：).|.*。$")
PAGE = re.compile(r"(page|seite|página|стр\w*)\W*\d|第.*[页頁]|continued", re.IGNORECASE)
IDENTIFIER = _any(
    r"""id no nr № \# code sku ref version release section clause chapter paragraph wbs pos position step
    zip post_code plz (?:tele)?phone tel mobile telefon teléfono téléphone abschnitt kapitel ziffer versión
    versione versão sección код номер пункт раздел версия артикул индекс телефон""",
    "[编編序番][号號] 版本 章[节節] [条條]款 [电電][话話] 邮编",
)
COUNT = re.compile(r"(no\.?|number|#) of\b", re.IGNORECASE)
DURATION = _any(
    r"""durations? hours hrs elapsed length spent worked overtime runtime lap pace break dauer stunden std
    arbeitszeit pause durée heures duración horas durata ore duração uren duur длительность
    продолжительность час(?:ы|ов) отработано""",
    "[时時][长長] 工[时時] [用耗][时時] 所要時間 [作労勤][業働務]時間",
)
TIME_UNITS = {
    "days": "d|days?|tage?|jours?|días?|д|дн[яей]*|день|天",
    "hours": "h|hrs?|hours?|std|stunden?|heures?|horas?|ч|час(?:а|ов)?|小[时時]|時間|시간",
    "minutes": r"m|mins?|minut(?:e[sn]?|os?)|м|мин(?:ут[аы]?)?|分[钟鐘]?|분|(?<=h\d\d)$",
    "seconds": "s|secs?|second(?:e?s)?|sek(?:unden?)?|с|сек(?:унд[аы]?)?|秒|초",
}
SPAN_PARTS = [rf"(?:(?P<{name}>\d+(?:[.,]\d+)?) ?(?:{unit})\.?,? ?)?" for name, unit in TIME_UNITS.items()]
SPAN = re.compile("[-+−]?(?:PT)?" + "".join(SPAN_PARTS), re.IGNORECASE)  # such as 1h 30m
# Some banks write a date as 2026:05:04.
CLOCK = re.compile(
    r"[-+−]?(?:(\d+) days?,? )?(?!20\d\d:[01]\d:)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?h)?"
)
DRAWN_LINE = re.compile(r"[-=_*`~ ]{3,}(csv|tsv)?")
NO_NAME = re.compile(r"\W*|[(\[].*[)\]]|(units?|einheit|ед\. ?изм\.?|[单單]位):?", re.IGNORECASE)
NO_VALUE = re.compile(r"[-–—?.:…*x ]*|n/?a|nan|null|none|tb[ad]|[#=].+", re.IGNORECASE)
WORD = re.compile(r"(?<!#)\b(?!(?i:none|null|nan)\b)[^\W\d]{3}")  # which a mark for no value is not
YEAR = re.compile(r"(19|20)\d\d ?([*†‡⁰¹²³⁴-⁹⁽⁾]+|[(\[]\w+[)\]])?")  # it may have a footnote's mark
DATE = re.compile(r"\d{1,4}([-./ ])(\d\d?|[^\W\d]{3})\1\d{1,4}(?!\d).*|\d+[年년] ?\d+[月월] ?\d+[日일].*")
PERIOD = re.compile(rf"(?<!\d)(?:1[89]|20)\d\d(?!\d)|^{DATE.pattern}")


def is_identifier(name: str) -> bool:
    """Whether a column of this name holds ids or codes."""
    last = re.split(r"[\s_]+|(?<=\w)\.(?=\w)", name)[-1]
    return bool(IDENTIFIER.search(last)) and not COUNT.match(name)


def bare(text: str) -> str:
    """Strip what decorates a label: a colon, stars, a unit in brackets, spaces between ideographs."""
    return re.sub(r"(?<=.)(\(.*\)|（.*）)$|(?<=[一-鿿])\s+", "", text.strip(":： ")).strip(" :：*=-_.()")
