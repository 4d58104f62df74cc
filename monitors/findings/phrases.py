"""Numbers as the findings' sentences give them."""


def percent(share: float) -> str:
    return f"{share:.1%}" if share == 0 or share >= 0.001 else f"{share * 100:.1g}%"
