"""From a corpus to token shards and back.

`jobs` reads the corpus into batches and cuts long documents (`cuts`), `encoding` turns them into
ids on threads, and `writer` deals those out to files (`layouts`) and keeps the `manifest`.
"""
