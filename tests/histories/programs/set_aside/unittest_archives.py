# A unittest suite of 120 tests on zip files. With `subscribed`, no test takes its listener off a global list,
# which keeps the test's data alive.
# run: unsubscribed
# gate: 0
# run: subscribed
# gate: 1
# first: data
import io
import random
import sys
import unittest
import zipfile

LISTENERS = []


class ArchiveTest(unittest.TestCase):
    def setUp(self):
        self.data = random.Random(self.id()).randbytes(90_000)  # @data
        LISTENERS.append(self.on_change)
        if sys.argv[1] == "unsubscribed":
            self.addCleanup(LISTENERS.remove, self.on_change)

    def on_change(self):
        self.fail("nothing should change")


def round_trip(level):
    def test(self):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=level) as archive:
            archive.writestr("data", self.data)
        with zipfile.ZipFile(buffer) as archive:
            self.assertEqual(archive.read("data"), self.data)

    return test


for number in range(120):
    setattr(ArchiveTest, f"test_round_trip_{number}", round_trip(number % 10))
unittest.main(argv=sys.argv[:1])
