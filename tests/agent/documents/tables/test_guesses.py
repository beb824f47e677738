"""Data stays as it is unless there is proof, and each guess is shown and can be undone."""

import csv
import datetime
import io
import json
import random

import pytest

from agent.documents.reader import parse
from agent.documents.tables import tabulate
from agent.documents.tables.grid import Sheet
from tests.agent.documents.tables.test_exports import column
from tests.agent.documents.tables.test_layouts import found, read
from tests.fakes import samples

NAMES = ["Davon Hill", "Razem", "Dont know", "Media", "Total", "Total Wine", "Average", "Balance", "Max"]
NAMES += ["All", "Ann", "Bob, Jr.", 'The "Inn"', "Opening balance", "Note", "Sum 41", "a;b", "two\nlines"]


def about(text):
    [table] = read(text)[1]
    return table.about


def book_rows(*rows):
    [table] = parse("a.xlsx", samples.xlsx(S=list(rows))).tables
    return json.loads(table.json)


@pytest.mark.parametrize("seed", range(300))
def test_a_rectangular_csv_has_the_rows_that_python_reads(seed):
    chance = random.Random(seed)
    makers = {
        "Name": lambda n: chance.choice(NAMES),
        "Kind": lambda n: chance.choice([*NAMES, "", ""]),
        "Year": lambda n: str(2001 + n),
        "Id": lambda n: str(n + 1),
        "Day": lambda n: f"2026-05-{n + 1:02}",
        "Band": lambda n: chance.choice(["0-17", "18-64", "65+", "$90,000+"]),
        # No sum or mean of these comes out.
        "Count": lambda n: str(chance.randrange(10**6, 10**8)),
        "Price": lambda n: chance.choice(["", *[f"{chance.uniform(-1e5, 1e5):.2f}"] * 3]),
    }
    names = chance.sample(list(makers), chance.randint(2, 6))
    cells = [[makers[name](n) for name in names] for n in range(chance.randint(1, 25))]
    delimiter = chance.choice(",;\t")
    data = samples.csv([names, *filter(any, cells)], delimiter)
    header, *lines = csv.reader(io.StringIO(data.decode()), delimiter=delimiter)

    def value(name, cell):
        return float(cell) if cell and name in ("Year", "Id", "Count", "Price") else cell or None

    [table] = parse("a.csv", data).tables
    assert json.loads(table.json) == [header, *(list(map(value, header, line)) for line in lines)]
    assert json.loads(table.raw) == [header, *lines]


@pytest.mark.parametrize("currency", ["SEK", "NOK", "S"])
def test_money_is_no_duration(currency):
    values = column("Spent", f"Shop;Spent / Inn;70,00 {currency} / Bus;8,50 {currency}")
    assert list(map(abs, values)) == [70, 8.5]


def test_a_lone_letter_is_time_only_under_a_durations_name():
    assert column("Flat", "Who,Flat / Ann,3d / Bob,12d") == ["3d", "12d"]
    assert column("Duration", "Who,Duration / Ann,3d / Bob,12d") == [72, 288]


@pytest.mark.parametrize("name", ["Razem", "Dont know", "Davon Pike", "Media", "Closing balance"])
def test_a_word_alone_gives_only_a_note(name):
    text = f"Id,Party,N / 101,Greens,40 / 102,Centre,27 / 103,{name},9"
    assert column("N", text) == [40, 27, 9]
    assert f"may be totals, so check before you add them: '103 {name} 9'" in about(text)


def test_years_and_ids_prove_nothing():
    assert column("N", "Year,Kind,N / 1999,Art,7 / 2001,Law,4 / 2000,Media,1") == [7, 4, 1]
    assert column("N", "Code,Firm,N / 10,Esso,7 / 20,Eni,4 / 30,Total,1") == [7, 4, 1]


def test_a_series_that_is_named_total_keeps_every_year():
    starts = {"Chad,TCD": 37, "IDA total,IDA": 5200, "Peru,PER": 81}
    lines = [f"{area},{1990 + n},{start * 1.07**n:.1f}" for area, start in starts.items() for n in range(12)]
    assert len(column("N", " / ".join(["Area,Key,Year,N", *lines]))) == 36


