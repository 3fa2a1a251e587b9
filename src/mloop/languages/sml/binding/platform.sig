(* What MLton and Poly/ML do differently. *)
signature PLATFORM =
sig
  (* Given the descriptor of the mark file, returns a function that stores a number there. It runs
     once per record, so that the host can name the record at fault even after a crash. *)
  val marker : int -> int -> unit

  (* Sets what happens to an exception that escapes the job's top-level declarations. *)
  val onUncaught : (exn -> unit) -> unit

  (* The line of the job that raised an exception, where the compiler records it. *)
  val raisedAt : exn -> string option

  (* Copies a string into an array from an index on. It may overwrite the 16 bytes after that, and it
     does not check that they are there. *)
  val copyString : string * Word8Array.array * int -> unit

  (* Little-endian 32-bit words, counted in words and likewise unchecked. *)
  val getWord : Word8Array.array * int -> LargeWord.word
  val setWord : Word8Array.array * int * LargeWord.word -> unit

  val exit : OS.Process.status -> 'a
end
