"""echo.py SOCKET: the same for an asyncio server, all of whose state is local to main()."""
import asyncio
import collections
import os
import sys


class Visit:
    def __init__(self, path):
        self.path = path
        self.notes = [f"{path} {number}" for number in range(20)]


class Server:
    def __init__(self):
        self.recent = collections.deque(maxlen=100)
        self.history = []

    async def handle(self, reader, writer):
        visit = Visit(await reader.readuntil(b"\r\n\r\n"))  # kept here
        (self.history if os.environ.get("LEAK") else self.recent).append(visit)
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n")
        await writer.drain()
        writer.close()


async def main():
    server = Server()
    async with await asyncio.start_unix_server(server.handle, sys.argv[1]) as listener:
        await listener.serve_forever()


asyncio.run(main())
