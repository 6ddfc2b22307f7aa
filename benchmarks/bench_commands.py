"""Each feature, through its API and its command, on a small and a large input. None should outgrow its job.

Start-up flatters a comparison with the small input, so the large one is also compared with a medium one.
"""

import argparse
import logging
from contextlib import chdir
from tempfile import TemporaryDirectory

import tables
from features import agents, checking, frameworks, guard, kernel, operating
from features.timing import CASES, Clock

GROUPS = {
    kernel: "`Kernel`",
    guard: "`Guard`",
    agents: "agents",
    frameworks: "providers and frameworks",
    operating: "operating",
    checking: "checking",
}


def readings(case, size):
    with TemporaryDirectory() as folder, chdir(folder):
        case.play(clock := Clock(size, case.now), size)
    return clock.readings


def compare(case, scale):
    sizes = case.sizes(scale)
    if case.warms_up:
        readings(case, sizes[0])  # Pays for imports.
    small, medium, large = (readings(case, it) for it in sizes)
    for job, it in large.items():
        growth = (tables.ratio(it.per_unit / other[job].per_unit) for other in (small, medium))
        tables.row(job, case.unit, *small[job], *it, *growth)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="of modules in features/, or of their cases")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the sizes")
    options = parser.parse_args()
    known = {name for it in CASES for name in it.names}
    if unknown := set(options.names) - known:
        parser.error(f"there is no {', '.join(unknown)}; choose from {', '.join(sorted(known))}")
    logging.disable()
    wanted = [it for it in CASES if it.names & set(options.names or known)]
    for module, title in GROUPS.items():
        if cases := [it for it in wanted if it.play.__module__ == module.__name__]:
            tables.head(title, "by", "small", "ms", "large", "ms", "against small", "against medium")
            for case in cases:
                compare(case, options.scale)


if __name__ == "__main__":
    main()
