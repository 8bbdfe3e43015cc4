"""Recordings that come in parts: streamed from disk, or spread over a cluster.

Each part is a recording of another back end, and the averages of the parts are pooled.
"""
