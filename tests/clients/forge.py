"""Sign a record's body again as another member: forge.py LINE NAME"""

import json
import sys
from base64 import b64decode
from pathlib import Path

from blake3 import blake3
from nacl.signing import SigningKey

line, name = sys.argv[1:]
pem = (Path.home() / ".config/evoledger/keys" / name).read_text()
# An OpenSSH Ed25519 key with no passphrase has its seed at a fixed place.
key = SigningKey(b64decode("".join(pem.splitlines()[1:-1]))[161:193])
fields = json.loads(line)["body"] | {"actor": name, "key": bytes(key.verify_key).hex()}
body = json.dumps(fields, separators=(",", ":"))
message = b"evoledger record v1\n" + blake3(body.encode()).digest()
print(f'{{"sig":"{key.sign(message).signature.hex()}","body":{body}}}')
