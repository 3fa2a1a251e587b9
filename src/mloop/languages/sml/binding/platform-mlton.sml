structure Platform :> PLATFORM =
struct
  val mmap =
    _import "mmap" :
      MLton.Pointer.t * Word64.word * Int32.int * Int32.int * Int32.int * Int64.int -> MLton.Pointer.t;

  (* The mark is the file's content, in shared memory, so storing it costs no system call. *)
  fun marker descriptor =
    let
      val (readWrite, shared) = (3, 1)
      val page = mmap (MLton.Pointer.null, 0w8, readWrite, shared, Int32.fromInt descriptor, 0)
    in
      if MLton.Pointer.add (page, 0w1) = MLton.Pointer.null then raise Fail "cannot map the mark file"
      else fn mark => MLton.Pointer.setInt64 (page, 0, mark)
    end

  val onUncaught = MLton.Exn.setTopLevelHandler

  fun raisedAt _ = NONE

  (* MLton pads a string to whole words. Moving those is several times as quick as its own copy of a
     short one. Each word is shifted, since an array's words can only be written at multiples of 8. *)
  fun copyString (text, bytes, start) =
    let
      open Unsafe.PackWord64Little
      val source = Byte.stringToBytes text
      val (first, shift) = (Int.quot (start, 8), Word.<< (Word.andb (Word.fromInt start, 0w7), 0w3))
      fun loop (index, carried) =
        if 8 * index >= size text then update (bytes, first + index, carried)
        else
          let val word = subVec (source, index)
          in
            update (bytes, first + index, LargeWord.orb (carried, LargeWord.<< (word, shift)));
            loop (index + 1, LargeWord.>> (LargeWord.>> (word, 0w1), 0w63 - shift))
          end
    in
      if size text > 48 then Word8Array.copyVec {src = source, dst = bytes, di = start}
      else loop (0, LargeWord.andb (subArr (bytes, first), LargeWord.<< (0w1, shift) - 0w1))
    end

  val getWord = Unsafe.PackWord32Little.subArr
  val setWord = Unsafe.PackWord32Little.update

  val exit = OS.Process.exit
end
