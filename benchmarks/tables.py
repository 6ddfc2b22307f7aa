"""Each benchmark prints Markdown tables, a row at a time."""


def head(*names):
    print(f"\n| {' | '.join(names)} |\n| --- |{' --: |' * (len(names) - 1)}")


def row(*cells):
    print(f"| {' | '.join(map(shown, cells))} |", flush=True)


def ratio(value):
    return f"{value:.2f}x" if value >= 0.01 else "under 0.01x"


def shown(cell):
    if isinstance(cell, float):
        return f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}"
    return f"{cell:,}" if isinstance(cell, int) else cell
