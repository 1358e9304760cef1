"""A short walk through much of CPython. It says "ready", and sets off at a line on stdin."""

import os

SOURCE = """
class Seam:
    def __init__(self, name, depth):
        self.name, self.depth = name, depth

seams = [Seam(name, len(name) * 7 ** 25) for name in "shaft lode drift".split()]
depths = {seam.name.title(): divmod(seam.depth, 1000003) for seam in seams}
text = ", ".join(f"{name:>8}={pair!r}" for name, pair in sorted(depths.items()))
letters = set(text.replace("=", "")) & frozenset("adit")
numbers = list(range(12))[::-2] + [int("42"), round(float("2.5") ** 3), -5 << 70 | 3]
raw = bytearray(text.encode("utf-16")[:16]).hex() + str(sum(numbers) % 97) + "%s %d" % ("é", 1)
try:
    depths.pop("Winze")
except KeyError as error:
    isinstance(error, LookupError) and hasattr(error, "nothing")
"""

print("ready", flush=True)
os.read(0, 1)
exec(SOURCE)
os._exit(0)  # Shutting down takes far more calls than all of the above.
