import pandas as pd
import pytest

from eneros_llm import EnerosError
from eneros_llm.grid import read_history
from eneros_llm.grid.io.files import decoded

from inputs.samples import HOURS, history_text, written

VALUES = [1200.5 + n % 24 for n in range(len(HOURS))]
AUTUMN = pd.date_range("2024-10-26", periods=72, freq="h", tz="Europe/Berlin")
SPRING = pd.date_range("2024-03-30", periods=72, freq="h", tz="Europe/Berlin")


@pytest.fixture
def read(tmp_path):
    return lambda content, **options: read_history(written(tmp_path / "a.csv", content), **options)


def assert_is_the_sample(history, factor=1):
    assert history.past.index.tolist() == HOURS.tolist()
    assert history.past.value.tolist() == pytest.approx([factor * value for value in VALUES])


CHINESE = history_text(
    "城东变电站\n\n日期,时间,负荷（MW）", "{t.year}年{t.month}月{t.day}日,{t.hour}:00,{v}"
)
SAVED = {
    "decimal commas": history_text("Zeit;Last", "{t:%d-%m-%Y %H:%M};{v}").replace(".", ","),
    "thousands": history_text(row='{t},"{v:,}"'),
    "tabs": history_text("time\tload", "{t}\t{v}").encode("utf-16"),
    "old Mac": history_text().replace("\n", "\r"),
    "GBK": CHINESE.encode("gbk"),
    "marked UTF-8": CHINESE.encode("utf-8-sig"),
    "full-width commas": history_text("时间，负荷", "{t}，{v}"),
    "titles and totals": history_text("North,,\n\ntime,load\n,MW") + "Total,87264\nSource: SCADA",
    "comments": history_text("# Units: time in UTC, load in MW\ntime,town"),
    "newest first": "\n".join(["time,load", *history_text().split("\n")[:0:-1]]),
    "a forecast beside it": history_text("time,load forecast,load,load area", "{t},1,{v},East"),
    "words headed load": history_text("time,load_area,mw", "{t},East,{v}"),
    "date parts": history_text("year,month,day,hour,load", "{t:%Y,%m,%d,%H},{v}"),
    "times as digits": history_text("date,time,load", "{t:%Y%m%d,%H%M},{v}"),
    "a row a day": history_text(
        "date," + ",".join(f"{hour}:00" for hour in range(24)),
        "{t:%Y-%m-%d}," + ",".join(map(str, VALUES[:24])),
        HOURS[::24],
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(read, way):
    assert_is_the_sample(read(SAVED[way]))


@pytest.mark.parametrize(
    "spelling",
    [
        *("%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%y-%m-%d %H:%M", "%d.%m.%Y %H.%M"),
        *("%d %B %Y %H:%M", "%a %b %d %H:%M:%S %Y", "%H:%M %d/%m/%Y", "%Y-%m-%dT%H"),
        *("%Y%m%d%H%M", "%Y%m%d:%H%M", "%d%b%Y:%H:%M:%S", "%d.%m.%Y %H:%M - 00:00"),
    ],
)
def test_dates_may_be_spelled_in_many_ways(read, spelling):
    assert_is_the_sample(read(history_text(row=f"{{t:{spelling}}},{{v}}")))


@pytest.mark.parametrize(
    ("heading", "factor"),
    [
        *(
            (h, 1e-3)
            for h in ("load_kW", "LoadkW", "ＬＯＡＤＫＷ", "Load (kilowatts)", "用电量(度)")
        ),
        *((h, 10) for h in ("负荷/万kW", "負荷（萬千瓦）", "用电量(万度)")),
        ("Load (W)", 1e-6),
        ("Load W", 1),
        ("Load of the 5 kW test (GW)", 1e3),
        ("负荷(百万千瓦)", 1e3),
    ],
)
def test_the_headings_unit_is_turned_into_mw(read, heading, factor):
    assert_is_the_sample(read(history_text(f"time,{heading}")), factor)


def test_a_unit_may_stand_in_a_title_or_in_a_column(read):
    assert_is_the_sample(read(history_text("单位：kW\n时间,负荷")), 1e-3)
    assert_is_the_sample(read(history_text("time,load,unit", "{t},{v},kW")), 1e-3)


def test_energy_becomes_mean_power(read):
    quarters = pd.date_range("2024", periods=9, freq="15min")
    assert read(history_text("time,Load (kW·h)", "{t},500", quarters)).past.value.iloc[0] == 2


@pytest.mark.parametrize(("quantity", "value"), [("solar", 2), ("wind", 0.003), ("price", 40)])
def test_each_quantity_finds_its_column(read, quantity, value):
    text = history_text("time,load,PV,wind speed,风电(kW),price (¢/kWh)", "{t},1,2,9,3,4")
    assert read(text, quantity=quantity).past.value.iloc[0] == pytest.approx(value)


def test_gaps_stay_gaps_and_the_last_rows_carry_the_weather(read):
    rows = history_text("time,load,temp °F,holiday", "{t},{v},50,yes").splitlines()
    rows[3] = rows[3].replace("1202.5", "n/a")
    del rows[5]
    history = read("\n".join([*rows, "2024-01-14 00:00,,41,no", "2024-01-14 01:00,,32,"]))
    assert history.past.index[history.past.value.isna()].tolist() == [HOURS[2], HOURS[4]]
    assert history.past.holiday.all()
    assert history.ahead.temperature_c.tolist() == pytest.approx([5, 0])
    assert not history.ahead.holiday.any()


@pytest.mark.parametrize("times", [AUTUMN, SPRING], ids=["autumn", "spring"])
def test_with_a_zone_or_offsets_no_hour_is_lost_when_the_clocks_change(read, times):
    local = read(history_text(row="{t:%Y-%m-%d %H:%M},{v}", times=times), timezone="Europe/Berlin")
    for history in (local, read(history_text(times=times))):
        assert history.past.index.tolist() == times.tolist()
        assert history.past.value.tolist() == VALUES
        assert history.past.clock.tolist() == times.tz_localize(None).tolist()


def test_without_a_zone_the_repeated_hour_is_averaged_with_a_note(read):
    history = read(history_text(row="{t:%Y-%m-%d %H:%M},{v}", times=AUTUMN))
    assert history.past.value["2024-10-27 02:00"] == 1203
    assert "clocks went back on 2024-10-27" in history.notes[0]


@pytest.mark.parametrize("midnight", ["24:00", "0:00"])
def test_a_day_may_end_with_its_midnight(read, midnight):
    rows = [f"2024-01-{day},{hour}:00,{hour}" for day in (11, 12) for hour in range(1, 25)]
    history = read("\n".join(["date,time,load", *rows]).replace("24:00", midnight))
    assert history.past.value["2024-01-12 00:00"] == 24
    assert history.past.value.tolist() == [*range(1, 25)] * 2


@pytest.mark.parametrize(
    ("row", "option", "value"),
    [
        ("{t:%d/%m/%Y};5", {"day_first": True}, 5),
        ("{t:%m.%d.%Y};5", {"day_first": False}, 5),
        ("{t};1.234", {"decimal": "comma"}, 1234),
        ("{t};1.234", {"decimal": "point"}, 1.234),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(read, row, option, value):
    text = history_text("time;load", row, HOURS[:25:24])
    with pytest.raises(EnerosError, match=rf"row 2, .* ambiguous .*et {next(iter(option))} to"):
        read(text)
    assert read(text, **option).past.value["2024-01-12"] == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (history_text("time,load A,load B", "{t},1,2"), "Set column to one of 'load A', 'load B'"),
        (history_text("time,load (1000 kW)"), "is a multiple"),
        (history_text("time,load [１０ kW]"), "is a multiple"),
        (history_text(row="{t},{v} kW"), "row 2, .* with its unit in the heading"),
        (history_text().replace(".", ","), "row 2 has more values than the header"),
        (history_text(row="{t:%Y-%m-%d %I:%M},{v}"), "rows 3 and 15 are both timed"),
        (history_text().replace("2024-01-13 23", "2042-01-13 23"), "leap between rows 72 and 73"),
        (history_text("time,load,unit", "{t},1,kW") + "2024-01-14,1,MW", "several units"),
        ("time,load\n", "no rows of times and values"),
    ],
    ids=lambda given: given[:20],
)
def test_what_could_be_misread_is_refused(read, text, message):
    with pytest.raises(EnerosError, match=message):
        read(text)


def test_a_workbooks_sheet_is_found_or_asked_for(tmp_path):
    table = pd.DataFrame({"时间": HOURS, "负荷(kW)": VALUES})
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["Metered at the busbar"]}).to_excel(book, sheet_name="Notes")
        table.to_excel(book, sheet_name="North", startrow=2)
    assert_is_the_sample(read_history(path), 1e-3)
    with pd.ExcelWriter(path, mode="a") as book:
        table.to_excel(book, sheet_name="South")
    with pytest.raises(EnerosError, match="Set sheet to one of North, South"):
        read_history(path)
    assert_is_the_sample(read_history(path, sheet="South"), 1e-3)


