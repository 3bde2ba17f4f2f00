import numpy as np
import pandas as pd
import pytest

from eneros_llm import EnerosError, Pipeline
from eneros_llm.agents.builtin.forecast import ForecastAgent
from eneros_llm.domain import LoadForecastUpdated, Ref, RenewableForecastUpdated
from eneros_llm.planning.forecasting import prediction
from eneros_llm.tools.outlook import forecast_hours, past_hours

from grids import ring
from inputs.weather import profiled_ring, replayed, seasons

DAYS = seasons()


@pytest.fixture
def site(open_site):
    return open_site(ring())


@pytest.fixture
def saved(tmp_path):
    def saved(table, name="history.csv"):
        table.to_csv(tmp_path / name)
        return tmp_path / name

    return saved


def band(made):
    return np.array([(point.value, point.low, point.high) for point in made.points]).T


def blanked(table, steps):
    """The first column ends early, and the weather goes on."""
    table = table.copy()
    table.iloc[-steps:, 0] = np.nan
    return table


def test_given_temperature_the_error_nears_the_noise_and_the_interval_holds(site, saved):
    errors, without, inside = [], [], []
    for end in range(50 * 24, 60 * 24, 48):
        known, actual = DAYS[:end], DAYS.load_mw[end - 24 : end].to_numpy()
        history = saved(blanked(known[["load_mw", "temperature_c"]], 24))
        made = site.call("forecast_load", history=history)
        assert [point.time for point in made.points] == [*known.index[-24:]]
        value, low, high = band(made)
        errors.append(abs(value - actual))
        inside.append((low <= actual) & (actual <= high))
        plain = site.call("forecast_load", history=saved(known[["load_mw"]][:-24]))
        without.append(abs(band(plain)[0] - actual))
    assert np.mean(errors) < 0.25 < np.mean(without) < 1.2
    assert 0.82 < np.mean(inside) < 0.97


@pytest.mark.parametrize("blank_minutes", [(15, 45), (15,)], ids=["alternate", "one in four"])
def test_times_of_day_that_are_always_blank_do_not_fall_to_the_mean(site, saved, blank_minutes):
    def daily(times):
        return 500 + 200 * np.sin(np.pi * np.asarray(times.hour + times.minute / 60) / 12)

    times = pd.date_range("2024-01-01", periods=10 * 96, freq="15min", name="time")
    load = pd.Series(daily(times), times, name="load_mw").mask(times.minute.isin(blank_minutes))
    made = site.call("forecast_load", history=saved(load))
    expected = daily(pd.DatetimeIndex([point.time for point in made.points]))
    assert band(made)[0] == pytest.approx(expected, abs=3)


def test_nights_that_are_left_blank_have_no_solar_power(site, saved):
    times = pd.date_range("2024-06-01", periods=14 * 24, freq="h", name="time")
    solar = pd.Series(7.0 - abs(times.hour - 12), times, name="solar_mw")
    made = site.call("forecast_renewable", history=saved(solar[solar > 0]))
    assert {point.value for point in made.points if abs(point.time.hour - 12) > 6} == {0}
    assert "no values at 00:00" in made.summary


def test_the_working_day_keeps_to_the_clock_when_that_changes(site, saved):
    table = DAYS.assign(load_mw=DAYS.load_mw + 0.3 * DAYS.temperature_c)[["load_mw"]]
    made = site.call("forecast_load", history=saved(table[:"2024-03-31"]))
    assert band(made)[0] == pytest.approx(table.load_mw["2024-04-01"].to_numpy(), abs=0.8)


def test_a_holiday_is_taken_for_a_sunday(site, saved):
    table = DAYS[["load_mw"]][:"2024-03-27"].assign(holiday=0)
    workday = band(site.call("forecast_load", history=saved(blanked(table, 24))))[0]
    table.iloc[-24:, 1] = 1
    holiday = band(site.call("forecast_load", history=saved(blanked(table, 24))))[0]
    assert workday[12] - holiday[12] == pytest.approx(4, abs=1.2)


