import pandapower as pp
import pandapower.networks as pn
import pytest

from eneros_llm import EnerosError
from eneros_llm.grid import check_grid, from_text, load_grid, read_history, save_grid, to_text
from eneros_llm.grid.tables.findings import REMARKS, remark, remarks
from eneros_llm.i18n import Text, render

from inputs.samples import history_text, written


@pytest.fixture(scope="module")
def stored():
    """The text of a grid on which its reader has made a remark."""
    net = pn.simple_four_bus_system()
    net.trafo["tap_neutral"] = float("nan")
    return to_text(load_grid(net))


def test_a_readers_remark_keeps_its_chinese_in_the_stored_grid(stored):
    first = remarks(from_text(stored))[0]
    assert str(first).startswith("trafo:0 has no tap_neutral, which is taken as 0")
    assert render(first, "zh").startswith("变压器0：没有给出 tap_neutral，按调节范围的中点 0 计。")


def test_remarks_that_were_stored_without_chinese_show_in_english_beside_new_ones(stored):
    net = from_text(stored)
    net[REMARKS] = net[REMARKS].drop(columns=["problem_zh", "mend_zh"])
    remark(net, "defaults", "parameters", Text("has no f_hz, so 50 Hz is taken"), Text("Give it"))
    old, *_, new = remarks(from_text(to_text(net)))
    assert (old.row, old.problem_zh) == (0, old.problem)
    assert (new.row, new.mend_zh) == (None, "请给出该值")


def test_a_limit_that_is_broken_at_the_start_is_told_in_both_languages():
    net = pp.create_empty_network()
    pp.create_ext_grid(net, pp.create_bus(net, 20), vm_pu=1.08)
    (found,) = [each for each in check_grid(net) if each.check == "violations"]
    assert found.problem == "voltage is 1.0800 pu, above its limit of 1.05 pu at the start"
    assert found.problem_zh == "初始电压为 1.0800 pu，高于限值 1.05 pu"


def test_a_bad_cell_is_told_wholly_in_chinese(tmp_path):
    path = written(
        tmp_path / "a.csv", history_text().replace("2024-01-12 05:00", "2024-01-32 05:00")
    )
    with pytest.raises(EnerosError) as refused:
        read_history(path)
    assert refused.value.message_zh == (
        f"无法读取历史数据 {path}：第 31 行中，“时间”的内容是 '2024-01-32 05:00:00'。"
        "按上面各行的年月日顺序，这不是有效的日期。请写成 2024-01-31 23:45。"
    )


def test_a_missing_file_or_folder_is_told_wholly_in_chinese(tmp_path):
    path = tmp_path / "none" / "grid.json"
    with pytest.raises(EnerosError, match="No such file or directory") as unread:
        load_grid(path)
    assert unread.value.message_zh == f"无法读取电网 {path}：文件或目录不存在。请检查路径。"
    with pytest.raises(EnerosError, match="No such file or directory") as unwritten:
        save_grid(pp.create_empty_network(), path)
    assert unwritten.value.message_zh == f"无法写入 {path}：文件或目录不存在。请换一个位置。"


def test_a_case_that_ends_inside_an_if_is_not_said_to_have_it_in_its_last_line(tmp_path):
    with pytest.raises(EnerosError, match="ends the file inside an if") as refused:
        load_grid(written(tmp_path / "case.m", "if 1\nx = 2;\n"))
    assert "第 2 行（x = 2;）已是文件末尾，而前面的 if 尚未结束" in refused.value.message_zh
