"""usage: many_objects.py COUNT. Keeps so many objects: records of five, in no order."""
import random
import sys


class Session:
    def __init__(self, number):
        self.token, self.score, self.tags = f"token {number}", number / 7, (number, None)


SESSIONS = [Session(number) for number in range(1000, 1000 + int(sys.argv[1]) // 5)]
random.Random(1).shuffle(SESSIONS)
print("ready", flush=True)
sys.stdin.read()