def test_the_only_accent_may_come_at_the_end_of_a_long_file():
    text = "2024-08-14 23:00,12.5,\n" * 20_000 + "2024-08-15 00:00,9.5,Mariä Himmelfahrt\n"
    assert decoded(text.encode("cp1252")).endswith("Mariä Himmelfahrt\n")


@pytest.mark.parametrize(
    ("zone", "word", "encoding"),
    [
        ("区域名称", "城东", "gbk"),
        ("是否节假日", "否", "gbk"),
        ("zone", "Größe", "cp1252"),
        ("zone", "20 °C", "cp1252"),
    ],
)
def test_a_heading_and_one_word_are_enough_to_tell_the_encoding(zone, word, encoding):
    text = history_text(f"time,{zone},load", f"{{t}},{word},{{v}}")
    assert decoded(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("headings", "word"),
    [
        ("load,unit", "万kW"),
        ("load,unit", "千瓦"),
        ("load,holiday", "否"),
        ("load (千瓦),zone", "东"),
    ],
)
def test_a_garbled_unit_or_holiday_is_refused(read, headings, word):
    text = history_text(f"time,{headings}", f"{{t}},{{v}},{word}")
    read(text)
    with pytest.raises(EnerosError, match="as UTF-8"):
        read(text.encode("gbk").decode("cp1252"))


@pytest.mark.parametrize("heading", ["Größe (kW)", "Geração (kW)", "Último ÉTÉ (kW)"])
def test_accents_in_a_word_are_not_taken_for_garbled(read, heading):
    assert read(history_text(f"time,{heading}", "{t},{v}")).unit == "MW"
