"""The tokens of tests, and the flags that go with the `pem` fixture."""

TOKENS = {user: f"{user}-0123456789abcdef" for user in ("ada", "bob", "cy")}
TLS = ("--tls-cert=server.crt", "--tls-key=server.key")


def write_tokens(folder, text=None):
    path = folder / "tokens"
    path.write_text(text or "".join(f"{user} {token}\n" for user, token in TOKENS.items()))
    return path