def test_weather_is_used_as_far_as_it_is_given(site, saved):
    table = blanked(DAYS[["load_mw", "temperature_c"]][: 30 * 24], 24)
    partly = site.call("forecast_load", history=saved(table), horizon_hours=48)
    without = site.call("forecast_load", history=saved(table[:-24]), horizon_hours=48)
    assert "weather given up to 2024-03-21 00:00" in partly.summary
    assert "give temperature_c" in without.summary
    assert band(partly)[:, 25:] == pytest.approx(band(without)[:, 25:])
    assert band(partly)[:, :24] != pytest.approx(band(without)[:, :24])


@pytest.mark.parametrize(
    ("step", "days", "points"), [("10min", 8, 144), ("3h", 20, 8), ("1D", 60, 1)]
)
def test_any_step_serves_with_gaps_and_negative_values(site, saved, step, days, points):
    table = seasons(days, step, zone=None)[["load_mw"]] - 30
    table.iloc[[5, 6, 7, -3, -9]] = np.nan
    value, low, high = band(site.call("forecast_load", history=saved(table)))
    assert len(value) == points
    assert ((low < value) & (value < high)).all()
    assert table.load_mw.min() - 1 < value.mean() < table.load_mw.max()


def test_a_wild_reading_is_left_out(site, saved):
    table = DAYS[["load_mw"]][: 30 * 24].copy()
    clean = band(site.call("forecast_load", history=saved(table)))[0]
    table.iloc[[-1, -20]] = 99_999
    made = site.call("forecast_load", history=saved(table))
    assert band(made)[0] == pytest.approx(clean, abs=1)
    assert "2 wild" in made.summary


@pytest.mark.parametrize(("tool", "level"), [("forecast_load", 7), ("forecast_renewable", 0)])
def test_a_constant_stays_constant(site, saved, tool, level):
    history = saved(pd.DataFrame({"power_mw": level}, DAYS.index[: 7 * 24]))
    assert band(site.call(tool, history=history)) == pytest.approx(level)


def test_too_short_a_history_says_how_much_is_needed(site, saved):
    made = site.call("forecast_load", history=saved(DAYS[:60]))
    assert made.points == ()
    assert "has 2.5 days of values, and this forecast needs at least 7" in made.summary


@pytest.mark.parametrize("heading", ["solar_mw", "output_mw"])
def test_solar_is_zero_at_night_and_never_negative(site, saved, heading):
    table = (DAYS.solar_mw - 0.002).to_frame(heading)
    made = site.call("forecast_renewable", history=saved(table))
    dark = np.array([not 5 < point.time.hour < 20 for point in made.points])
    assert "solar" in made.summary
    assert not band(made)[:, dark].any()
    assert band(made).min() == 0
    assert band(made)[0].max() > 1


def test_wind_follows_the_wind_speed_given(site, saved):
    table = DAYS[["wind_mw", "wind_speed_m_s"]]
    value, _, high = band(site.call("forecast_renewable", history=saved(blanked(table, 24))))
    assert value == pytest.approx(table.wind_mw[-24:].to_numpy(), abs=0.3)
    assert high.max() <= 5


def test_a_file_of_solar_and_wind_gives_their_sum(site, saved):
    history = saved(DAYS[: 20 * 24])
    solar, wind, both = (
        band(site.call("forecast_renewable", history=history, kind=kind))
        for kind in ("solar", "wind", None)
    )
    assert both[0] == pytest.approx(solar[0] + wind[0])
    assert (both[2] <= solar[2] + wind[2] + 1e-9).all()


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"history": "absent.csv"}, "Check the path"),
        ({"horizon_hours": 0}, "greater than 0"),
        ({"horizon_hours": 1e6}, "744"),
        ({"column": "load"}, "Name the file"),
    ],
)
def test_bad_arguments_are_named(site, arguments, says):
    for tool in ("forecast_load", "forecast_renewable"):
        with pytest.raises(EnerosError, match=says):
            site.call(tool, **arguments)


def test_without_history_present_values_stand_with_no_interval(site):
    made = site.call("forecast_load", horizon_hours=3)
    assert band(made).tolist() == [[6] * 3] * 3
    assert (made.confidence, "no load history" in made.summary) == (0, True)
    assert not forecast_hours(site._context(), 3).from_history


