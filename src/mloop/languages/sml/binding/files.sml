(* Fs, as calls to the host. Its streams are ordinary TextIO streams. *)
structure Files :>
sig
  include FS

  (* Closes the output streams that the job left open, so that nothing written is lost. *)
  val closeAll : unit -> unit
end =
struct
  type info = {path : string, size : Int64.int, isDir : bool, modified : Time.time}

  val chunkSize = 65536
  val unclosed : (string * TextIO.outstream) list ref = ref []

  fun openIn path =
    let
      val file = Host.ask "open" [path, "rb"]
      val reader =
        TextPrimIO.RD
          { name = path, chunkSize = chunkSize
          , readVec = SOME (fn count => Host.ask "read" [file, Int.toString count])
          , close = fn () => Host.tell "close" [file]
          , readArr = NONE, readVecNB = NONE, readArrNB = NONE, block = NONE, canInput = NONE
          , avail = fn () => NONE, getPos = NONE, setPos = NONE, endPos = NONE, verifyPos = NONE
          , ioDesc = NONE
          }
    in
      TextIO.mkInstream (TextIO.StreamIO.mkInstream (TextPrimIO.augmentReader reader, ""))
    end

  fun openWriter mode path =
    let
      val file = Host.ask "open" [path, mode]
      fun write text = (Host.tell "write" [file, text]; size text)
      fun close () =
        (unclosed := List.filter (fn (other, _) => other <> file) (!unclosed); Host.tell "close" [file])
      val writer =
        TextPrimIO.WR
          { name = path, chunkSize = chunkSize
          , writeVec = SOME (write o CharVectorSlice.vector)
          , writeArr = SOME (write o CharArraySlice.vector)
          , close = close
          , writeVecNB = NONE, writeArrNB = NONE, block = NONE, canOutput = NONE
          , getPos = NONE, setPos = NONE, endPos = NONE, verifyPos = NONE, ioDesc = NONE
          }
      val stream = TextIO.mkOutstream (TextIO.StreamIO.mkOutstream (writer, IO.BLOCK_BUF))
    in
      unclosed := (file, stream) :: !unclosed;
      stream
    end

  val openOut = openWriter "wb"
  val openAppend = openWriter "ab"
  fun closeAll () = app (TextIO.closeOut o #2) (!unclosed)

  fun infos (path :: size :: isDir :: milliseconds :: rest) =
        { path = path
        , size = valOf (Int64.fromString size)
        , isDir = isDir = "1"
        , modified = Time.fromMilliseconds (valOf (LargeInt.fromString milliseconds))
        } :: infos rest
    | infos _ = []

  fun exists path = Host.ask "exists" [path] = "1"
  fun stat path = hd (infos (Host.call "stat" [path]))
  fun ls path = infos (Host.call "ls" [path])
  fun mkdir path = Host.tell "mkdir" [path]
  fun rename (source, target) = Host.tell "rename" [source, target]
  fun remove path = Host.tell "remove" [path]
  fun removeTree path = Host.tell "remove_tree" [path]
end
