"""Image processing: low-rank denoising, Sobel edges and Otsu's threshold."""

import numpy as np


def make_data(seed=0, shape=(28, 32)):
    rng = np.random.default_rng(seed)
    y, x = np.indices(shape)
    disc = (y - 13) ** 2 + (x - 17) ** 2 < 64
    return (0.2 + 0.6 * disc + 0.05 * rng.normal(size=shape),)


def correlate(image, kernel):
    rows, cols = image.shape
    padded = np.pad(image, 1, mode="edge")
    result = np.zeros_like(image)
    for i in range(3):
        for j in range(3):
            result += kernel[i, j] * padded[i : i + rows, j : j + cols]
    return result


def edge_detection(image, rank=6):
    U, s, Vt = np.linalg.svd(image, full_matrices=False)
    smooth = np.clip((U[:, :rank] * s[:rank]) @ Vt[:rank], 0, 1)

    sobel = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
    magnitude = np.sqrt(correlate(smooth, sobel) ** 2 + correlate(smooth, sobel.T) ** 2)

    counts, bin_edges = np.histogram(magnitude.ravel(), bins=32)
    centers = (bin_edges[:-1] + bin_edges[1:]) / 2
    weight = np.cumsum(counts) / counts.sum()
    moment = np.cumsum(counts * centers) / counts.sum()
    between = (moment[-1] * weight[:-1] - moment[:-1]) ** 2 / (weight[:-1] * (1 - weight[:-1]))
    threshold = centers[np.argmax(between)]
    edges = magnitude > threshold
    return smooth, threshold, np.count_nonzero(edges), np.argwhere(edges).mean(axis=0)
