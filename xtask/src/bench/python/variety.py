"""Runs much of the interpreter and of a dozen C libraries, each for a short while."""

import ast
import bz2
import decimal
import hashlib
import json
import lzma
import pickle
import re
import sqlite3
import zlib
from xml.etree import ElementTree

with open(json.decoder.__file__, encoding="utf-8") as source:
    text = source.read()
words = re.findall(r"[A-Za-z_]\w+", text)
counts = {word: words.count(word) for word in sorted(set(words))[:100]}

compile(ast.parse(text), "decoder.py", "exec")
assert json.loads(json.dumps(counts)) == pickle.loads(pickle.dumps(counts))
for codec in zlib, bz2, lzma:
    assert codec.decompress(codec.compress(text.encode())).decode() == text
hashlib.sha256(text.encode()).hexdigest()

database = sqlite3.connect(":memory:")
database.execute("create table words (place integer primary key, word text)")
database.executemany("insert into words values (?, ?)", enumerate(words))
database.execute("select word, count(*) from words group by 1 order by 2").fetchall()

decimal.getcontext().prec = 200
sum(decimal.Decimal(number).sqrt() for number in range(50))
ElementTree.fromstring("<a>" + "".join(f"<{word}/>" for word in words) + "</a>")
