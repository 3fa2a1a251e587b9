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

  val exit = OS.Process.exit
end
