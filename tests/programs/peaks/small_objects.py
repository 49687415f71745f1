# A peak of small objects has their line, and they count once, within the arenas that hold them.
# expect: peaks memory=mapped bytes>=36MiB bytes<=46MiB
# expect: at_peak peak.memory=mapped at=rows estimated=true bytes>=30MiB
# expect: peaks memory=host bytes<=8MiB
# text: mapped memory: peak .*\n +\d\d\.\d MiB  load small_objects\.py:\d+


def load():
    rows = [None] * 300_000
    for index in range(len(rows)):
        rows[index] = bytes(95)  # @rows
    return len(rows)


load()
for _ in range(3_000_000):
    pass
