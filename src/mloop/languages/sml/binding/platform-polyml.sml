(* Poly/ML has no Int64. As under MLton, it is the default integer, which here has 63 bits. *)
structure Int64 = Int

structure Platform :>
sig
  include PLATFORM

  (* Runs the job's top-level declarations. *)
  val start : (unit -> unit) -> unit
end =
struct
  (* The mark is the file's offset, since a static Poly/ML program cannot call mmap. It is set through
     a writer, since Posix.IO.lseek does nothing in Poly/ML 5.7. *)
  fun marker descriptor =
    let
      val file = Posix.FileSys.wordToFD (SysWord.fromInt descriptor)
      val BinPrimIO.WR {setPos, ...} =
        Posix.IO.mkBinWriter
          {fd = file, name = "marks", appendMode = false, initBlkMode = true, chunkSize = 1}
    in
      valOf setPos o Position.fromInt
    end

  val uncaught : (exn -> unit) ref = ref (fn error => raise error)
  fun onUncaught handler = uncaught := handler
  fun start job = job () handle error => !uncaught error

  (* build-polyml.sml compiles the user's file under the name "job". *)
  fun raisedAt error =
    case PolyML.exceptionLocation error of
      SOME {file = "job", startLine, ...} => SOME (FixedInt.toString startLine)
    | _ => NONE

  fun copyString (text, bytes, start) =
    Word8Array.copyVec {src = Byte.stringToBytes text, dst = bytes, di = start}

  val getWord = PackWord32Little.subArr
  val setWord = PackWord32Little.update

  (* OS.Process.exit would idle for 0.4 s. *)
  fun exit status = (TextIO.flushOut TextIO.stdOut; OS.Process.terminate status)
end
