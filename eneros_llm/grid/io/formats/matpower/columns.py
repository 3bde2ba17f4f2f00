"""MATPOWER's names for the columns of its matrices."""

BUS = "BUS_I BUS_TYPE PD QD GS BS BUS_AREA VM VA BASE_KV ZONE VMAX VMIN".split()  # noqa: SIM905
GEN = (  # noqa: SIM905
    "GEN_BUS PG QG QMAX QMIN VG MBASE GEN_STATUS PMAX PMIN "
    "PC1 PC2 QC1MIN QC1MAX QC2MIN QC2MAX RAMP_AGC RAMP_10 RAMP_30 RAMP_Q APF"
).split()
BRANCH = (  # noqa: SIM905
    "F_BUS T_BUS BR_R BR_X BR_B RATE_A RATE_B RATE_C TAP SHIFT BR_STATUS ANGMIN ANGMAX"
).split()
DCLINE = (  # noqa: SIM905
    "F_BUS T_BUS BR_STATUS PF PT QF QT VF VT PMIN PMAX QMINF QMAXF QMINT QMAXT LOSS0 LOSS1"
).split()

PQ, PV, REF, ISOLATED = 1, 2, 3, 4
PIECEWISE, POLYNOMIAL = 1, 2


def _numbered(names: list[str] | str, first: int = 1) -> dict[str, int]:
    words = names.split() if isinstance(names, str) else names
    return {name: number for number, name in enumerate(words, first)}


INDEX_FUNCTIONS = {
    "idx_bus": _numbered("PQ PV REF NONE")
    | _numbered(BUS)
    | _numbered("LAM_P LAM_Q MU_VMAX MU_VMIN", 14),
    "idx_gen": _numbered(GEN[:10])
    | _numbered("MU_PMAX MU_PMIN MU_QMAX MU_QMIN", 22)
    | _numbered(GEN[10:], 11),
    "idx_brch": _numbered(BRANCH[:11])
    | _numbered("PF QF PT QT MU_SF MU_ST", 14)
    | _numbered(BRANCH[11:], 12)
    | _numbered("MU_ANGMIN MU_ANGMAX", 20),
    "idx_cost": _numbered("PW_LINEAR POLYNOMIAL") | _numbered("MODEL STARTUP SHUTDOWN NCOST COST"),
}
"""What each function returns, in its order, which is not always that of the columns."""
