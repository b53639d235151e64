"""Parses one JSON document many times."""
import json

document = json.dumps([
    {"id": number * 1009, "name": f"user {number}", "score": number / 7, "active": number % 3 == 0,
     "tags": [f"tag-{number % 50}", f"group-{number % 7}"],
     "address": {"street": f"{number} High Street", "zip": f"{number:05}"}}
    for number in range(2000)])
for _ in range(60):
    assert len(json.loads(document)) == 2000
