(* Poly/ML has no Int64. As under MLton, it is the default integer, which here has 63 bits. *)
structure Int64 = Int

structure Platform :>
sig
  include PLATFORM

  (* Runs the job's top-level declarations. *)
  val start : (unit -> unit) -> unit
end =
struct
  (* The mark is the file's offset, since a static Poly/ML program cannot call mmap. *)
  fun marker descriptor =
    let val file = Posix.FileSys.wordToFD (SysWord.fromInt descriptor)
    in fn mark => ignore (Posix.IO.lseek (file, Position.fromInt mark, Posix.IO.SEEK_SET))
    end

  val uncaught : (exn -> unit) ref = ref (fn error => raise error)
  fun onUncaught handler = uncaught := handler
  fun start job = job () handle error => !uncaught error

  (* build-polyml.sml compiles the user's file under the name "job". *)
  fun raisedAt error =
    case PolyML.exceptionLocation error of
      SOME {file = "job", startLine, ...} => SOME (FixedInt.toString startLine)
    | _ => NONE

  (* OS.Process.exit would idle for 0.4 s. *)
  fun exit status = (TextIO.flushOut TextIO.stdOut; OS.Process.terminate status)
end
