"""Writes the files of tools/render/web/ as the C array of assets.h: embed.py OUT FILE..."""
import sys
from pathlib import Path


def entry(path: Path) -> str:
    content = path.read_bytes()
    numbers = ",".join(map(str, content))
    return f'    {{"{path.name}", (const unsigned char[]){{{numbers}}}, {len(content)}}},\n'


def main(out: str, *files: str) -> None:
    entries = "".join(entry(Path(file)) for file in files)
    Path(out).write_text('#include "tools/render/page/assets.h"\n\n'
                         f"const struct asset ASSETS[] = {{\n{entries}    {{0}},\n}};\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
