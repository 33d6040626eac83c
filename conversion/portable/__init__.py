"""The compiler of portable files: a description in, a `tokenizer.json` of stock components out.

`compiler.compile_portable` is the way in, and docs/portable.md says why the result is exact.
"""
