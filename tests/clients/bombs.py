"""Write small files that ask for a great deal of memory, and some that are just large."""

import json
import os
import shutil
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

MIB = 1 << 20


def pack(path, members, name, chunk, mebibytes):
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for other, data in members.items():
            if other != name:
                archive.writestr(other, data)
        with archive.open(name, "w") as member:
            member.write(b"[")
            for _ in range(mebibytes):
                member.write(chunk * (MIB // len(chunk)))
            member.write(b"0]")


header = {"header.json": json.dumps({"status": "success", "eval": {}})}
pack("spaces.eval", header, "summaries.json", b" ", 200)
pack("objects.eval", header, "summaries.json", b'{"a":0},', 60)
with ZipFile("good.zip") as good:
    bundle = {name: good.read(name) for name in good.namelist()}
pack("log.zip", bundle, "log.jsonl", b" ", 200)
pack("rows.zip", bundle, "rows.jsonl", b'{"a":0},', 60)

Path("rows.csv").write_text("case,incumbent,candidate\n" + "a,0,1\n" * 10_000_000)
Path("commas.csv").write_text("case,incumbent,candidate\na,0,1" + "," * 30_000_000)
Path("quoted.csv").write_text('"\n"' + "," * 30_000_000)
levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
Path("aliases.yaml").write_text("\n".join(["a0: &a0 [x]", *levels]))
wide = [{"case": n, "incumbent": 0, "candidate": 1, f"x{n}": 0} for n in range(20_000)]
Path("wide.json").write_text(json.dumps(wide))
Path("nodes.xml").write_text("<testsuite>" + "<a/>" * 15_000_000 + "</testsuite>")
Path("deep.json").write_text("[" * 1_000_000)
shutil.copytree(".evoledger", "endless/.evoledger")
Path("huge.csv").touch()
for path in "huge.csv", "endless/.evoledger/log.jsonl":
    os.truncate(path, 4096 * MIB)
