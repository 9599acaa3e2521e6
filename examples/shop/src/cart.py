Line = tuple[float, int]


def total(items: list[Line]) -> float:
    return sum(price * quantity for price, quantity in items)
