"""Numbers in sentences."""


def counted(count: int, one: str, several: str = "") -> str:
    """As in "1 frame" and "1,200 frames". `several` is for words that do not just add an s."""
    return f"{count:,} {one if count == 1 else several or f'{one}s'}"
