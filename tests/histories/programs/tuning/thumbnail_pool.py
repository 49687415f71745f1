# A multiprocessing pool shrinks 400 images. With `memoized`, workers keep each one, though none comes twice.
# run: plain
# gate: 0
# run: recycled_workers
# gate: 0
# run: memoized
# gate: 1
# first: image
import multiprocessing
import sys
import zlib

import numpy as np

mode = sys.argv[1]
DECODED = {}


def thumbnail(number):
    image = np.random.default_rng(number).integers(0, 256, (240, 320, 3), dtype=np.uint8)  # @image
    if mode == "memoized":
        DECODED[number] = image
    small = image.reshape(60, 4, 80, 4, 3).mean(axis=(1, 3)).astype(np.uint8)
    return zlib.compress(small.tobytes())


if __name__ == "__main__":
    pool = multiprocessing.Pool(2, maxtasksperchild=50 if mode == "recycled_workers" else None)
    with open("thumbnails.bin", "wb") as out:
        for data in pool.imap(thumbnail, range(400)):
            out.write(data)
    pool.close()
    pool.join()
