"""Faults that were seen in public files, tried in other languages and shapes."""

import datetime

import pytest

from tests.agent.documents.tables.test_exports import column
from tests.agent.documents.tables.test_guesses import about, book_rows
from tests.agent.documents.tables.test_layouts import found


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("-50,00 sek|1 200,00 sek", ["-50,00 sek", "1 200,00 sek"]),
        ("SEK 50|SEK 7", [50, 7]),
        ("120 DKK|35 DKK", [120, 35]),
        ("12 m|7 m", [12, 7]),
        ("12 с|7 с", ["12 с", "7 с"]),
        ("300 MAD|25 MAD", ["300 MAD", "25 MAD"]),
        ("0|1|2|3+", [0, 1, 2, "3+"]),
        ("10 €|50 €|100+ €", [10, 50, "100+ €"]),
        ("<5|12|40|>90", ["<5", 12, 40, ">90"]),
        ("18-|30|65+", [-18, 30, "65+"]),
    ],
)
def test_money_measures_and_bands(cells, values):
    assert column("Värde", "Vad;Värde" + "".join(f" / x;{cell}" for cell in cells.split("|"))) == values


@pytest.mark.parametrize(
    "text",
    [
        "Ciudad;Año;N / Lugo;2019;40 / Vigo;2021;22 / Soma;2020;31 / Media;2020;9",
        "Фирма;N / Альфа;120 / Итого Плюс;75 / Всего понемногу;14 / Среднее звено;60",
        "Name,Team,N / Ali,Reds,14 / Jumlah Said,Reds,9 / Darunter,Blues,3 / Kokku,Blues,40",
        "Talla;Curso;N / Baja;2018;12 / Alta;2020;30 / Media;2019;17",
        "Land;Jahr;N / Bayern;2020;70 / Bayern;2021;72 / Gesamt;2020;500 / Gesamt;2021;500 / Gesamt;2022;501",
        "地区,年份,N / 合计,2019,1000 / 合计,2020,1001 / 合计,2021,1002 / 北京,2019,70 / 北京,2020,71",
        "Pos,Club,N / 1,Ajax,30 / 2,Total FC,30 / 3,PSV,12",
        "Kund;Nr;N / Ek;100;7 / Ask;200;4 / Summa AB;300;9",
    ],
)
def test_a_name_takes_no_row_out(text):
    assert len(column("N", text)) == text.count(" / ")


@pytest.mark.parametrize(
    "text",
    [
        "Auftrag;N;Laden / \t7701;5;Inn / \t7702;8;Bus / \t7703;2;Zoo",
        "单号,时间,N / 7701\t,10:00\t,5 / 7702\t,11:00\t,8 / 7703\t,12:00\t,2",
        "Ref,Ref2,N / 7701\tA,9\tB,5 / 7702\tA,9\tB,8 / 7703\tA,9\tB,2",
        "Уважаемый клиент, спасибо. / " * 30 + "Дата;N / 1.5.26;5 / 2.5.26;8 / 3.5.26;2",
        "ご案内 / " * 90 + "日付,N / 2026/5/1,5 / 2026/5/2,8 / 2026/5/3,2",
        "Aviso / " * 12 + "Fecha|Texto|N / 1/5/26|a|5 / 2/5/26|b|8 / 3/5/26|c|2",
        '"Día" ;"N" / "lunes" ;"5"  / "martes"\t;"8"\t / "jueves" ;"2" ',
        '"Jour", "Texte", "N" / "lun" , "a, b" , "5" / "mar" , "c, d" , "8" / "jeu" , "e, f" , "2"',
        "Tag;Text;;;Wer;N / Mo;Miete;;;Ann;5 / Di;Brot;;;Bob;8 / Mi;Tee;;;Cy;2",
        "Päivä,Summa,,Saaja,N / 1.5.26,40,,Ann,5 / 2.5.26,7,,Bob,8 / 3.5.26,9,,Cy,2",
    ],
)
def test_a_table_is_found_whole(text):
    [(names, *rows)] = found(text).values()
    assert [row[names.index("N")] for row in rows] == [5, 8, 2]