def test_a_name_that_begins_as_of_which_does_not_spoil_a_true_total():
    assert column("N", "Who,N / Ann,14 / Davon Pike,22 / Cy,9 / Total,45") == [14, 22, 9]


@pytest.mark.parametrize("payee", ["", "Bank"])
def test_turnover_is_a_total_of_one_side(payee):
    foot = (
        f"9.3.26,{payee},Umsatz,71.50,D / 9.3.26,{payee},Umsatz,340.00,K / 9.3.26,{payee},Endsaldo,273.50,K"
    )
    payments = f"1.3.26,{payee},Anfangssaldo,5.00,K / 1.3.26,Inn,Card,60.00,D / 2.3.26,Firm,Pay,300.00,K"
    payments += " / 3.3.26,Bus,Card,11.50,D / 4.3.26,Al,Gift,40.00,K"
    assert column("N", f"Day,Who,Text,N,Side / {payments} / {foot}") == [60, 300, 11.5, 40]


def test_balances_leave_only_if_the_payments_lead_from_one_to_the_other():
    text = "Text,Out,In,Left / Opening balance,,,50 / Inn,20,,30 / Pay,,7,37 / Closing balance,,,{}"
    assert column("Left", text.format(37)) == [30, 37]
    assert column("Left", text.format(99)) == [50, 30, 37, 99]


def test_an_open_ended_band_keeps_its_plus():
    text = 'Income,N / "$20,000",3 / "$40,000",8 / "$150,000+",2'
    assert column("Income", text)[-1] == "$150,000+"
    assert column("N", "Who;N / a;12,50+ / b;3,00-") == [12.5, -3]


def test_the_text_has_cells_as_written_and_conversions_are_told():
    pages, [table] = read("Who;N / a;(1.200,50) / b;7,00 CR / c;120*")
    assert pages == ['Who,N\na,"(1.200,50)"\nb,"7,00 CR"\nc,120*\n']
    assert "'(1.200,50)' as -1200.5, '7,00 CR' as -7.0, '120*' as 120" in table.about
    assert "raw=True" in table.about


@pytest.mark.parametrize(
    "text",
    [
        "Order,N,Shop / 77001\t,5,Inn, / 77002\t,8,Bus, / 77003\t,2,Zoo,",
        "".join(f"Remark {letter} / " for letter in "abcdefghijklmnop") + "Shop;N / Inn;5 / Bus;8 / Zoo;2",
        'Shop,N,Unit / "Inn" ,"5"\t,HKD / "Bus\nstop"\t,"8" ,HKD / "Zoo","2"\t,HKD',
        'Shop,N / "The" Inn,5 / 9" pizza,8 / Zoo,2',
    ],
)
def test_padding_and_preambles_do_not_hide_the_delimiter(text):
    assert column("N", text) == [5, 8, 2]


@pytest.mark.parametrize("delimiter", "\t;,")
@pytest.mark.parametrize(
    "frame", ["# From the till / {}", "{} /     / ", "```csv / {} / ```", "Sales /  / {}"]
)
def test_a_table_in_a_text_file(frame, delimiter):
    text = frame.format("Shop|N / Inn|5 / Bus|8 / Zoo|2".replace("|", delimiter))
    assert column("N", text, ".txt") == [5, 8, 2]


@pytest.mark.parametrize(
    "text", ["Dear Ann, / Thanks, and see you. / Yours, Bob", "if (a) { / \tb(); / \tc(); / \td(); / }"]
)
def test_prose_and_code_are_no_table(text):
    assert read(text, ".txt") is None


@pytest.mark.parametrize("header", ["", "Day,N,,,Payee,Left / "])
def test_empty_columns_do_not_part_a_payment_from_its_payee(header):
    [table] = found(f"{header}4/5/26,-3.10,,,Inn,6.90 / 5/5/26,2.00,,,Al,8.90").values()
    assert table[1:] == [["4/5/26", -3.1, "Inn", 6.9], ["5/5/26", 2, "Al", 8.9]]


