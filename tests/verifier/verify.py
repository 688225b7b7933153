"""Check a .evoledger directory or a bundle: verify.py TARGET [CHECKPOINT...]"""

import json
import re
import struct
import sys
from base64 import b64decode, b64encode
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from blake3 import blake3
from nacl.signing import VerifyKey
from zstandard import decompress

Json = dict[str, Any]
DOMAIN = b"evoledger record v1\n"
PEOPLE = {"admin", "reviewer"}
# How the types of admin events start, and those of all events that decide something.
ADMIN = (
    "(ledger|member|roles|key|record|content|root|ignore|policy|time|fork)_|skill_rel"
)
DECIDING = f"{ADMIN}|approval_|candidate_(prom|rej)|edit_|change_|skill_(arch|rest)"
ROWS = f"{DECIDING}|drift_observed|evidence_voided|skill_adopted|motion_seconded|fact_"
ROWS += "|exception_"


def need(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def root(log: list[Json]) -> bytes:
    if len(log) == 1:
        return sha256(b"\0" + bytes.fromhex(log[0]["hash"])).digest()
    half = 2 ** ((len(log) - 1).bit_length() - 1)
    return sha256(b"\1" + root(log[:half]) + root(log[half:])).digest()


def chain(stored: bytes) -> list[Json]:
    log: list[Json] = []
    *lines, tail = stored.split(b"\n")
    with suppress(json.JSONDecodeError):  # Less than a value is an interrupted write.
        json.JSONDecoder().raw_decode(tail.decode(errors="replace"))
        lines.append(tail)
    for n, line in enumerate(lines, 1):
        need(re.match(rb'{"sig":"[0-9a-f]{128}","body":{.*}}$', line), f"bad line {n}")
        sig, body = bytes.fromhex(line[8:136].decode()), line[145:-1]
        r, digest = json.loads(body.decode()), blake3(body).digest()
        VerifyKey(bytes.fromhex(r["key"])).verify(DOMAIN + digest, sig)
        link = {"ledger": log[0]["hash"], "prev": log[-1]["hash"]} if log else {}
        need(r == r | link | {"seq": n}, f"line {n} breaks the chain")
        need(r["format"] in (1, 2), f"line {n} is in an unknown format")
        log.append(r | {"hash": digest.hex()})
    return log


def own_agents(r: Json, team: dict[str, Json]) -> bool:
    """Say whether a record only adds and revokes its signer's own agents."""
    person = team.get(r["actor"], {}).get("owner") or r["actor"]
    for e in r["events"]:
        revoked = team.get(e["data"]["name"]) if e["type"] == "member_revoked" else None
        m = e["data"] if e["type"] == "member_added" else revoked
        if not m or m["roles"] != ["agent"] or m.get("owner") != person:
            return False
    return bool(r["format"] >= 2)


def replay(log: list[Json]) -> None:
    """Check authority, and note who may sign a checkpoint after each record."""
    for r in reversed(log):  # What is voided is taken to have been forbidden.
        for e in r["events"]:
            if e["type"] == "record_voided" and 1 < e["data"]["record"] < r["seq"]:
                log[e["data"]["record"] - 1]["events"] = []
    team, motions = {log[0]["actor"]: log[0]["events"][1]["data"]}, {}
    holder: dict[str, str] = {}
    formats = [r["format"] for r in log if r["events"]]
    need(formats == sorted(formats), "a record is in an older format than one before")
    for r in log:
        me = team.get(r["actor"], {"key": None, "roles": []})
        roles, at = set(me["roles"]), f"record {r['seq']}"
        own_agents_only = own_agents(r, team)
        for i, e in enumerate(r["events"], 1):
            kind, d = e["type"], e["data"]
            name = holder[d["key"]] if kind == "key_compromised" else d.get("name", "")
            need(me["key"] == r["key"], f"{at} is not signed by a member's key")
            own = own_agents_only or (kind.startswith("key_") and name == r["actor"])
            may = {"admin"} if re.match(ADMIN, kind) and not own else PEOPLE
            auto = kind == "candidate_promoted" and d["basis"] == "auto"
            if r["events"][0]["type"] == "merge_recorded":
                fits = re.match("merge_|drift_|change_|candidate_prom|findings_", kind)
                need(fits and "ci" in roles, f"{at} is not a job's merge")
            elif re.match(f"{DECIDING}|motion_|fact_|findings_", kind) and not auto:
                need(roles & may, f"{at}: its signer has no role for {kind}")
            if kind == "motion_made":
                motions[d["motion"]] = roles, d["events"]
            elif kind == "motion_seconded" and r["events"][i:]:
                roles, moved = motions.pop(d["motion"])
                need(r["events"][i:] == moved, f"{at} differs from its motion")
            elif kind in ("member_added", "roles_changed", "key_rotated"):
                team[name] = d if kind == "member_added" else team[name] | d
                holder[team[name]["key"]] = name
            elif kind in ("member_revoked", "key_compromised"):
                for n, m in list(team.items()):
                    owned = m.get("owner") == name and PEOPLE & set(m["roles"])
                    if (m["key"] == d["key"]) if "key" in d else (n == name or owned):
                        del team[n]
        r["notaries"] = [m["key"] for m in team.values() if "agent" not in m["roles"]]


def checkpoint(log: list[Json], note: bytes) -> int:
    size, origin = int(note.split(b"\n")[1]), f"evoledger/{log[0]['hash']}"
    need(0 < size <= len(log), f"a checkpoint has {size} records, the log {len(log)}")
    text = f"{origin}\n{size}\n{b64encode(root(log[:size])).decode()}\n".encode()
    need(note.startswith(text + b"\n"), "a checkpoint is of another history")
    for sig in map(b64decode, re.findall(f"(?m)^— {origin} (.*)\n", note.decode())):
        for key in map(bytes.fromhex, log[size - 1]["notaries"]):
            if sig[:4] == sha256(f"{origin}\n\1".encode() + key).digest()[:4]:
                VerifyKey(key).verify(text, sig[4:])
                return size
    raise ValueError("no eligible member signed a checkpoint")


def complete(log: list[Json], blobs: dict[str, bytes]) -> None:
    events = [e for r in log for e in r["events"]]
    gone = [(e["type"], e["data"]["blobs"]) for e in events if "content_" in e["type"]]
    known = {None, *blobs}.union(*(hashes for _, hashes in gone))
    lost = {h for kind, hashes in gone if kind == "content_lost" for h in hashes}
    for d in [x["data"] for e in events for x in [e, *e["data"].get("events", [])]]:
        need(d.get("reason") in known, f"reason {d.get('reason')} is missing")
        for v in filter(None, map((d.get("change") or {}).get, ["base", "version"])):
            need(v in blobs or v in lost, f"manifest {v} is missing")
            for entry in [] if v in lost else json.loads(blobs[v])["entries"]:
                need(entry.get("blob") in known, f"{entry['path']} of {v} is missing")


def bundle(log: list[Json], files: dict[str, bytes]) -> None:
    need(checkpoint(log, files["checkpoint.txt"]) == len(log), "a short checkpoint")
    meta, hashes = json.loads(files["bundle.json"]), {r["seq"]: r["hash"] for r in log}
    rows, f = [*map(json.loads, files["rows.jsonl"].splitlines())], meta["filter"]
    facts = {"ledger": hashes[1], "head": hashes[len(log)], "records": len(log)}
    need(meta == meta | facts | {"rows": len(rows)}, "bundle.json is wrong")
    need(all(x["record"] == hashes[x["seq"]] for x in rows), "a row's hash is wrong")
    for e in [e for r in log for e in r["events"] if e["type"] == "time_corrected"]:
        for r in log[e["data"]["from"] - 1 : e["data"]["through"]]:
            r["at"] = e["data"]["at"]
    for r in log[(f["since_seq"] or 1) - 1 : f["until_seq"]]:
        timely = (f["since"] or r["at"]) <= r["at"] <= (f["until"] or r["at"])
        picks = f["actor"] or f["skill"] or f["actions"] or f.get("only_exceptions")
        if timely and not picks:
            due = sum(bool(re.match(ROWS, e["type"])) for e in r["events"])
            if f.get("imports_by_own_date"):
                due -= sum(e["type"] == "fact_imported" for e in r["events"])
            shown = [e["data"] for e in r["events"] if e["type"] == "findings_shown"]
            due += sum(bool(d.get("accepted")) for d in shown)
            need(sum(x["seq"] == r["seq"] for x in rows) >= due, "a row is missing")


def unpack(pack: bytes) -> dict[str, bytes]:
    count, magic = struct.unpack("<Q8s", pack[-16:])
    need(magic == b"evopack1", "a pack is of an unknown kind")
    entries = list(struct.iter_unpack("<32sQIII", pack[-16 - 52 * count : -16]))
    blocks = {at: pack[at : at + size] for _, at, size, _, _ in entries}
    joined = {at: decompress(block) for at, block in blocks.items()}
    return {h.hex(): joined[at][start : start + n] for h, at, _, start, n in entries}


try:
    target, *notes = map(Path, sys.argv[1:])
    if target.is_dir():
        paths = [target / "log.jsonl", *target.glob("blobs/??/" + "[0-9a-f]" * 62)]
        files = {p.relative_to(target).as_posix(): p.read_bytes() for p in paths}
    else:
        with ZipFile(target) as z:
            files = {n: z.read(n) for n in z.namelist() if not n.endswith("/")}
    blobs = {n[6:8] + n[9:]: b for n, b in files.items() if n.startswith("blobs/")}
    for pack in target.glob("blobs/packs/*.pack"):
        packed = pack.read_bytes()
        need(blake3(packed).hexdigest() == pack.stem, f"{pack.name} is damaged")
        blobs = unpack(packed) | blobs
    for name, content in blobs.items():
        need(blake3(content).hexdigest() == name, f"blob {name} has another hash")
    replay(log := chain(files["log.jsonl"]))
    complete(log, blobs) if target.is_dir() else bundle(log, files)
    for note in notes:
        checkpoint(log, note.read_bytes())
    print(f"ok: {len(log)} records, {len(blobs)} blobs, head {log[-1]['hash']}")
except Exception as fault:  # noqa: BLE001 - malformed input is a fault too
    print(f"fault: {fault!r}")
    sys.exit(4)
