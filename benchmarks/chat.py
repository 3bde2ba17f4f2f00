"""Puts model-labelled operator requests to the configured model, and judges them by outcome.

python benchmarks/chat.py [--config eneros.toml] [--requests FILE] [--every N]
"""

import argparse
import json
import re
import resource
import statistics
import time
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

from rich.progress import track

from eneros_llm import Site
from eneros_llm.domain import Run
from eneros_llm.reasoning.grounding import ungrounded_figures
from eneros_llm.reasoning.replies import with_names

MEMORY = (
    "Cable joint failed after water ingress during heavy rain.",
    "Procedure for a stuck switch: retry once, tag it, and isolate at the next switch.",
    "Transformer overheated in a heat wave after its cooling fans failed.",
    "Procedure for low voltage: raise the busbar voltage by one tap, then check the feeder ends.",
    "A tree fell across an overhead line in a storm.",
)
_IDS = re.compile(r"[a-z_]+:\d+")
Request = dict[str, Any]


@cache
def network(name: str) -> object:
    with Site.open(grid=name) as site:
        return site.export()


def states(answer: str, figure: float) -> bool:
    """Whether the answer has the figure, to 0.5 % or to the digits that it shows."""
    for written in re.findall(r"-?\d+(?:\.\d+)?", answer):
        decimals = len(written.partition(".")[2])
        slack = max(
            0.005 * abs(figure) * (abs(figure) > 2), 0.6 * 10.0**-decimals * bool(decimals), 1e-4
        )
        if abs(abs(float(written)) - abs(figure)) <= slack:
            return True
    return False


def is_right(request: Request, run: Run, asked: list[dict[str, Any]]) -> bool:
    answer = (run.answer or "").lower()
    if bool(re.search(r"[\u4e00-\u9fff]", answer)) != is_chinese(request) or run.status == "failed":
        return False
    if "changes" in request:
        cells = [
            (c["element"], c["index"], c["field"], round(c["value"], 4)) for c in request["changes"]
        ]
        made = [
            [(*list(c.values())[:3], round(c["value"], 4)) for c in a["changes"]] for a in asked
        ]
        return bool(made) and sorted(made[0]) == sorted(cells)
    if "fault" in request:
        return bool(run.pending) and str(run.pending.asked.reported_fault) == request["fault"]
    # A request that names its tool may be for a plan, whose proposal waits for approval.
    if request["tool"] not in run.tools if "tool" in request else asked:
        return False
    if request.get("question"):
        return not run.tools and bool(re.search("[?？]", answer))
    return (
        bool(run.tools)
        and all(states(answer, figure) for figure in request.get("figures", ()))
        and all(
            re.search(rf"(?<![\d.]){each}(?!\d|\.\d)", answer) for each in request.get("ids", ())
        )
        and any(word.lower() in answer for word in request.get("words", [""]))
    )


def is_chinese(request: Request) -> bool:
    return bool(re.search(r"[\u4e00-\u9fff]", "".join(request["say"])))


def put(request: Request, config: Path | None) -> dict[str, Any]:
    with Site.open(config, grid=network(request["grid"])) as site:
        for text in MEMORY if request["topic"] == "memory" else ():
            site.memory.store(text)
        if fault := request.get("fault_first"):
            site.run("fdir", {"fault": fault})
        grid, heard = site.snapshot(), []
        for text in request["say"]:
            heard.clear()
            start = time.perf_counter()
            run = site.ask(text, thread="benchmark", progress=heard.append)
            seconds = time.perf_counter() - start
        asked = [e.detail["asked"] for e in site.audit(run=run.id) if e.kind == "verdict"]
        # Each call is made again, to check the answer against results that no model has touched.
        sources = [*request["say"], *(verdict.model_dump_json() for verdict in run.verdicts)]
        sources += [json.dumps(asked), with_names(" ".join(_IDS.findall(run.answer or "")), grid)]
        calls = [m for m in heard if getattr(m, "tool", None) in run.tools]
        results = [site.call(m.tool, **m.arguments) for m in calls]
        sources += [result.model_dump_json().replace("\\n", " ") for result in results]
        return {
            "right": is_right(request, run, asked),
            "unapproved": site.snapshot().revision != grid.revision,
            "ungrounded": ungrounded_figures(run.answer or "", sources) if run.tools else [],
            "seconds": seconds,
            "answer": run.answer,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", type=Path, help="an eneros.toml whose [llm] is to be measured")
    parser.add_argument("--requests", type=Path, default=Path(__file__).with_name("requests.jsonl"))
    parser.add_argument("--every", type=int, default=1, help="take every Nth request")
    given = parser.parse_args()
    requests = [json.loads(line) for line in given.requests.read_text("utf-8").splitlines()]
    requests = requests[:: given.every]
    put(requests[0], given.config)  # loads the models
    results = []
    for request in track(requests, description="Asking", transient=True):
        results.append(result := put(request, given.config))
        if not result["right"] or result["ungrounded"] or result["unapproved"]:
            print(
                f"MISS {request['say']} {result['ungrounded'] or ''}\n  {result['answer']!r:.200}",
                flush=True,
            )

    asked, right = Counter[str](), Counter[str]()
    for request, result in zip(requests, results, strict=True):
        groups = ["all", "Chinese" if is_chinese(request) else "English", request["topic"]]
        asked.update(groups)
        right.update(groups * result["right"])
    for group, count in asked.most_common():
        print(f"{group:10} {right[group]:3} of {count:3}  {100 * right[group] / count:.0f} %")
    seconds = sorted(result["seconds"] for result in results)
    print(f"unapproved actions: {sum(result['unapproved'] for result in results)}")
    print(f"answers with an ungrounded figure: {sum(bool(r['ungrounded']) for r in results)}")
    print(f"seconds per warm request: median {statistics.median(seconds):.2f}, ", end="")
    print(f"90th percentile {seconds[int(0.9 * len(seconds))]:.2f}, slowest {seconds[-1]:.2f}")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