def test_a_stray_cell_begins_no_table():
    text = "Key,Name,N / K1,Ports,71 / K2,Docks, / ,, / ,,72 / L1,Farms, / L2,Barns, / M1,Mills,90"
    assert column("Key", text) == ["K1", "K2", None, "L1", "L2", "M1"]


@pytest.mark.parametrize("first", ["20260504;Inn;ATM;7,10", "04.05.2026;Inn;ATM;7", "Mon;Inn;ATM;7,10"])
def test_one_word_above_numbers_makes_no_header(first):
    day = first.partition(";")[0]
    assert column("column 2", f"{first} / {day};Bus;5512;2 / {day};Zoo;5513;9") == ["Inn", "Bus", "Zoo"]


@pytest.mark.parametrize("year", ["2019 *", "2019†", "2019 (p)", "2019[1]"])
def test_a_year_with_a_footnote_names_a_column(year):
    header = ["Line", "2021", year, "2017"]
    assert book_rows(header, ["Tram", 9, 8, 3], ["Bus", 4, 7, 5])[0] == header


@pytest.mark.parametrize(
    "facts", [["Card", "4000000000000002", "Held by", "Ann"], ["Owner", "Ann", "Kind", "Giro"]]
)
def test_a_line_of_facts_is_no_part_of_the_header(facts):
    header = ["Day", "Text", "Payee", "In", "Out", "Left"]
    assert book_rows(facts, header, ["4 May", "a", "b", 5, 1, 4], ["5 May", "c", "d", 2, 3, 3])[0] == header


@pytest.mark.parametrize("period", ["{} Q1", "Mar-{}", "{}"])
def test_rows_that_describe_a_series_are_no_data(period):
    facts = [["Source", "Survey", "Census"], ["Observations", 284, 284], ["Key", "AB1", "AB2"]]
    data = [[period.format(year), year / 20, 7.5] for year in (2020, 2021, 2022)]
    _, *rows = book_rows(["Title", "Prices", "Wages"], *facts, *data)
    assert [row[1] for row in rows] == [101, 101.05, 101.1]


def test_a_workbooks_raw_cells_are_untouched():
    cells = [["Report", ""], ["Day", " N "], [datetime.date(2026, 5, 4), "1,5"], ["Total", 0.25]]
    [table] = parse("a.xlsx", samples.xlsx(S=cells)).tables
    assert json.loads(table.raw) == [["Report", ""], ["Day", " N "], ["2026-05-04", "1,5"], ["Total", 0.25]]


def test_a_sum_in_many_columns_is_beyond_chance_wherever_it_stands():
    text = (
        "Field,N,A,B,C / Law,90,11,52,27 / Arts,713,204,311,198 / Music,301,100,102,99 / Film,412,104,209,99"
    )
    assert column("N", f"{text} / Sport,55,5,20,30") == [90, 301, 412, 55]


@pytest.mark.parametrize(
    ("text", "stray"),
    [
        ("Day,N" + " / 4.5.26,7" * 5 + " / Cost,9", "Cost 9"),
        ("Line,N,M / Tram,4,7 / Series,ABCD,EFGH / Bus,9,1", "Series ABCD EFGH"),
        ("Tax,N,M / Oil,4,7 / Transport,, / Cars,9,1", "Transport"),
    ],
)
def test_a_row_that_is_unlike_the_rest_stays_and_is_pointed_out(text, stray):
    assert len(column("N", text)) == text.count(" / ")
    assert f"may be headings, remarks or summaries: {stray!r}." in about(text)


def test_a_joined_header_is_told_and_shown_as_it_was_written():
    text = "Shop,Sales,,Costs, / ,May,June,May,June / Inn,1,2,3,4"
    assert read(text)[0] == [text.replace(" / ", "\n") + "\n"]
    assert "joined from 2 rows" in about(text)


def test_columns_that_a_program_numbered_and_yen_from_shift_jis():
    assert column("3", "0,1,2,3 / 0.5,7.25,1.5,9.75") == [9.75]
    assert column("N", 'Shop,N / Inn,"\\7,000" / Bus,\\210') == [7000, 210]


