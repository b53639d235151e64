"""Adds and multiplies, which makes an int at each step and does next to nothing else."""


def spin():
    total = 0
    for number in range(1000, 10_000_000):
        total = (total + number * 3) % 1_000_003
    return total


spin()
