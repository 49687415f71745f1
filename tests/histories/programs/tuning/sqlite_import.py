# Imports JSON documents into SQLite in batches, then prints a total. `uncleared` moves an offset along its
# list of rows instead of emptying it, so the function holds every row until it returns.
# run: cleared
# gate: 0
# run: uncleared
# gate: 1
# first: document
import json
import random
import sqlite3
import sys


def import_orders(database, clear):
    rng = random.Random(12)
    rows, written = [], 0
    for number in range(1, 24001):
        order = {"id": number, "total": rng.randrange(500), "receipt": rng.randbytes(400).hex()}
        rows.append((number, order["total"], json.dumps(order)))  # @document
        if number % 400 == 0:
            with database:
                database.executemany("insert into orders values (?, ?, ?)", rows[written:])
            if clear:
                rows.clear()
            written = len(rows)


database = sqlite3.connect("orders.db")
database.execute("pragma synchronous = off")
database.execute("create table orders (id integer primary key, total integer, document text)")
import_orders(database, sys.argv[1] == "cleared")
print(database.execute("select sum(total) from orders").fetchone())
database.close()
