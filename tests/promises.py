"""Filters on the simulated shop's items, and a plain statement of what they mean."""

from hypothesis import strategies as st


def filters(items):
    def some(values):
        return st.lists(st.sampled_from([*sorted(values.drop_nulls().unique()), "nothing"]), min_size=1, max_size=12)

    prices = st.sampled_from(sorted(items["price"].drop_nulls()))
    conditions = {
        "category": some(items["category"]),
        "tags": some(items["tags"].explode()),
        "price": st.fixed_dictionaries({}, optional={"min": prices, "max": prices}),
    }
    return st.fixed_dictionaries({}, optional=conditions)


def passes(row, conditions):
    def holds(cell, condition):
        if cell is None:
            return False
        if isinstance(condition, dict):
            return condition.get("min", cell) <= cell <= condition.get("max", cell)
        return not set(condition).isdisjoint(cell if isinstance(cell, list) else [cell])

    return all(holds(row.get(name), condition) for name, condition in conditions.items())
