"""What a site relies on of its index, in a folder and on a Chroma server, with a real embedder."""

import pytest

from eneros_llm import EnerosError

from grids import ring
from models import SMALL_EMBEDDER
from services import EMBEDDED_AND_SERVED

pytestmark = pytest.mark.real_models

JOINT, FANS = "Cable joint failed in the wet", "Transformer overheated after its fans stopped"


@pytest.fixture(params=EMBEDDED_AND_SERVED)
def another(request, configure, opened):
    config = configure(ring(), *["memory"] * (request.param == "served"), toml=SMALL_EMBEDDER)
    return lambda **options: opened(config, **options).memory


def found(memory, query, **filters):
    return [hit.summary for hit in memory.search(query, 10, **filters)]


def test_cases_are_found_by_meaning_filtered_forgotten_and_indexed_again(another):
    one, other = another(), another()
    joint = one.store(JOINT, feeder=1)
    other.store(FANS, kind="note", agent="north", feeder=2)
    assert (found(other, "电缆接头受潮故障"), found(one, "too hot")) == (
        [JOINT, FANS],
        [FANS, JOINT],
    )
    assert found(one, "water", kind="note") == found(one, "water", feeder=2) == [FANS]
    assert found(one, "too hot", agent="south") == [JOINT]
    other.forget(joint.id)
    assert (found(one, "water"), other.reindex(), found(one, "water")) == ([FANS], 1, [FANS])


def test_tenants_share_no_case(another):
    another(tenant="north").store(JOINT)
    (south := another(tenant="south_")).store(FANS)
    assert found(south, "cable joint") == [FANS]


def test_an_index_of_another_embedder_is_refused_until_it_is_rebuilt(another):
    (memory := another()).store(JOINT)
    memory._stamp["embedder"] = "a newer one"
    with pytest.raises(EnerosError, match="eneros memory reindex"):
        found(memory, "water")
    assert (memory.reindex(), found(memory, "water")) == (1, [JOINT])
