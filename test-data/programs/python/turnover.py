"""One table has rows that are replaced after a second, and others that stay. Four tasks fill it,
and each has a constant number of lists on the way."""
import asyncio
import time


class Row:
    pass


async def fill():
    table = {shard: {} for shard in range(10)}
    for number in range(10**9):
        for turn in range(20):
            table[turn % 10][int(time.monotonic() * 200) % 200, turn] = Row()
        for turn in range(5):
            table[turn][number] = Row()  # kept here
        await asyncio.sleep(0.002)


async def main():
    await asyncio.gather(*(fill() for _ in range(4)))


asyncio.run(main())