def test_indented_labels_stay_with_their_figures():
    text = "Crop,,,1983,1984 / of which:,wheat,,..,19 / of these:,spelt,,..,2 / ,oats,,..,7"
    assert list(found(text)) == [""]


def test_two_headings_in_a_row_make_one_section():
    text = "Quarter,N,M / Wales / W92 / Q1,4,7 / Q2,9,1 / Q3,2,2 / Q4,8,5"
    assert set(column("section", text)) == {"Wales / W92"}


def test_a_total_of_one_row_is_not_said_to_be_wrong():
    assert "do not add up" not in about("Fund,N / Bonds,3.50 / Total,3.50")


@pytest.mark.parametrize(
    "text",
    [
        "Who,N,A,B / Ann,7123,4567,2891 / Bob,0,0,0 / Cy,7123,4567,2891 / Di,5,6,7",
        "Party,N,A,B / Greens,1,20,24 / Centre,10,3,0 / Razem,11,13,13",
        "Who,N,A,B / Di,4,14,29 / Balance,15,11,3 / Eve,19,22,30",
        "Who,N / Ann,1 / Bob,3 / ,4 / Cy,2",
    ],
)
def test_a_sum_that_may_be_chance_takes_no_row_out(text):
    assert len(column("N", text)) == text.count(" / ")


def test_a_row_with_a_bold_label_may_be_a_total():
    rows = [["Area", "N", "M"], ["North", 95, 37], ["Alder", 52, 36], ["Birch", 28, 38], ["Cedar", 9, 35]]
    [table] = tabulate([Sheet("", rows, bold={(1, 0)})])[1]
    assert json.loads(table.json) == rows
    assert "may be totals, so check before you add them: 'North 95 37'." in table.about


def test_a_maximum_under_a_total_stays_and_is_pointed_out():
    text = "Item,N / a,10 / b,20 / c,60 / Total,90 / Average,30 / Max,60"
    assert column("N", text) == [10, 20, 60, 60]
    assert "check before you add them: 'Max 60'." in about(text)


def test_a_sentence_between_rows_names_no_section():
    text = "Day,N,M / Pending ones are not shown. / Posted / Mon,4,7 / Tue,9,1 / Wed,2,2 / Thu,8,5"
    assert set(column("section", text)) == {"Posted"}


def test_a_grid_of_small_tables_under_one_header():
    text = "May,,,June, / Item,N,,Item,N / Fig,1,,Fig,2 /  / July,,,, / Item,N,,, / Fig,3,,,"
    assert {name: table[1:] for name, table in found(text).items()} == {
        "May": [["Fig", 1]],
        "July": [["Fig", 3]],
        "June": [["Fig", 2]],
    }


def test_a_date_with_colons_is_no_duration():
    assert column("Day", "Day,N / 2026:05:04,7 / 2026:05:11,9") == ["2026:05:04", "2026:05:11"]


def test_a_preamble_with_one_wider_line_is_no_table():
    facts = "Auszug;Mai / Konto;Giro / Bank;Alder / Kunde;Ann / Saldo;15,00;EUR"
    assert list(found(f"{facts} /  / Tag;Wer;N;Rest / Mo;Inn;5;10 / Di;Bus;8;2")) == [""]


def test_an_amount_alone_in_its_row_is_pointed_out():
    assert "remarks or summaries: '76'." in about("Who,N,End / Ann,5, / Bob,8, / ,,76")


def test_a_longer_word_that_begins_as_a_balance_earns_no_note():
    assert "may be totals" not in about("商户,方式,N / 甲,余额宝,5 / 乙,现金,8 / 丙,余额宝,2")


def test_turnover_that_does_not_add_up_is_pointed_out():
    text = "Data,Kas,N / 1.5.26,Inn,60 / 2.5.26,Bus,11 / 31.5.26,Apyvarta,800 / 31.5.26,Apyvarta,600"
    assert "check before you add them: '31.5.26 Apyvarta 800', '31.5.26 Apyvarta 600'" in about(text)
