from cart import Line, total


def receipt(items: list[Line]) -> str:
    return f"{len(items)} lines, {total(items):.2f} to pay"
