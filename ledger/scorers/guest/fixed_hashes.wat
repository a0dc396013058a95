;; A shared library that is linked into the guest and runs before CPython starts. It makes `hash`, and so the order of
;; every set, the same in all builds. app.py stops the build if it has not worked.
(module
  (@dylink.0 (mem-info (memory 32 0) (table 1 0)))
  (import "env" "memory" (memory 1))
  (import "env" "__indirect_function_table" (table 1 funcref))
  (import "env" "__memory_base" (global $text i32))
  (import "env" "__table_base" (global $slot i32))
  (import "env" "putenv" (func $putenv (param i32) (result i32)))
  (import "GOT.mem" "PyBaseObject_Type" (global $object (mut i32)))
  (func $constant_hash (param i32) (result i32) (i32.const 1))
  (func (export "_initialize")
    ;; componentize-py passes no variable on, and each build would draw its own seed.
    (drop (call $putenv (global.get $text)))
    ;; object's tp_hash, which is otherwise the object's address.
    (i32.store offset=60 (global.get $object) (global.get $slot)))
  (elem (global.get $slot) $constant_hash)
  (data (global.get $text) "PYTHONHASHSEED=0\00"))
