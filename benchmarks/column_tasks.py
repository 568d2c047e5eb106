"""Write 24 column tasks, of the kinds that an analyst has, as input for `synthesis.py`.

Each task maps a random record to its inputs and its output.
"""

import argparse
import json
import random
import string
from datetime import date, timedelta
from pathlib import Path
from types import SimpleNamespace

TRAIN_COUNT = 20
TEST_COUNT = 200

TASKS = {
    "age-group": lambda r: ([r.age], "senior" if r.age >= 65 else "adult"),
    "amount-from-text": lambda r: ([f"${r.amount:,.2f}"], r.amount),
    "area-code": lambda r: ([f"+1 ({r.digits[:3]}) {r.digits[3:10]}"], r.digits[:3]),
    "city-from-address": lambda r: ([f"{r.count} {r.last} Road, {r.title}, {r.code}"], r.title),
    "compact-date": lambda r: ([f"{r.date:%Y%m%d}"], f"{r.date:%Y-%m-%d}"),
    "digits-only": lambda r: ([r.separator.join([r.digits[:3], r.digits[3:9]])], r.digits[:9]),
    "email-from-name": lambda r: ([r.first, r.last], f"{r.first}.{r.last}@example.com".lower()),
    "fahrenheit": lambda r: ([r.temperature], r.temperature * 1.8 + 32),
    "file-stem": lambda r: ([f"{r.path}/{r.first}.{r.code}"], r.first),
    "height-in-inches": lambda r: ([f"{r.feet}ft {r.inches}in"], 12 * r.feet + r.inches),
    "initials": lambda r: ([r.title], "".join(word[0] for word in r.title.split())),
    "invoice-number": lambda r: ([r.count], f"INV-{r.count:05}"),
    "last-name-first": lambda r: ([f"{r.first} {r.last}"], f"{r.last}, {r.first}"),
    "masked-card": lambda r: ([r.digits], f"**** {r.digits[-4:]}"),
    "name-from-email": lambda r: (
        [f"{r.first}.{r.last}@{r.code}.example".lower()],
        f"{r.first} {r.last}",
    ),
    "percent-change": lambda r: ([r.price, r.amount], (r.amount - r.price) / r.price * 100),
    "price-with-tax": lambda r: ([r.price], round(r.price * 1.19, 2)),
    "product-code": lambda r: ([r.last, r.count], f"{r.last[:3].upper()}-{r.count}"),
    "quarter": lambda r: ([f"{r.date}"], f"Q{(r.date.month + 2) // 3}"),
    "tidy-name": lambda r: ([f" {r.first.upper()} {r.last.lower()}  "], f"{r.first} {r.last}"),
    "time-from-minutes": lambda r: ([r.count], f"{r.count // 60}h {r.count % 60}m"),
    "url-host": lambda r: ([f"https://www.{r.code}.example/{r.path}"], f"{r.code}.example"),
    "us-date": lambda r: ([f"{r.date:%m/%d/%Y}"], f"{r.date:%Y-%m-%d}"),
    "weight-from-text": lambda r: ([f"{r.last} ({r.count} kg)"], r.count),
}


def draw_record(rng):
    def draw_word():
        return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 9)))

    return SimpleNamespace(
        age=rng.choice([rng.randint(18, 90), rng.randint(63, 66)]),
        amount=round(10 ** rng.uniform(1, 5), 2),
        code=draw_word()[:4],
        count=int(10 ** rng.uniform(0.5, 3.3)),
        date=date(1990, 1, 1) + timedelta(rng.randrange(14_000)),
        digits="".join(rng.choices(string.digits, k=16)),
        feet=rng.randint(4, 6),
        first=draw_word().title(),
        inches=rng.randrange(12),
        last=draw_word().title(),
        path="/".join(draw_word() for _ in range(rng.randint(1, 3))),
        price=round(rng.uniform(1, 500), 2),
        separator=rng.choice(["-", " ", ".", " / "]),
        temperature=round(rng.uniform(-20, 40), 1),
        title=" ".join(draw_word().title() for _ in range(rng.randint(1, 3))),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    directory.mkdir(exist_ok=True)
    for name, make_example in TASKS.items():
        rng = random.Random(name)
        examples = [make_example(draw_record(rng)) for _ in range(TRAIN_COUNT + TEST_COUNT)]
        cases = [{"inputs": inputs, "output": output} for inputs, output in examples]
        task = {
            "suite": "columns",
            "tolerance": 1e-4,
            "train": cases[:TRAIN_COUNT],
            "test": cases[TRAIN_COUNT:],
        }
        (directory / f"{name}.json").write_text(json.dumps(task))


if __name__ == "__main__":
    main()
