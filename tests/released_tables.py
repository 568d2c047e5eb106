"""Synthetic input tables of the released models. Existing fixtures depend on every value."""

import csv

import numpy as np
import pandas as pd

from evolvent.datasets import read_table

CSV_ROW_COUNT = 200
CSV_TARGETS = ["late", "tier", "cost"]
SIZE_ORDER = ["small", "medium", "large"]
FULL_WIDTH_DIGITS = str.maketrans("0123456789", "０１２３４５６７８９")


def make_visit_table():
    """Return X with every column kind and an identifier, and a binary y."""
    n = np.arange(400)
    X = pd.DataFrame(
        {
            "email": [f"person{i * 7 % 330}@example.org" for i in n],
            "age": 20.0 + n * 37 % 60,
            "ward": np.array(["north", "south", "east", "west"])[n * 11 // 3 % 4],
            "dose": np.where(n % 9 == 0, np.nan, n * 13 % 17),
            "smokes": n * 5 // 7 % 3 == 0,
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(n * 53 % 365, "D"),
        }
    )
    is_ill = (X.age > 65) | X.ward.eq("east") & X.smokes | X.dose.isna()
    return X, pd.Series(np.where(is_ill ^ (n % 41 == 0), "ill", "well"), name="state")


def make_textbook_table():
    X, y = make_visit_table()
    return X.drop(columns="email"), y


def make_multiclass_table():
    X, y = make_textbook_table()
    return X, pd.Series(np.where(X.age < 35, 30, np.where(y == "ill", 10, 20)), name="triage")


def make_regression_table():
    X, _ = make_textbook_table()
    fee = 100 + 8 * X.age + 150 * X.ward.eq("east") - 90 * X.smokes + X.index * 29 % 13
    return X, fee.rename("fee")


def make_risk_table():
    """Return a Boolean y whose log odds are linear in age."""
    X, _ = make_textbook_table()
    probability = 1 / (1 + np.exp((60 - X.age) / 7 - 2 * X.smokes))
    return X, (probability > X.index**2 * 31 % 101 / 101).rename("readmitted")


def make_array_table():
    X, y = make_visit_table()
    return X[["age", "dose"]].to_numpy(), y.to_numpy()


def make_energy_table():
    n = np.arange(120)
    X = pd.DataFrame({"m": 1 + n * 37 % 41 / 10, "v": 1 + n * 11 % 31 / 8, "h": n * 7 % 23 / 5})
    return X, (X.m * X.v**2 / 2 + np.sqrt(1 + X.h * X.m) + n * 29 % 13 / 20).rename("energy")


def make_order_row(index, rng):
    """Return the raw cells of one CSV row. Together, the rows set every field of `Notation`."""
    price, balance = int(rng.integers(2, 50)) * 100, int(rng.integers(-30, 30)) * 100
    discount, term, stock = (int(rng.integers(1, high)) for high in (60, 48, 20))
    weight = int(rng.integers(500, 3000)) + 0.5
    region = str(rng.choice(["north", "south", "east"])) if index % 70 else f"island {index}"
    size_index, is_member, is_rush = (int(rng.integers(high)) for high in (3, 2, 2))
    day_index, hour = int(rng.integers(360)), int(rng.integers(6, 22))
    date = pd.Timestamp("2024-01-01") + pd.Timedelta(days=day_index)
    is_price_missing, is_weekend = index % 8 == 3, date.weekday() >= 5
    is_east = region == "east" and index % 23 != 5
    is_late = is_weekend or is_price_missing or (is_east and balance < 0)
    is_gold = size_index > 0 and discount > 30
    cost = 200 * is_east + 150 * is_member + 300 * (size_index == 2) + day_index + 20 * hour
    cost += 900 if is_price_missing else price / 10
    region_spelling = region if index % 5 else region.upper()
    return {
        "id": f"ORD-{index * 7919 % 10007:05}",
        "price": ("?", "NA")[index // 8 % 2] if is_price_missing else f"${price:,.2f}",
        "balance": f"({-balance:,.2f})" if balance < 0 else f"{balance:,.2f}",
        "discount": f"{discount}%",
        "term": "pending" if index % 67 == 9 else f"{term} months",
        "weight": f"{weight:,}".translate(str.maketrans(",.", ".,")),
        "stock": str(stock).translate(FULL_WIDTH_DIGITS),
        "region": "?" if index % 23 == 5 else region_spelling,
        "size": SIZE_ORDER[size_index],
        "member": (("FALSE", "TRUE"), ("false", "true"))[index % 4 == 0][is_member],
        "rush": is_rush,
        "ordered": f"{date.day}/{date.month}/{date.year}" if index % 6 else f"{date:%d %b %Y}",
        "opened": f"{hour:02}:30",
        "late": "yes" if is_late != (index % 47 == 0) else "no",
        "tier": "gold" if is_gold else "silver" if is_member else "bronze",
        "cost": round(cost + rng.normal(0, 5), 1),
    }


def write_order_csv(path):
    rng = np.random.default_rng(0)
    rows = [make_order_row(index, rng) for index in range(CSV_ROW_COUNT)]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def read_order_table(path, target):
    frame = read_table(path, order={"size": SIZE_ORDER})
    return frame.drop(columns=CSV_TARGETS), frame[target]


def read_raw_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
