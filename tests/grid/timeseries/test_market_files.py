"""Files as markets and system operators lay them out. Each row's value is its place in time."""

import pandas as pd
import pytest

from eneros_llm import EnerosError
from eneros_llm.grid import read_history

from inputs.samples import HOURS, history_text, written

CHICAGO, MADRID, LONDON = "America/Chicago", "Europe/Madrid", "Europe/London"
DAYS_BEFORE_A_CHANGE = {
    CHICAGO: ("2025-03-08", "2025-11-01"),
    MADRID: ("2024-03-30", "2024-10-26"),
    LONDON: ("2024-03-30", "2024-10-26"),
}
HOUR = pd.Timedelta(hours=1)


@pytest.fixture
def read(tmp_path):
    return lambda content, **options: read_history(written(tmp_path / "a.csv", content), **options)


def three_days(first, minutes=60, zone=None):
    end = pd.Timestamp(first) + pd.Timedelta(days=3)
    return pd.date_range(first, end, freq=f"{minutes}min", tz=zone, inclusive="left")


def laid_out(header, row, starts):
    """A row may use each way in which publishers name the interval that starts at `t`."""
    step, lines = starts[1] - starts[0], [header]
    for value, t in enumerate(starts, 1000):
        is_again = bool(t.tz) and (t - HOUR).hour == t.hour
        minutes = 60 * t.hour + t.minute + step // pd.Timedelta(minutes=1)
        names = {
            "t": t,
            "end": t + step,
            "clock_end": f"{minutes // 60:02}:{minutes % 60:02}",
            "he": t.hour + 1,
            "he_or_25": 25 if is_again else t.hour + 1,
            "period": (t - t.normalize()) // step + 1,
            "part": pd.Timedelta(minutes=t.minute) // step + 1,
            "minute_end": t.minute + step // pd.Timedelta(minutes=1),
            "flag": "NY"[is_again],
            "x": "X" * is_again,
            "dst": " DST" * is_again,
        }
        lines.append(row.format(v=value, **names))
    return "\n".join(lines)


def assert_starts(history, starts):
    assert history.past.index.tolist() == starts.tolist()
    assert history.past.value.tolist() == pytest.approx(range(1000, 1000 + len(starts)))


LAYOUTS = {
    "hour ending": ("Hour Ending,Load", "{t:%Y-%m-%d} {clock_end}{dst},{v}", 60, CHICAGO),
    "with a flag": (
        "OperDay,HourEnding,Load,DSTFlag",
        "{t:%F},{clock_end},{v},{flag}",
        60,
        CHICAGO,
    ),
    "ends on the new clock": ("Hour Ending,Load", "{end:%F %R},{v}", 60, CHICAGO),
    "quarters that end": ("Interval End,Load", "{end:%F %R},{v}", 15, MADRID),
    "quarters on the old clock": ("Date,End Time,Load", "{t:%F},{clock_end},{v}", 15, CHICAGO),
    "ends with offsets": ("Date,period_end,Load", "{t:%F},{end},{v}", 30, LONDON),
    "an end before a start": ("To,From,Load", "{end},{t},{v}", 60, MADRID),
    "numbered by the clock": ("Date,Hr_End,Load", "{t:%F},{he:02}{x},{v}", 60, CHICAGO),
    "hour 25 in the night": ("OPR_DT,OPR_HR,MW", "{t:%F},{he_or_25},{v}", 60, CHICAGO),
    "hours counted off": ("Data;Ora;Load", "{t:%Y%m%d};{period};{v}", 60, MADRID),
    "quarters counted off": ("Fecha;Periodo;Load", "{t:%d/%m/%Y};{period};{v}", 15, MADRID),
    "no header": ("MARGINALPDBC;", "{t:%Y;%m;%d};{period};{v};", 60, MADRID),
    "settlement periods": (
        "PublishTime,SettlementDate,SettlementPeriod,Demand",
        "{end},{t:%F},{period},{v}",
        30,
        LONDON,
    ),
    "hour and interval": (
        "DeliveryDate,DeliveryHour,DeliveryInterval,Load,DSTFlag",
        "{t:%F},{he},{part},{v},{flag}",
        15,
        CHICAGO,
    ),
    "a zone's name": ("Time Stamp,Time Zone,Load", "{t:%F %T,%Z},{v}", 60, CHICAGO),
    "a span": ("MTU (CET/CEST),Load", "{t:%d.%m.%Y %R} - {end:%d.%m.%Y %R},{v}", 60, MADRID),
}


