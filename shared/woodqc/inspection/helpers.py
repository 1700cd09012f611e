"""Threads that take part of a photo's work, so that a second core is not idle after the network."""

from concurrent.futures import ThreadPoolExecutor

# Starting a thread for each photo would cost much of the gain. No task may wait for another, for they share the pool.
aside = ThreadPoolExecutor(4, "woodqc-helper").submit
