"""The runners that execute a scorer file: `wasm` for the standard library, `native` for declared dependencies.

Start from `runners`. `guest/` is the source of the WebAssembly guest, which `guest_build` builds and caches.
"""
