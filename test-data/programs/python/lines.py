"""lines.py: once a line arrives, loses blocks whose sizes say from which line. Threads do so side by
side, without the GIL."""
import os
import sys
import threading

import forgetful

TURNS = 100


def size_of_this_line():
    return 10000 + sys._getframe(1).f_lineno


def plain():
    forgetful.lose_without_gil(size_of_this_line())


def inner():
    forgetful.lose_without_gil(size_of_this_line())


def through_c():
    forgetful.call_back(inner)


def produce():
    yield
    yield forgetful.lose_without_gil(size_of_this_line())


def in_generator():
    list(produce())


def größe():
    try:
        raise KeyError
    except KeyError:
        forgetful.lose_without_gil(size_of_this_line())


def in_passing_code(turns=iter(range(10**9))):
    """Each is freed at once, and the next takes its place."""
    turn = next(turns)
    exec(compile("\n" * (1000 + turn) + "forgetful.lose_without_gil(size_of_this_line())",
                 "passing", "exec"))


def repeat(function):
    for _ in range(TURNS):
        function()


os.write(1, b"ready\n")
os.read(0, 1)
threads = [threading.Thread(target=repeat, args=(function,))
           for function in (plain, through_c, in_generator, größe, in_passing_code)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
os.write(1, b"done\n")
os.read(0, 1)
