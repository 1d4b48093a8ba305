"""The few operations on rows of a table that torch is slow at on the CPU.

`compiled` has them as numba kernels, and `portable` in torch's own terms, for a GPU. Row numbers are NumPy
arrays in both. A lookup is `numbers` and `weights`, [bags, slots], and the `groups` of its slots, in rising order.
"""
