"""Keeps small dicts, among others that it drops. All come from the same free list."""
import time

EVENTS = []


def handle(number):
    scratch = [{"n": number} for _ in range(5)]
    EVENTS.append({"n": number})  # kept here
    return scratch


while True:
    for number in range(20):
        handle(number)
    time.sleep(0.005)