@pytest.mark.parametrize("season", [0, 1], ids=["spring", "autumn"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_interval_is_timed_by_its_start_through_a_clock_change(read, layout, season):
    header, row, minutes, zone = LAYOUTS[layout]
    starts = three_days(DAYS_BEFORE_A_CHANGE[zone][season], minutes, zone)
    assert_starts(read(laid_out(header, row, starts), timezone=zone), starts)


@pytest.mark.parametrize(
    ("header", "row", "minutes"),
    [
        ("Date,HE,Price", "{t:%F},HE{he:02},{v}", 60),
        ("Date,HE,Price", "{t:%F},{he}00,{v}", 60),
        ("Hour ending,Price", "{t:%F %H}:59,{v}", 60),
        ("Date,Hour Ending,Price", "{end:%F,%H},{v}", 60),
        ("Date,Hours,Price", "{t:%F},{t:%H} - {end:%H},{v}", 60),
        ("REGION,SETTLEMENTDATE,RRP,PERIODTYPE", "SA1,{end:%Y/%m/%d %T},{v},TRADE", 30),
        ("All hours-ending are EST\ntime,price", "{end},{v}", 60),
        ("日期,时刻,电价", "{t:%F},{clock_end},{v}", 15),
        ("结束时间,电价", "{end},{v}", 60),
        ("Time Stamp,LBMP ($/MWHr),Marginal Cost Losses ($/MWHr)", "{end},{v},1", 15),
        ("Date,Hour,Quarter,Price", "{t:%F,%H},{part},{v}", 15),
        ("Date,Hour Ending,Interval,Price", "{t:%F},{he:02}:00,{part},{v}", 15),
        ("Fecha;Periodo;Precio", "{t:%F};H{he}Q{part};{v}", 15),
        ("Date,Hour,Minute,Price", "{t:%F},{he},{minute_end},{v}", 15),
        ("Date,Hour,Interval,Price", "{t:%F},{he},{t:%M},{v}", 30),
        ("Date,Hour,Period,Price", "{t:%F},{he},{period},{v}", 15),
        ("Date,Quarter,Hour,Period,Price", "{t:%F},2,{he},Peak,{v}", 60),
    ],
)
def test_a_price_is_timed_by_the_start_of_its_interval(read, header, row, minutes):
    starts = three_days("2024-06-13", minutes)
    assert_starts(read(laid_out(header, row, starts), quantity="price"), starts)


def test_energy_up_to_midnight_is_of_the_interval_before(read):
    starts = three_days("2024-06-13")[:48]
    assert_starts(read(laid_out("date,time,MWh", "{t:%F},{clock_end},{v}", starts)), starts)


def test_ends_in_utc_need_no_zone(read):
    starts = three_days("2024-06-13", zone="UTC")
    assert_starts(read(laid_out("GMTIntervalEnd,Load", "{end:%F %R},{v}", starts)), starts)


def test_a_flag_tells_the_repeated_hour_whatever_the_order(read):
    header, row, _, zone = LAYOUTS["with a flag"]
    lines = laid_out(header, row, starts := three_days("2025-11-01", zone=zone)).split("\n")
    lines[26], lines[27] = lines[27], lines[26]
    assert lines[26].endswith("Y")
    assert_starts(read("\n".join(lines), timezone=zone), starts)


@pytest.mark.parametrize("first", DAYS_BEFORE_A_CHANGE[MADRID])
def test_a_day_of_23_or_25_hours_needs_its_zone(read, first):
    starts = three_days(first, zone=MADRID)
    day = starts[starts.day == starts[30].day]
    for some in (starts, day):
        text = laid_out("date,hour,load", "{t:%F},{period},{v}", some)
        with pytest.raises(EnerosError, match=r"holds '2[35]'.*et timezone"):
            read(text)
        assert_starts(read(text, timezone=MADRID), some)


@pytest.mark.parametrize("first", DAYS_BEFORE_A_CHANGE[MADRID])
def test_a_row_for_each_day_may_have_a_25th_hour(read, first):
    starts = three_days(first, zone=MADRID)
    days = pd.Series(range(1000, 1000 + len(starts))).groupby(starts.date)
    lines = [",".join(map(str, [day, *values])) for day, values in days]
    header = ",".join(["date", *(f"HE {hour:02}" for hour in range(1, 26))])
    assert_starts(read("\n".join([header, *lines]), timezone=MADRID), starts)


def test_a_day_that_lacks_its_last_hour_in_june_has_a_gap(read):
    lines = laid_out("date,hour,load", "{t:%F},{he},{v}", three_days("2024-06-13")).split("\n")
    values = read("\n".join(lines[:48] + lines[49:])).past.value
    assert values.index[values.isna()].tolist() == [pd.Timestamp("2024-06-14 23:00")]


def test_hours_may_give_way_to_quarter_hours(read):
    rows = [f"2025-09-30,{n},{n}" for n in range(1, 25)]
    rows += [f"2025-10-0{day},{n},{(n + 3) // 4}" for day in (1, 2) for n in range(1, 97)]
    assert read("\n".join(["date,period,load", *rows])).past.value.tolist() == [*range(1, 25)] * 3


@pytest.mark.parametrize(("heading", "minute"), [("time", 0), ("interval end", 0), ("end", 15)])
def test_values_in_every_fourth_row_are_hourly(read, heading, minute):
    quarters = (
        pd.date_range("2024-06-13", periods=100, freq="15min") + int("end" in heading) * HOUR / 4
    )
    rows = [f"{t},{1000 + n // 4 if t.minute == minute else ''}" for n, t in enumerate(quarters)]
    starts = pd.date_range("2024-06-13", periods=25, freq="h")
    assert_starts(read("\n".join([f"{heading},load", *rows])), starts)
    with pytest.raises(EnerosError, match="ambiguous what time each value covers"):
        read("\n".join([f"{heading},kWh", *rows]))


@pytest.mark.parametrize(
    ("heading", "mw"),
    [
        *((h, 1) for h in ("Load (kWhr)", "KWHR", "Load kW-hrs", "usagekwh", "LoadKWHr", "kWhDel")),
        *((h, 1) for h in ("Load (kilowatt-hrs)", "Last [kW Std]", "Load, кВт·ч")),
        *((h, 0.25) for h in ("Load (kWh/hr)", "loadkw", "Load (kW), hour average", "Load_A (kW)")),
        ("Load (MW-hours)", 1000),
        ("Load (Whr)", 1e-3),
        ("Load (MWh/day)", 250 / 24),
    ],
)
def test_a_unit_may_be_spelled_in_many_ways(read, heading, mw):
    quarters = pd.date_range("2024", periods=9, freq="15min")
    history = read(history_text(f'time,"{heading}"', "{t},250", quarters))
    assert (history.past.value.iloc[0], history.unit) == (pytest.approx(mw), "MW")


@pytest.mark.parametrize(("unit", "price"), [("$/kWhr", 4000), ("c/kW-hr", 40), ("厘/千瓦时", 4)])
def test_a_price_is_per_mwh(read, unit, price):
    text = history_text(f"time,Price ({unit})", "{t},4")
    assert read(text, quantity="price").past.value.iloc[0] == pytest.approx(price)


@pytest.mark.parametrize(
    ("header", "row"),
    [("Year,Month,Day,Period", "{t:%Y,%m,%d},{he}"), ("time", "{t}"), ("", "{t}")],
)
@pytest.mark.parametrize("zones", [3, 24])
def test_columns_may_be_headed_by_numbers(read, header, row, zones):
    header += "".join(f",{zone}" for zone in range(1, zones + 1))
    text = laid_out(header, row + ",7,{v}" + ",9" * (zones - 2), HOURS)
    assert_starts(read(text, column="2"), HOURS)
    with pytest.raises(EnerosError, match="Set column to one of '1', '2', '3'"):
        read(text)


@pytest.mark.parametrize(
    ("header", "rows", "column", "asks"),
    [
        ("time,zone,load", "{t},EAST,{v}\n{t},WEST,5", "east", "'EAST', 'WEST'"),
        ("time,zone,load", "{t},N.Y.C.,{v}\n{t},WEST,5", "N.Y.C", "'N.Y.C.', 'WEST'"),
        ("time,Load Zone,MW", "{t},1,5\n{t},2,{v}", "2", "'1', '2'"),
        ("time,Name,PTID,Load", "{t},N.Y.C.,61761,{v}\n{t},WEST,61752,5", "61761", "'N.Y.C.'"),
        ("date,HE,area,load", "{t:%F},{he},A,{v}\n{t:%F},{he},B,5", "A", "'A', 'B'"),
        ("time,meter,load", "{t},M1,{v}\n{t:%F %H}:30,M2,5", "M1", "'M1', 'M2'"),
        ("time,item,value", "{t},Load (kW),{v}000\n{t},Wind (MW),5", "Load (kW)", "'Load"),
        ("time,node,kind,MW", "{t},N1,A,5\n{t},N1,B,{v}\n{t},N2,B,6", "N1, B", "'N1', 'N2'"),
        ("time,zone,load A,load B", "{t},E,1,{v}\n{t},W,2,3", "E, load B", "'load A'"),
    ],
)
def test_a_label_picks_one_series_of_a_long_table(read, header, rows, column, asks):
    text = laid_out(header, rows, HOURS)
    assert_starts(read(text, column=column), HOURS)
    with pytest.raises(EnerosError, match=f"Set column to one of {asks}"):
        read(text)


def test_a_label_that_is_wrong_or_not_enough_is_answered_with_the_choices(read):
    text = laid_out("time,node,kind,MW", "{t},N1,A,5\n{t},N1,B,{v}\n{t},N2,B,6", HOURS)
    with pytest.raises(EnerosError, match=r"by 'kind'. Add to column 'N1', .* 'A', 'B'"):
        read(text, column="N1")
    with pytest.raises(EnerosError, match="rows of one 'node' to one of 'N1', 'N2'"):
        read(text, column="N3")