@pytest.mark.parametrize(
    "text",
    [
        "03.05.2026;Miete;;;-700,00;EUR / 04.05.2026;Lohn;;;2100,00;EUR / 05.05.2026;Brot;;;-3,10;EUR",
        "2026年5月3日,家賃,ATM,-700 / 2026年5月4日,給与,1234,2100 / 2026年5月5日,パン,5678,-3",
        "3 May 2026,Rent,n/a,-700 / 4 May 2026,Pay,12,2100 / 5 May 2026,Bread,13,-3",
        "NL01BANK0123,Huur,GEEN,-700 / NL01BANK0123,Loon,8812,2100 / NL01BANK0123,Brood,8813,-3",
        "Ann,Oslo,,,Red,4 / Bob,Rome,,,Blue,9 / Cy,Bern,,,Red,2",
    ],
)
def test_a_first_payment_is_no_header(text):
    [(names, *rows)] = found(text).values()
    assert names[0] == "column 1" and len(rows) == 3


@pytest.mark.parametrize("stray", [";;; / ;;7; / ", ";;; / ;voir note;; / ", ";;;x / "])
def test_a_stray_cell_cuts_no_list(stray):
    text = f"Code;Nom;N;M / A1;Blé;4;1 / A2;Orge;9;2 / {stray}B1;Lin;; / B2;Riz;3;8 / B3;Maïs;5;6"
    [(_, *rows)] = found(text).values()
    assert [row[0] for row in rows if row[0]] == ["A1", "A2", "B1", "B2", "B3"]


@pytest.mark.parametrize("year", ["2024p", "2024 r", "2024¹", "2024 1)", "2024**", "2024 (vorl.)", "2024年"])
def test_a_year_with_a_mark_names_a_column(year):
    assert book_rows(["Land", 2025, year, 2023], ["Tirol", 9, 8, 3], ["Wien", 4, 7, 5])[0][2] == year


@pytest.mark.parametrize(
    "facts",
    [
        ["Счёт", "40817810000000000001", "Валюта", "RUB", "Клиент", "Иванов"],
        ["Titular", "Ana", None, "Moneda", "EUR"],
        ["户名：张三", None, "账号：6200", None, "币种：人民币"],
    ],
)
def test_facts_stay_above_the_header(facts):
    header = ["Fecha", "Texto", "Quién", "Debe", "Haber", "Resto"]
    assert book_rows(facts, header, ["4.5.26", "a", "b", 5, 1, 4], ["5.5.26", "c", "d", 2, 3, 3])[0] == header


@pytest.mark.parametrize(
    "facts",
    [
        [["Einheit", "Index", "Prozent"], ["Anzahl Werte", 400, 400]],
        [["Unité", "indice", "%"], ["Fréquence", "mois", "mois"], ["Début", 1990, 1995], ["Obs.", 400, 380]],
    ],
)
def test_facts_under_the_header_are_no_data(facts):
    data = [[datetime.date(2026, month, 1), 100 + month, 2.5] for month in (1, 2, 3)]
    assert [row[1] for row in book_rows(["Reihe", "A", "B"], *facts, *data)[1:]] == [101, 102, 103]


@pytest.mark.parametrize(
    "foot",
    [
        ";Обороты по дебету;-71,50 / ;Обороты по кредиту;340,00",
        "31.5.26;Käive;-71,50 / 31.5.26;Käive;340,00",
    ],
)
def test_turnover_is_left_out_or_pointed_out(foot):
    text = f"Päev;Tekst;N / 1.5.26;a;-60,00 / 2.5.26;b;300,00 / 3.5.26;c;-11,50 / 4.5.26;d;40,00 / {foot}"
    assert column("N", text) == [-60, 300, -11.5, 40] or "may be totals" in about(text)


@pytest.mark.parametrize(
    "frame", ["// export / {}", "Отчёт за май / Склад 2 /  / {} /  / Конец", "~~~ / {} / ~~~", "\t\t / {}"]
)
@pytest.mark.parametrize("delimiter", "\t;,")
def test_a_table_in_a_text_file(frame, delimiter):
    text = frame.format("Товар|Цвет|N / Чай|а|5 / Сыр|б|8 / Мёд|в|2".replace("|", delimiter))
    assert column("N", text, ".txt") == [5, 8, 2]