def test_under_replay_nothing_later_is_seen_and_one_model_serves_a_day(open_site, monkeypatch):
    now, fits, fit = 30 * 24 + 9, [], prediction.Learner
    monkeypatch.setattr(prediction, "Learner", lambda *a: fits.append(a[1].kind) or fit(*a))
    other = DAYS.copy()
    other[now + 1 :] *= 0.5
    sites = [open_site(profiled_ring(table)) for table in (DAYS, other)]
    for tool in ("forecast_load", "forecast_renewable"):
        one, two = (replayed(site, now).call(tool) for site in sites)
        assert one.points == two.points
        assert one.points[0].time == DAYS.index[now + 1]
    forecast_hours(replayed(sites[0], now + 5), 24)
    assert sorted(fits) == ["load", "solar", "wind"]


def test_the_outlook_meets_the_present_and_follows_the_profiles(open_site):
    now, site = 30 * 24 + 2, open_site(profiled_ring(DAYS))
    ctx, load, renewable = replayed(site, now), DAYS.load_mw * 6 / 15, DAYS.solar_mw + DAYS.wind_mw
    past, coming = past_hours(ctx, 10_000), forecast_hours(ctx, 24)
    assert [*past.times] == [*DAYS.index[: now + 1]]
    assert past.load_mw == pytest.approx(load[: now + 1].to_numpy())
    assert past.renewable_mw == pytest.approx(renewable[: now + 1].to_numpy() + 0.5)
    assert coming.load_mw[0] == pytest.approx(load.iloc[now])
    assert coming.load_mw == pytest.approx(load[now : now + 24].to_numpy(), rel=0.25)
    assert (coming.load_high_mw[1:] > coming.load_mw[1:]).all()
    assert (coming.renewable_low_mw >= 0.5).all()
    assert coming.grid_at(ctx.snapshot, 10).value(Ref("load", 0), "p_mw") == pytest.approx(
        coming.load_mw[10] / 6
    )
    assert forecast_hours(replayed(site, 30), 24).load_mw[1:] == pytest.approx(
        load[7:30].to_numpy()
    )
    assert not forecast_hours(replayed(site, 0), 24).from_history
    assert not forecast_hours(site._context(), 24).from_history


def test_a_sites_files_are_brought_to_the_grids_scale(open_site, saved):
    table = DAYS[: 20 * 24] * 1000
    saved(table)
    site = open_site(profiled_ring(DAYS), '[data]\nload = "history.csv"\nsolar = "history.csv"')
    coming = forecast_hours(site._context(), 25)
    load, solar = (band(site.call(f"forecast_{name}"))[0] for name in ("load", "renewable"))
    assert coming.load_mw == pytest.approx([6, *(load * 6 / table.load_mw.iloc[-1])])
    assert coming.renewable_mw[1:] == pytest.approx(solar * 8.5 / table.solar_mw.max())
    assert replayed(site, 15 * 24).call("forecast_load").points[0].time == DAYS.index[15 * 24 + 1]


@pytest.mark.parametrize(("hours", "confidence"), [(480, 0.9), (48, 0), (0, 0)])
async def test_the_agents_publish_what_they_can(open_site, saved, hours, confidence):
    saved(DAYS[:hours])
    site = open_site(ring(), '[data]\nload = "history.csv"')
    with site.bus.subscribe(LoadForecastUpdated, RenewableForecastUpdated) as heard:
        run = await site.arun(
            Pipeline().stage(ForecastAgent.load()).stage(ForecastAgent.renewable())
        )
        load, renewable = await anext(heard), await anext(heard)
    assert run.status == "completed"
    assert (load.bus, len(load.points), load.confidence) == (None, 24, confidence)
    assert (type(renewable), renewable.confidence) == (RenewableForecastUpdated, 0)


@pytest.mark.parametrize("last_mw", [0, 1e7])
def test_a_faulty_last_reading_does_not_scale_the_plans(open_site, saved, last_mw):
    table = DAYS[["load_mw"]][:72].copy()
    peaks = []
    for name, last in (("sound.csv", table.iloc[-2, 0]), ("faulty.csv", last_mw)):
        table.iloc[-1, 0] = last
        site = open_site(ring(), f'[data]\nload = "{saved(table, name).name}"')
        peaks.append(site.call("assess_health").assets[0].score)
    assert peaks[1] == pytest.approx(peaks[0], rel=0.05)
