(* A growing array of bytes that is reused, so that adding to it allocates nothing. *)
signature BUFFER =
sig
  type buffer

  val new : unit -> buffer
  val clear : buffer -> unit
  val size : buffer -> int

  (* The bytes so far. They change when the buffer does. *)
  val contents : buffer -> Word8ArraySlice.slice

  (* Appends that many bytes for the caller to fill. *)
  val extend : buffer * int -> Word8ArraySlice.slice

  val addString : buffer * string -> unit
  val addBytes : buffer * Word8ArraySlice.slice -> unit

  (* Appends a number as a little-endian 32-bit word. The size must be a multiple of 4. *)
  val addWord : buffer * int -> unit
end

structure Buffer :> BUFFER =
struct
  type buffer = {bytes : Word8Array.array ref, used : int ref}

  fun new () = {bytes = ref (Word8Array.array (256, 0w0)), used = ref 0}
  fun clear ({used, ...} : buffer) = used := 0
  fun size ({used, ...} : buffer) = !used
  fun contents {bytes, used} = Word8ArraySlice.slice (!bytes, 0, SOME (!used))

  fun grow (buffer as {bytes, ...} : buffer, needed) =
    let val larger = Word8Array.array (needed + needed div 2, 0w0)
    in Word8ArraySlice.copy {src = contents buffer, dst = larger, di = 0}; bytes := larger
    end

  (* For Platform.copyString. *)
  val spare = 16

  (* Makes room for count more bytes, and returns where they start. *)
  fun claim (buffer as {bytes, used}, count) =
    let
      val start = !used
      val stop = start + count
    in
      if stop + spare > Word8Array.length (!bytes) then grow (buffer, stop + spare) else ();
      used := stop;
      start
    end

  fun extend (buffer : buffer, count) =
    let val start = claim (buffer, count)
    in Word8ArraySlice.slice (!(#bytes buffer), start, SOME count)
    end

  fun addString (buffer : buffer, text) =
    let val start = claim (buffer, String.size text)
    in Platform.copyString (text, !(#bytes buffer), start)
    end

  fun addBytes (buffer : buffer, slice) =
    let val start = claim (buffer, Word8ArraySlice.length slice)
    in Word8ArraySlice.copy {src = slice, dst = !(#bytes buffer), di = start}
    end

  fun addWord (buffer : buffer, number) =
    let val start = claim (buffer, 4)
    in Platform.setWord (!(#bytes buffer), Int.quot (start, 4), LargeWord.fromInt number)
    end
end
