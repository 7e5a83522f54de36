"""Where a hybridized step spends its time. Usage: instructions.py WORKLOAD [LINES]

Every compiled program runs one instruction at a time, and each keeps its least time. The body
of a loop is listed twice: within the loop, which is then driven from Python, and for one turn.
"""

import sys
import time
from collections import defaultdict

from tinyhybrid._cpu import backend, launch, machine, program

least = {}  # (program, position): seconds
labels = {}
clock = time.thread_time if machine.threads == 1 else time.perf_counter  # to suit a busy machine


def describe(instruction):
    node = instruction.node
    body = node.attrs.get("body")
    inner = "{" + " ".join(each.op.name for each in body.nodes)[:50] + "}" if body else ""
    flags = "".join(f" {key}" for key, value in node.attrs.items() if value is True)
    shapes = " ".join("x".join(map(str, each.spec.shape)) for each in instruction.inputs[:3])
    numpy = "" if launch.is_native(instruction.launch) else " (not native)"
    return f"{node.op.name}{inner}{flags} {shapes}{numpy}"


def load_timed(cpu, plan):
    steps = program.steps_of(plan, [[each] for each in plan.instructions])
    keys = [(plan, position) for position in range(len(steps))]
    labels.update(zip(keys, map(describe, plan.instructions), strict=True))

    def timed(key, step):
        def run(bases):
            start = clock()
            step(bases)
            least[key] = min(clock() - start, least.get(key, float("inf")))

        return run

    return program.launch_steps(plan, list(map(timed, keys, steps)), cpu.empty)


def main(workload, lines="25"):
    sys.argv[1] = "tinyhybrid"
    import bench_gluon

    step = bench_gluon.build(workload, hybrid=True)
    backend.CpuBackend.load = load_timed
    step()
    least.clear()
    deadline, calls = time.perf_counter() + 2, 0
    while calls < 5 or time.perf_counter() < deadline:
        step()
        calls += 1

    alike, kinds = defaultdict(list), defaultdict(float)
    for key, seconds in least.items():
        alike[labels[key]].append(seconds)
        kinds[key[0].instructions[key[1]].node.op.name] += seconds
    print(f"{workload}: {1e3 * sum(least.values()):.3f} ms in {len(least)} instructions")
    print(", ".join(f"{k} {1e3 * kinds[k]:.3f}" for k in sorted(kinds, key=kinds.get)[:-11:-1]))
    for label in sorted(alike, key=lambda label: -sum(alike[label]))[: int(lines)]:
        print(f"{1e3 * sum(alike[label]):9.3f} ms {len(alike[label]):3} x {label}")


if __name__ == "__main__":
    main(*sys.argv[1:])
