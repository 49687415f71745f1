# Native memory that only looks like a tuple leads no further than its first word that can be no item.
# pythons: 3.9 3.15
# expect: growing at=block bytes>=10MiB
# expect: maybe growing
# text: held by: __main__\.app\.store\.shelf\.row\.box\.blocks \(list
import ctypes
from types import SimpleNamespace as Part

app = Part(store=Part(shelf=Part(row=Part(box=Part(blocks=[])))))
# A count of references, a type, a length, and items.
lookalike = (ctypes.c_size_t * 1000)(1, id(tuple), 900, 12345, 12345, id(app.store.shelf.row.box.blocks))
for _ in range(60):
    app.store.shelf.row.box.blocks.append(bytearray(200_000))  # @block
    sum(range(200_000))
