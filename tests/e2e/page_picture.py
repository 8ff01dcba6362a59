"""Keeps a real pool busy, and saves a picture of its page: `./dev test browser picture`."""

import io
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from browser import firefox
from monitor import WATCHED
from PIL import Image

import tilewise as tw
from service import Gateway, eventually

SECONDS = 15
AS_NODE = ("unshare", "--map-root-user", "--uts", "sh", "-ec", 'hostname node1; exec "$@"', "-")


def regression(s, x):
    weights = s.solve(x.T @ x, x.T @ s.matrix("targets"), positive_definite=True)
    weights.persist("weights")


def spectrum(s, x):
    s.eigh(x.T @ x)[1].persist("components", ttl=3600)


def basis(s, x):
    s.qr(x[:, :256]).r.numpy()


def new_batch(s, x):
    (s.upload(np.ones((1000, x.shape[1])), "batch") @ s.matrix("covariance")).numpy()


def repeat(address, work, stop):
    with tw.connect(address) as s:
        while not stop.is_set():
            work(s, s.matrix("features"))


def main(path):
    flags = ["--ranks=4", "--device=cpu", "--block-size=128", "--memory-limit=96MiB"]
    with (
        firefox() as page,
        Gateway(*WATCHED, *flags, wrapper=AS_NODE) as gateway,
        tw.connect(gateway.address) as s,
        ThreadPoolExecutor() as clients,
    ):
        rng, stop = np.random.default_rng(0), threading.Event()
        x = s.upload(rng.standard_normal((10_000, 800)), "features")
        s.upload(rng.standard_normal((10_000, 200)), "targets")
        (x.T @ x).persist("covariance")
        regression(s, x)
        chosen = max(gateway.client.ListJobs().jobs, key=lambda job: len(job.operations))
        page.driver.set_window_size(1280, 1500)
        page.open(gateway, f"#job={chosen.id}")
        works = [regression, spectrum, basis, new_batch, spectrum]
        running = [clients.submit(repeat, gateway.address, work, stop) for work in works]
        try:
            time.sleep(SECONDS)
            # A step that lasts long enough to report its stage.
            running.append(clients.submit(lambda: s.eigh(x[:1600] @ x[:1600].T)[0].numpy()))
            eventually(lambda: set(page.texts("#running td:nth-child(3)")) - {"", "next"})
            picture = page.find("body").screenshot_as_png
        finally:
            stop.set()
        for client in running:
            client.result()
    Image.open(io.BytesIO(picture)).convert("RGB").quantize(256).save(path, optimize=True)


if __name__ == "__main__":
    main(sys.argv[1])
