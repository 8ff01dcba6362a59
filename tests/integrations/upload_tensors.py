"""upload_tensors.py torch|jax ADDRESS: checks that library's arrays as uploads and as operands."""

import sys

import numpy as np

import tilewise as tw

# Every one of the types holds these exactly.
A = np.array([[1, -2, 0.5], [4, 0, -1.5]], np.float32)
Z = A + 1j * A[::-1]


def torch_cases():
    import torch

    for device in ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]:
        a, z = torch.tensor(A, device=device), torch.tensor(Z, device=device)
        for dtype in torch.float32, torch.float16, torch.bfloat16, torch.float8_e4m3fn:
            yield a.to(dtype), A
        yield a.double().T[::2], A.astype("f8").T[::2]
        yield torch.nn.Parameter(a), A
        yield 2 * torch.nn.Parameter(a.bfloat16())[0], 2 * A[0]
        yield z.mH, Z.conj().T
        yield z.conj().imag, -Z.imag
        yield z.chalf().conj(), Z.conj()
        yield a > 0, (A > 0).astype("f8")
        yield a[1, 0], A[1, 0]


def jax_cases():
    import jax.numpy as jnp

    for dtype in jnp.float32, jnp.float16, jnp.bfloat16, jnp.float8_e5m2:
        yield jnp.asarray(A, dtype), A
    yield jnp.asarray(Z).conj().T, Z.conj().T
    yield jnp.arange(3), np.arange(3.0)
    yield jnp.bfloat16(4), np.float32(4)


library, address = sys.argv[1:]
with tw.connect(address) as s:
    for array, expected in {"torch": torch_cases, "jax": jax_cases}[library]():
        uploaded = s.upload(array)
        np.testing.assert_array_equal(uploaded.numpy(), expected, strict=True)
        np.testing.assert_array_equal((uploaded + array).numpy(), 2 * expected, strict=True)
assert {"torch", "jax"} & set(sys.modules) == {library}
