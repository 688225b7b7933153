"""Print the OpenSSH private key whose Ed25519 seed is all zeros."""

from base64 import b64encode
from textwrap import fill

from nacl.signing import SigningKey


def strings(*all):
    return b"".join(len(one).to_bytes(4) + one for one in all)


key = bytes(SigningKey(bytes(32)).verify_key)
public = strings(b"ssh-ed25519", key)
private = bytes(8) + public + strings(bytes(32) + key, b"") + bytes([1, 2, 3, 4, 5])
plain = b"openssh-key-v1\0" + strings(b"none", b"none", b"") + (1).to_bytes(4)
body = fill(b64encode(plain + strings(public, private)).decode(), 70)
print("-----BEGIN {0}-----\n{1}\n-----END {0}-----".format("OPENSSH PRIVATE KEY", body))
